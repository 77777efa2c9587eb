import io
import json
import re

import numpy as np
import pyarrow as pa
import pytest
from sqlalchemy import select

from safelabel.errors import UnreadableModelError
from safelabel.features.blocks import Features
from safelabel.features.cells import TableCells
from safelabel.features.pipeline import Pipeline
from safelabel.features.sentence_encoder import EncoderId
from safelabel.learning import scaling
from safelabel.learning.auto import recipe
from safelabel.learning.auto.model import AutoModel
from safelabel.model import archive
from safelabel.service.db import blobs
from safelabel.service.db.tables import Version
from safelabel.tables.schema import Column, Notation
from tests.learning.problems import fit, spirals
from tests.support.api import refusal, two_clusters


@pytest.fixture(scope="module")
def stored():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipe, "EXACT_NODES", 200)
        return archive.write(fit("auto", spirals()[0]).predictor)


def altered(data, change):
    arrays = dict(np.load(io.BytesIO(data)))
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest, manifest["root"]["fields"], arrays)
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


FAULTS = {
    "has format 99": lambda manifest, root, arrays: manifest.update(format=99),
    "model has an unknown field, 'away'": lambda _, root, __: root.update(
        away=root.pop("semi_supervised")
    ),
    "model.semi_supervised is missing": lambda _, root, __: root.pop("semi_supervised"),
    "model.baseline is missing": lambda _, root, __: root.update(baseline=None),
    "model.baseline is of an unknown kind, 'net'": lambda _, root, __: root["baseline"].update(
        part="net"
    ),
    "the array of model.labels is missing": lambda _, root, arrays: arrays.pop(
        root["labels"]["array"]
    ),
    "an unknown array, 'extra'": lambda _, __, arrays: arrays.update(extra=np.ones(1)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_model_that_is_not_understood_whole_is_refused(stored, fault):
    with pytest.raises(UnreadableModelError, match=re.escape(fault)):
        archive.read(AutoModel, altered(stored, FAULTS[fault]))


def test_format_2_had_no_revision_of_its_encoder():
    encoder = EncoderId("e", "0" * 64, 384, 256)

    def as_released(manifest, root, _):
        manifest.update(format=2)
        del root["revision"]

    assert archive.read(EncoderId, altered(archive.write(encoder), as_released)) == encoder


def test_format_2_had_no_pipeline_for_a_baseline_that_reads_only_text():
    values, columns = pa.table({"note": ["ab cd", None]}), [Column(name="note", type="text")]
    pipeline = Pipeline.fit(values, columns, Notation(), text_blocks=True)

    def as_released(manifest, root, arrays):
        counter = root["text"]["fields"]["counter"] | {"part": "spelling"}
        old = {
            "table": None,
            "text_columns": ["note"],
            "spelling": counter,
            "sentence_encoder": None,
        }
        manifest.update(format=2, root={"part": "extra_encoder", "fields": old})
        for name in arrays.keys() - {"manifest"}:
            del arrays[name]

    restored = archive.read(Pipeline, altered(archive.write(pipeline), as_released))

    ours, theirs = (each.transform(TableCells(values), None) for each in (pipeline, restored))
    assert ours.identities().any()
    np.testing.assert_array_equal(ours.identities(), theirs.identities())


def test_a_cut_file_and_a_pickle_are_refused(stored):
    np.savez(pickled := io.BytesIO(), manifest=np.array([{}], dtype=object))

    for data in (stored[:-100], pickled.getvalue(), b""):
        with pytest.raises(UnreadableModelError, match="not an intact archive"):
            archive.read(AutoModel, data)


def test_the_refusal_reaches_the_caller(api, db):
    api.create(rows := two_clusters())
    version = api.train()
    with db.read() as session:
        data = blobs.read(db, session.scalar(select(Version.blob_id)))
    newer = altered(data, FAULTS["has format 99"])
    with blobs.staged(db, memoryview(newer)) as blob_id, db.write() as session:
        session.scalar(select(Version)).blob_id = blob_id
        blobs.claim(session, blob_id)

    assert "newer safelabel" in refusal(api.send(f"{version}/predict", rows), 409)


def test_a_stored_model_needs_none_of_the_recipe(stored, monkeypatch):
    rows = np.random.default_rng(0).normal(scale=30, size=(20, 2))
    model = archive.read(AutoModel, stored)
    before = vars(model.predict(Features.of(rows))), model.explain(Features.of(rows)).influence
    for name in filter(str.isupper, dir(recipe)):
        monkeypatch.delattr(recipe, name)
    monkeypatch.delattr(scaling, "_FADE_FROM")

    model = archive.read(AutoModel, stored)

    assert model.semi_supervised
    np.testing.assert_equal(
        (vars(model.predict(Features.of(rows))), model.explain(Features.of(rows)).influence), before
    )
