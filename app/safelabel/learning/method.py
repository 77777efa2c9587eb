"""What every method takes and returns.

Shapes: n training rows, of which l are labeled; m new rows; d features; c classes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field

from safelabel.arrays import Bools, Floats, Ints, Labels
from safelabel.errors import InvalidInputError
from safelabel.features.blocks import Features
from safelabel.learning.holdout import Holdout
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.reweighting import Convergence
from safelabel.learning.scaling import Scaling
from safelabel.learning.supervision import ABSTAINS, Supervision
from safelabel.learning.tasks.classification import Classification
from safelabel.learning.tasks.task import LabelAudit, Safety, Task
from safelabel.tables.schema import TaskName
from safelabel.threads import Report, part_of

Progress = Callable[[str, float], None]
"""Told the stage in a few words, and the share of the whole fit that is done."""


def no_progress(stage: str, done: float) -> None:
    """For callers that nobody watches."""


def stage(progress: Progress, name: str, start: float, end: float) -> Report:
    """Begin a stage that takes the fit from `start` to `end`."""
    progress(name, start)
    return part_of(lambda done: progress(name, done), start, end)


@dataclass(frozen=True)
class TrainingSet:
    features: Features
    supervision: Supervision
    task: Task
    memo: Memo = field(default_factory=Memo)
    """What earlier fits on the same rows have worked out."""
    rows_to_score: Ints | None = None
    """For a method that streams: its `Fit` is to be that of `only(rows_to_score)`."""

    @classmethod
    def of_classes(cls, features: Features, supervision: Supervision) -> Self:
        """For classes that are counted from 0, and all have a label."""
        return cls(features, supervision, Classification.numbered(supervision.labels))

    @property
    def table(self) -> Floats:
        """(n, d), not yet scaled."""
        return self.features.blocks.table

    @property
    def labeled(self) -> Ints:
        return self.supervision.labeled

    @property
    def labels(self) -> Labels:
        return self.supervision.labels

    @cached_property
    def unlabeled(self) -> Ints:
        return np.delete(np.arange(len(self.features)), self.labeled)

    def with_supervision(self, **changes: Any) -> Self:
        """With these fields of its supervision changed."""
        return replace(self, supervision=replace(self.supervision, **changes))

    def only(self, rows: Ints) -> Self:
        """Of ascending rows, which include the labeled ones."""
        features, supervision = self.features[rows], self.supervision.among(rows)
        return replace(self, features=features, supervision=supervision, rows_to_score=None)

    @cached_property
    def to_score(self) -> Self:
        return self if self.rows_to_score is None else self.only(self.rows_to_score)

    def places_in_scored(self, rows: Ints) -> Ints:
        return rows if self.rows_to_score is None else self.rows_to_score.searchsorted(rows)

    def without_labels(self, hidden: Bools) -> Self:
        """The rows of the hidden labels stay, as unlabeled ones."""
        return replace(self, supervision=self.supervision.without(hidden))


@dataclass(frozen=True)
class Prediction:
    probabilities: Floats
    """(m, k), in the task's form."""
    baseline: Floats
    """(m, k) from the baseline."""
    unfamiliar: Bools
    """(m,) rows far from all training rows."""
    novelty: Floats | None
    """(m,) from 0 to 1. None from a model that was stored without it."""

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        novelty = [part.novelty for part in parts if part.novelty is not None]
        return cls(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.baseline for part in parts]),
            np.concatenate([part.unfamiliar for part in parts]),
            np.concatenate(novelty) if novelty else None,
        )

    def __getitem__(self, rows: slice) -> Self:
        novelty = None if self.novelty is None else self.novelty[rows]
        chances = self.probabilities[rows], self.baseline[rows]
        return type(self)(*chances, self.unfamiliar[rows], novelty)


@dataclass(frozen=True)
class Explained:
    scores: Floats
    """(m, c) those behind the probabilities."""
    influence: Floats
    """(m, l, c) what each given label adds to them."""
    untraced: tuple[str, ...] = ()
    """The parts of the model whose scores cannot be traced to single labels."""


class Predictor(Protocol):
    """A trained model with its baseline: a frozen dataclass, listed in `model.archive.PARTS`."""

    def predict(self, features: Features) -> Prediction: ...

    def scaled(self, table: Floats) -> Floats:
        """(m, d) the rows in the units in which the model takes distances."""

    def explain(self, features: Features) -> Explained:
        """For a few rows."""

    def pairwise_distances(self, features: Features) -> Floats:
        """How far apart each pair of rows is, as novelty measures it, in scipy's `pdist` order."""


@dataclass(frozen=True)
class HeldOut:
    """What the model would say of each labeled row, were the row new."""

    probabilities: Floats
    novelty: Floats
    holdout: Holdout
    answers: Labels
    """With the label left out of any choice of setting too."""
    baseline_answers: Labels


class WeakLabels(NamedTuple):
    """What the weak sources say of each training row, and what comes of all that is known of it."""

    labels: Ints
    """(n,) ABSTAINS where every source does, and where a person gave a label."""
    probabilities: Floats
    """(n, c)."""

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(self.labels != ABSTAINS)

    @property
    def risk(self) -> Floats:
        """Of those rows: the chance that the weak label is wrong."""
        return np.asarray(1 - self.probabilities[self.rows, self.labels[self.rows]])


