"""All that a version needs to predict and to be audited."""

from dataclasses import dataclass

from safelabel.arrays import Floats
from safelabel.features.pipeline import Pipeline, TextBlocks
from safelabel.features.sentence_encoder import EncoderId
from safelabel.learning.evaluation.audit import KeptRows
from safelabel.learning.evaluation.decisions import CalibrationSet
from safelabel.learning.method import Predictor
from safelabel.learning.tasks.task import Task


@dataclass(frozen=True)
class Header:
    method: str
    task: Task
    id_column: str
    table_columns: tuple[str, ...]
    """All other columns but the label, in order, whether the model uses them or not."""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes


@dataclass(frozen=True)
class Artifact:
    header: Header
    pipeline: Pipeline
    """Fitted to all rows. It reads every column that the model needs."""
    baseline_pipeline: Pipeline | None
    """Fitted to the labeled rows alone, for a method whose baseline has its own."""
    predictor: Predictor
    kept_rows: KeptRows
    calibration_set: CalibrationSet | None
    """None in format 1, which has no novelty either."""
    class_shares: Floats | None = None
    """The answer for an empty text. With None, the predictor's own stands."""

    @property
    def text(self) -> TextBlocks | None:
        return self.baseline_pipeline.text if self.baseline_pipeline else None

    @property
    def sentence_encoder(self) -> EncoderId | None:
        return self.text.sentence_encoder if self.text else None
