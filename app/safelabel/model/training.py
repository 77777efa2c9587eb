"""From a table to a model. The service's jobs and the estimator both train through here."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from safelabel.arrays import Ints
from safelabel.features.blocks import Blocks, Features
from safelabel.features.pipeline import Pipeline
from safelabel.features.sentence_encoder import EncoderId, Encoders
from safelabel.learning.evaluation.audit import KeptRows, row_risk
from safelabel.learning.evaluation.decisions import CalibrationSet
from safelabel.learning.evaluation.judges import Population
from safelabel.learning.method import (
    Fit,
    Method,
    P,
    Prediction,
    Progress,
    RowScores,
    TrainingSet,
    no_progress,
    require_finite,
)
from safelabel.learning.methods import METHODS
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.supervision import Supervision
from safelabel.model.artifact import Artifact, Header
from safelabel.model.model import Model
from safelabel.model.preparation import Table, TrainingData, prepare
from safelabel.tables.weak_labels import read_answers
from safelabel.threads import no_report

_LOADED, _EMBEDDED = 0.06, 0.6
"""The share of training that is done once a table is prepared, without text and with it."""
_ONE_THREAD_ROWS = 600
"""On small matrices threads gain nothing, and on a busy machine they wait long for each other."""


@dataclass(frozen=True)
class Plan:
    """How to train."""

    method: Method[Any]
    params: Mapping[str, Any]
    """As they were given."""
    seed: int
    sentences: Encoders
    sentence_encoder: EncoderId | None = None
    """In place of the one that `sentences` would choose."""
    memo: Memo = field(default_factory=Memo)
    scores_all: bool = True
    """If not, a method that streams leaves the rows that it did not learn from to `score`."""


@dataclass(frozen=True)
class Trained:
    model: Model
    fit: Fit
    data: TrainingData
    """Of the rows that were scored."""
    ranks: Ints
    """(n,) from 1: the labeled rows by falling risk, and then the unlabeled."""


def train(table: Table, plan: Plan, progress: Progress = no_progress) -> Trained:
    method, seed = plan.method, plan.seed
    params = method.params.model_validate(plan.params)
    sentences = plan.sentences if method.has_baseline_pipeline else None
    loaded = _EMBEDDED if sentences and table.schema.has_text else _LOADED
    loading = between(progress, 0, loaded)
    data = prepare(table, seed, params.scaling, loading, sentences, plan.sentence_encoder)

    scored = None if plan.scores_all else _rows_learned_from(data, plan)
    training = replace(data.training, memo=plan.memo, rows_to_score=scored)
    found = fit(method, training, params, seed, between(progress, loaded, 1))

    data = data if scored is None else data.only(scored)
    population = Population.of(found, data.training, seed, len(table.keys.ids))

    def predict(values: pa.Table) -> Prediction:
        pipelines = data.pipeline, data.baseline_pipeline
        return found.predictor.predict(features_of(values, *pipelines, plan.sentences))

    judges, notes = table.provenance.judges(found, data.training, data.keys, population, predict)
    found = replace(
        found, safety=judges.safety(training.task, found.safety), notes=(*notes, *found.notes)
    )
    ranks, schema = _rank_rows(found, data.training), table.schema
    columns = tuple(column.name for column in schema.columns)
    artifact = Artifact(
        Header(method.name, training.task, schema.id_column, columns),
        data.pipeline,
        data.baseline_pipeline,
        found.predictor,
        KeptRows.of(found, data.training, ranks, seed),
        CalibrationSet.of(judges, population),
        data.class_shares,
    )
    return Trained(Model(table.name, 0, artifact, plan.sentences), found, data, ranks)


def fit(
    method: Method[P], training: TrainingSet, params: P, seed: int, progress: Progress = no_progress
) -> Fit:
    """For rows that are features already."""
    with threads_for(training):
        found = method.fit(training, params, seed, progress)
    probabilities, objective = found.prediction.probabilities, found.convergence.objective
    require_finite(probabilities, found.residual, found.audit.risk, objective)
    if not found.audit.checkable.any():
        return replace(found, safety=found.safety.not_evaluated())
    return found


def score(model: Model, values: pa.Table, sources: Sequence[str], memo: Memo) -> RowScores:
    """Of unlabeled training rows that the fit left unscored."""
    artifact = model.artifact
    streaming = METHODS[artifact.header.method].streaming
    assert streaming
    features = features_of(values, artifact.pipeline, artifact.baseline_pipeline, model.sentences)
    answers = read_answers(values, sources, model.classes) if sources else None
    unlabeled = TrainingSet(
        features, replace(Supervision.none(), sources=answers), model.task, memo
    )
    scores = streaming.score(artifact.predictor, unlabeled)
    require_finite(scores.prediction.probabilities, scores.residual)
    return scores


def features_of(
    values: pa.Table, pipeline: Pipeline, own: Pipeline | None, sentences: Encoders
) -> Features:
    """Of a dataset's rows, for a model and for a baseline that has a pipeline of its `own`."""
    blocks = Blocks(pipeline.encode(values).features, pipeline.origins)
    own_blocks = own.defer(values, own.embedder(sentences, no_report)) if own else None
    return Features(blocks, own_blocks)


def between(progress: Progress, start: float, end: float) -> Progress:
    """For a step that takes this part of the whole."""
    return lambda stage, done: progress(stage, start + (end - start) * done)


def threads_for(training: TrainingSet) -> AbstractContextManager[object]:
    limit = 1 if len(training.table) <= _ONE_THREAD_ROWS else None
    return cast(AbstractContextManager[object], threadpool_limits(limit))


def _rows_learned_from(data: TrainingData, plan: Plan) -> Ints:
    assert plan.method.streaming
    weighted = plan.method.streaming.weighted_rows(data.training, plan.seed)
    return np.unique(np.r_[data.training.labeled, weighted, data.excerpt.unlabeled])


def _rank_rows(found: Fit, training: TrainingSet) -> Ints:
    unlabeled = np.isin(np.arange(len(training.table)), training.unlabeled)
    return np.argsort(np.lexsort((-row_risk(found, training), unlabeled))) + 1