class SourceScore(NamedTuple):
    coverage: float
    accuracy: float | None
    """None if it never answers."""
    accuracy_interval: tuple[float, float]
    weight: float
    """The log odds that an answer of its adds to the class that it names, on average."""


class PairScores(NamedTuple):
    weight: Floats
    """The μ of each pair, or 0 if the model has set the pairs aside."""
    risk: Floats
    """The chance that it is wrong."""


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    params: dict[str, Any]
    """Every parameter as it was used, whether given, defaulted or chosen."""
    prediction: Prediction
    """What the predictor says of the training rows."""
    weight: Floats | None
    """(n,) the μ that the fit gave each row, or 0 if it had no term. None without weights."""
    pseudo_labeled: bool
    """Whether the prediction for an unlabeled row rests on a pseudo-label of that very row."""
    residual: Floats
    """(n,) distance of the output from the label or, without one, from the baseline's output."""
    held_out: HeldOut
    audit: LabelAudit
    safety: Safety
    convergence: Convergence
    notes: tuple[str, ...] = ()
    """Sentences for the user about this fit."""
    potential_weight: Floats | None = None
    """(n,) as in `RowScores`, and NaN for a row that has a term in the fit."""
    weak: WeakLabels | None = None
    sources: tuple[SourceScore, ...] = ()
    pairs: PairScores | None = None

    @property
    def scores(self) -> "RowScores":
        potential = self.potential_weight
        potential = np.full(len(self.residual), np.nan) if potential is None else potential
        return RowScores(self.prediction, self.residual, potential, self.weak)


class Params(BaseModel):
    """The parameters that every method has."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    scaling: Scaling = Field(
        "auto",
        description="`standard` gives every feature unit variance, `none` takes features as they "
        "are, and `auto` makes the result independent of each column's unit.",
    )

    def require_suited_to(self, n_rows: int) -> None:
        """Refuse a value that is allowed only with fewer rows."""


@dataclass(frozen=True)
class Size:
    """What the cost of a fit depends on."""

    rows: int
    labels: int
    features: int
    classes: int
    texts: int = 0
    """How many columns hold text."""
    sources: int = 0
    pairs: int = 0


class RowScores(NamedTuple):
    prediction: Prediction
    residual: Floats
    potential_weight: Floats
    """The μ that a pseudo-label of the row would get. NaN if the model uses none."""
    weak: WeakLabels | None = None

    @property
    def probabilities(self) -> Floats:
        """From all that is known of each row, but for a person's label."""
        return self.weak.probabilities if self.weak else self.prediction.probabilities

    def risk(self, task: Task) -> Floats:
        """The chance of a wrong weak label or, without one, the distance from the baseline."""
        risk = task.disagreement(self.prediction.probabilities, self.prediction.baseline)
        if self.weak:
            risk[self.weak.rows] = self.weak.risk.clip(0, 1)
        return risk


@dataclass(frozen=True)
class Streaming:
    """For a method that learns from a sample of the unlabeled rows, and only scores the others."""

    most_unlabeled: int
    """More would teach it nothing."""
    weighted_rows: Callable[[TrainingSet, int], Ints]
    """From the seed, the unlabeled rows that may get a term in the fit."""
    score: Callable[[Any, TrainingSet], RowScores]
    """What its predictor says of a set without labels."""


P = TypeVar("P", bound=Params)


@dataclass(frozen=True)
class Method(Generic[P]):
    name: str
    summary: str
    params: type[P]
    fit: Callable[[TrainingSet, P, int, Progress], Fit]
    """Takes the data, the parameters, a seed and a progress callback."""
    memory: Callable[[Size], int]
    """The estimated peak bytes of a fit, beyond those of the training set."""
    has_baseline_pipeline: bool = False
    """Whether its baseline takes blocks of its own, from the labeled rows, with those for text.
    Only such a method learns from weak supervision."""
    tasks: tuple[TaskName, ...] = ("classification",)
    streaming: Streaming | None = None
    baseline: str | None = None
    """The method that its baseline is, if that has a name. A supervised one names itself."""
    max_rows: int | None = None
    max_labels: int | None = None
    shortcut: Callable[[TrainingSet, P, int, Progress], tuple[Floats, Floats]] | None = None
    """`scores`, for a method that spends most of a fit on its held-out report."""

    def scores(
        self, training: TrainingSet, params: P, seed: int, progress: Progress
    ) -> tuple[Floats, Floats]:
        """(n, c) for the training rows, from the model and from its baseline. The highest wins."""
        if self.shortcut:
            return self.shortcut(training, params, seed, progress)
        prediction = self.fit(training, params, seed, progress).prediction
        return prediction.probabilities, prediction.baseline


def require_finite(*results: ArrayLike) -> None:
    if not all(np.isfinite(values).all() for values in results):
        raise InvalidInputError(
            "The fit overflowed. Leave `scaling` at `auto`, or use less extreme parameters."
        )
