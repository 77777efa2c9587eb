"""All that a version needs to predict and to be audited."""

from dataclasses import dataclass

from safelabel.features.pipeline import Encoder, ExtraEncoder
from safelabel.learning.evaluation.decisions import CalibrationSet
from safelabel.learning.evaluation.kept_rows import KeptRows
from safelabel.learning.method import Predictor


@dataclass(frozen=True)
class Header:
    method: str
    classes: tuple[str, ...]
    id_column: str
    table_columns: tuple[str, ...]
    """All other columns but the label, in order, whether the model uses them or not."""


@dataclass(frozen=True)
class Artifact:
    header: Header
    encoder: Encoder
    extra_encoder: ExtraEncoder | None
    predictor: Predictor
    kept_rows: KeptRows
    calibration_set: CalibrationSet | None
    """None in format 1, which has no novelty either."""
