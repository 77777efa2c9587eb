"""A trained model at work. The service, a model file and the estimator all predict through it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from safelabel.errors import ConflictError
from safelabel.features.blocks import Blocks, Features
from safelabel.features.sentence_encoder import Encoders
from safelabel.learning.evaluation.audit import KeptRows
from safelabel.learning.evaluation.decisions import CalibrationSet
from safelabel.learning.method import Prediction
from safelabel.learning.numerics.distances import FEW_ROWS
from safelabel.learning.tasks.task import Task
from safelabel.model.answers import Answer, Scored
from safelabel.model.artifact import Artifact
from safelabel.model.inputs import Input, RowSlice
from safelabel.model.policy import Policy, coverage
from safelabel.schemas.predictions import Coverage, Deciding
from safelabel.threads import in_threads, slices

UNFAMILIAR = "This row is far from all training rows, so the prediction is a guess."
BLANK = "This row's text is empty, so its answer rests only on the shares of the labels."

_ROWS_A_THREAD = 1_024


@dataclass(frozen=True)
class Model:
    name: str
    number: int
    """Of its version, or 0 before it has one."""
    artifact: Artifact
    sentences: Encoders

    @property
    def task(self) -> Task:
        return self.artifact.header.task

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    def answer(self, rows: Input, policy: Policy | None = None) -> Answer:
        """The rows are scored a part at a time, as the answer is read."""
        policy = policy or self.policy(Deciding())
        scored = (self._score(part, policy) for part in rows.parts)
        warnings = rows.warnings + policy.warnings
        return Answer(self.name, self.number, self.task, policy, scored, warnings)

    def scored_together(self, inputs: Sequence[Input]) -> list[Input]:
        """With the predictions of the single rows made already, in few calls of the model."""
        scored = list(inputs)
        parts = {at: next(iter(rows.parts)) for at, rows in enumerate(inputs) if rows.is_short}
        single = [at for at, part in parts.items() if len(part.ids) == 1]
        if len(single) < 2 or self.artifact.text:
            return scored
        # With more rows, a product would round differently.
        for some in (single[few] for few in slices(len(single), FEW_ROWS)):
            together = Features.stack([self.features(parts[at]) for at in some])
            prediction = self.artifact.predictor.predict(together)
            for row, at in enumerate(some):
                part = replace(parts[at], prediction=prediction[row : row + 1])
                scored[at] = replace(inputs[at], parts=[part])
        return scored

    def policy(self, asked: Deciding) -> Policy:
        return Policy.of(asked, self.task, self._calibration_set)

    def coverage(self, asked: Deciding) -> Coverage:
        return coverage(asked, self.task, self._calibration_set())

    def without_audit(self) -> "Model":
        """Only an audit needs the rows that were kept."""
        artifact = replace(self.artifact, kept_rows=KeptRows.none())
        return Model(self.name, self.number, artifact, self.sentences)

    def features(self, part: RowSlice) -> Features:
        pipeline, own = self.artifact.pipeline, self.artifact.baseline_pipeline
        for_baseline = own.transform(part.cells, self.sentences.embed) if own else None
        return Features(Blocks(part.encoded.features, pipeline.origins), for_baseline)

    def _score(self, part: RowSlice, policy: Policy) -> Scored:
        prediction = part.prediction or self._predict(self.features(part))
        warnings = dict(part.encoded.warnings)
        for row in prediction.unfamiliar.nonzero()[0].tolist():
            warnings[row] = [*warnings.get(row, ()), UNFAMILIAR]
        shares = self.artifact.class_shares
        if shares is not None and (blank := self.artifact.pipeline.are_blank(part.cells)).any():
            ours, theirs = (
                np.where(blank[:, None], shares, each)
                for each in (prediction.probabilities, prediction.baseline)
            )
            prediction = replace(prediction, probabilities=ours, baseline=theirs)
            warnings |= {row: [BLANK] for row in blank.nonzero()[0].tolist()}
        return Scored(self.task, part, prediction, warnings, policy)

    def _predict(self, features: Features) -> Prediction:
        predict = self.artifact.predictor.predict
        if len(features) <= _ROWS_A_THREAD:
            return predict(features)
        pieces = slices(len(features), _ROWS_A_THREAD)
        return Prediction.stack(in_threads(lambda rows: predict(features[rows]), pieces))

    def _calibration_set(self) -> CalibrationSet:
        if not (record := self.artifact.calibration_set):
            raise lacks(self.name, self.number, "accept or refer")
        return record


def lacks(name: str, number: int | None, ability: str) -> ConflictError:
    return ConflictError(
        f"Version {number} of {name!r} was trained by an earlier release, which did not store what "
        f"it takes to {ability}. Train it again: `safelabel retrain {name}`."
    )
