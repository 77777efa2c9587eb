"""Files as labeling, survey and ticket tools save them."""

import json

import pandas as pd
import pyarrow as pa
import pytest

from tests.tables.reading import NEW, as_workbook, read, refused


def prodigy(*answers, **more):
    rows = (
        {"text": f"t{n}", "label": "ab"[n % 2], "answer": answer, "_input_hash": n, **more}
        for n, answer in enumerate(answers)
    )
    return "\n".join(map(json.dumps, rows))


def test_only_what_prodigy_s_annotator_accepted_is_a_label():
    lines = prodigy("accept", "accept", "reject", "ignore", meta={"score": 0.5})
    frame = pd.json_normalize(list(map(json.loads, lines.split("\n"))))

    for file in (lines, frame.to_csv(), frame[["text", "label", "answer"]].to_parquet()):
        got = read(file)
        assert (got.labels, list(got.types)) == (["a", "b", None, None], ["text"])
        assert "2 rows are unlabeled" in got.warnings


def test_prodigy_s_choices_and_its_answers_can_be_the_classes():
    chosen = prodigy("accept", "reject", accept=["c"], options=[{"id": "c"}])
    by_answer = NEW.model_copy(update={"label_column": "answer"})

    assert read(chosen).labels == ["c", None]
    assert read(prodigy("accept", "reject", "ignore"), by_answer).labels == [
        *("accept", "reject", None)
    ]


def test_a_task_that_prodigy_asked_twice_is_one_row():
    assert read(prodigy("reject", "accept", id="t1")).ids == ["t1"]


def test_another_column_of_answers_is_a_feature():
    assert read("answer,label\naccept,a\nreject,b\n").labels == ["a", "b"]


ANSWERS = [[f"R_{n}", 20 + n, n / 2, "often" if n % 2 else "never", "ab"[n % 2]] for n in range(6)]
HEADER = ["id", "age", "km", "use", "label"]
QUESTIONS = ["Response ID", "Your age?", "How far, from 1 to 5?", "How often?", "Will you stay?"]
IMPORT_IDS = [json.dumps({"ImportId": f"QID{n}"}) for n in range(5)]


def as_csv(*rows):
    return pd.DataFrame(rows, dtype=object).to_csv(header=False, index=False)


@pytest.mark.parametrize(
    "described",
    [
        [QUESTIONS],
        [QUESTIONS, IMPORT_IDS],
        [["", "years", "km", "", ""]],
        [["", "", "[km]", "", ""]],
        [["", "Open-Ended Response", "Open-Ended Response", "Response", "Response"]],
    ],
)
def test_questions_and_units_under_the_header_are_skipped(described):
    rows = [HEADER, *described, *ANSWERS]

    for file in (as_csv(*rows), as_workbook(data=rows)):
        assert read(file).content == read(as_csv(HEADER, *ANSWERS)).content
        assert "Row 2 describes the columns under the header" in read(file).warnings


def test_questions_are_known_among_words_alone_and_above_a_single_row():
    words = [row[3:] for row in (HEADER, QUESTIONS, *ANSWERS)]

    assert read(as_csv(*words)).schema.classes == ("a", "b")
    assert read(as_csv(HEADER, QUESTIONS, IMPORT_IDS, ANSWERS[0])).ids == ["R_0"]


@pytest.mark.parametrize("first", [["R_9", "old", "far", "", ""], ["", "<20", "<1", "", "c"]])
def test_a_first_row_of_odd_values_is_not_skipped(first):
    rows = [HEADER, first, *ANSWERS]

    assert "Row 2, column " in refused(as_csv(*rows))


def test_the_choices_of_one_question_name_its_columns():
    rows = [["id", "Pets", "", "age"], ["", "Cat", "Dog", "Open-Ended Response"]]
    rows += [[f"r{n}", "x" * (n % 2), "x", n] for n in range(4)]

    assert read(as_csv(*rows))["Pets: Dog"] == ["x"] * 4


def test_rows_may_all_end_before_the_last_columns():
    got = read("id,x,label,Approve,Reject\na,1,p\nb,2,q\nc,3,p\nd,4,q,x\n")

    assert (got["Approve"], got["Reject"]) == ([None, None, None, "x"], [None] * 4)
    assert "end before 'Approve', 'Reject'" in got.warnings
    assert "Row 3 has 2 cells" in refused("id,x,label\na,1,p\nb,2\nc,3,p\n")
    assert "Row 2 has 2 cells" in refused("id,x,y\na,1\n", read("id,x,y\na,1,2\n").schema)


def test_columns_of_one_name_are_numbered_and_later_files_have_as_many_as_they_need():
    first = read("id,Tag,Tag,label\na,x,y,p\n")
    more = read("id,Tag,Tag,Tag\nb,x,y,z\n", first.schema)

    assert (first["Tag"], first["Tag (2)"], more["Tag (3)"]) == (["x"], ["y"], ["z"])
    assert read("id,Tag\nc,x\n", more.schema)["Tag (2)"] == [None]
    assert "Two columns are named 'id'" in refused("id,x,id\na,1,b\n")


def hugging_face(*codes, names=("bad", "good")):
    feature = {"_type": "ClassLabel", "names": names}
    described = json.dumps({"info": {"features": {"label": feature}}})
    return pa.table({"x": [0.5] * len(codes), "label": codes}, metadata={"huggingface": described})


def test_hugging_face_s_classes_have_their_names_unless_the_dataset_has_the_numbers():
    file, numbered = hugging_face(1, 0, -1, -1, -1), read("x,label\n1,0\n2,1\n").schema

    assert read(file).labels == ["good", "bad", None, None, None]
    assert read(file, numbered).labels == ["1", "0", None, None, None]
    assert read(hugging_face(0, 2)).labels == ["0", "2"]


def test_paths_of_images_draw_a_warning_and_other_paths_do_not():
    rows = [{"photo": f"img/{n}.JPG", "page": f"docs/{n}.html"} for n in range(3)]

    assert "The cells of 'photo' are paths of images" in read(rows).warnings
