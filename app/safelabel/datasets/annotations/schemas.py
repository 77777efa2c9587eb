from pydantic import Field

from safelabel.schemas import PRINTABLE, Answer, Paging
from safelabel.tabular.options import LabeledReadOptions


class VoteAnswer(Answer):
    annotator: str = Field(examples=["taster-2"])
    label: str | None = Field(description="Null takes a vote back.", examples=["barolo"])


class AnnotationAnswer(VoteAnswer):
    number: int = Field(description="Its place among the dataset's annotations.", examples=[1])
    id: str = Field(examples=["w009"])


class StoredAnnotations(Answer):
    votes: int = Field(examples=[180])
    rows: int = Field(description="How many different rows they are on.", examples=[60])
    annotators: int = Field(examples=[3])
    warnings: list[str] = Field(examples=[[]])


class AnnotationOptions(LabeledReadOptions):
    dry_run: bool = Field(False, description="Read and check the votes, and store nothing.")


class AnnotationPreview(StoredAnnotations):
    first_rows: list[dict[str, str | None]] = Field(
        description="Up to five, as they were understood.",
        examples=[[{"id": "w009", "annotator": "taster-2", "label": "barolo"}]],
    )


class AnnotationFilter(Paging):
    id: str | None = Field(None, pattern=PRINTABLE, description="Only those of this row.")
