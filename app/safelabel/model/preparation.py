"""A table as something to learn from: its columns screened and encoded, and its votes weighed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from safelabel.arrays import Floats, Ints
from safelabel.errors import InvalidInputError
from safelabel.features.blocks import Blocks, Features
from safelabel.features.duplicates import Codes, conflicts, row_codes
from safelabel.features.encoder_files import EncoderUnavailableError
from safelabel.features.histograms import ColumnReference
from safelabel.features.pipeline import Pipeline
from safelabel.features.roles import Roles
from safelabel.features.screening import Screened, leak_notes, screen, usable_columns
from safelabel.features.sentence_encoder import EncoderId, Encoders
from safelabel.features.shift import notes_on_shift
from safelabel.learning.evaluation.discovery import MOST_LABELS, POOL
from safelabel.learning.method import Progress, TrainingSet, no_progress, stage
from safelabel.learning.numerics.threads import Report, no_report, part_of
from safelabel.learning.scaling import Scaling
from safelabel.learning.supervision import SpotCheck, Supervision, Votes
from safelabel.learning.tasks.classification import Classification
from safelabel.learning.tasks.task import Task
from safelabel.learning.votes import aggregate_votes
from safelabel.model.keys import Keys
from safelabel.schemas.datasets import Counts
from safelabel.tables.inference import PROSE_WORDS, words_per_cell
from safelabel.tables.schema import Column, Schema
from safelabel.tables.spelling import quote_some

_CONFLICTS_LISTED = 5
_MOST_SHORT_TEXTS = 50_000
"""A column of names or addresses is not worth an hour of embedding."""
_LOADED, _FETCHED = 0.1, 0.2
"""Embedding, where there is any, takes the rest of the time."""


@dataclass(frozen=True)
class Table:
    name: str
    schema: Schema
    keys: Keys
    load: Callable[[Report], pa.Table]
    """Gives the typed values of the keys' rows. So no caller holds them all through the fit."""
    spot_check: SpotCheck | None = None
    shares: Floats | None = None
    """For each label, how much of one it is to count as."""


@dataclass(frozen=True)
class Excerpt:
    """The few rows whose values are kept through a fit, to describe what it discovers."""

    unlabeled: Ints
    """Drawn like a model's kept rows, so that those are among them."""
    values: pa.Table
    """Of those rows, and then of some labeled ones."""

    @classmethod
    def of(cls, values: pa.Table, training: TrainingSet, seed: int) -> Self:
        rng = np.random.default_rng(seed)
        unlabeled = rng.permutation(training.unlabeled)[:POOL]
        labeled = rng.permutation(training.labeled)[:MOST_LABELS]
        return cls(unlabeled, values.take(np.r_[unlabeled, labeled]))


@dataclass(frozen=True)
class TrainingData:
    keys: Keys
    pipeline: Pipeline
    baseline_pipeline: Pipeline | None
    training: TrainingSet
    notes: list[str]
    """Sentences for the user about the table."""
    annotators: list[dict[str, Any]]
    """The name, votes and reliability of each."""
    excerpt: Excerpt
    column_reference: ColumnReference

    def only(self, rows: Ints) -> Self:
        """Of ascending rows, which include the labeled ones and the excerpt's."""
        excerpt = replace(self.excerpt, unlabeled=rows.searchsorted(self.excerpt.unlabeled))
        keys, training = self.keys.only(rows), self.training.only(rows)
        return replace(self, keys=keys, training=training, excerpt=excerpt)


def task_of(counts: Counts) -> Task:
    return Classification(tuple(counts.classes))


def prepare(
    table: Table,
    seed: int,
    scaling: Scaling,
    progress: Progress = no_progress,
    sentences: Encoders | None = None,
    sentence_encoder: EncoderId | None = None,
) -> TrainingData:
    """With `sentences`, the baseline gets a pipeline of its own, with blocks for any text."""
    schema, keys, task = table.schema, table.keys, task_of(table.keys.counts())
    labeled, labels = keys.labeled()
    loading = stage(progress, "loading", 0, _LOADED if sentences and schema.has_text else 1)
    values = table.load(part_of(loading, 0, 0.5))
    screened = _screen(values, schema, keys)
    if not screened.columns:
        require_usable(values, schema, table.name)
    labeled_values = values.take(labeled)
    codes = row_codes(labeled_values, screened.columns)
    supervision, role_notes = _read_supervision(table, task, labeled_values, codes)
    notes = screened.notes + leak_notes(values, screened.columns, labeled, labels)
    notes += _conflict_notes(keys, codes)

    fit_pipeline = partial(
        Pipeline.fit,
        notation=schema.notation,
        seed=seed,
        as_they_are=scaling == "none",
        gaps=screened.gaps,
    )
    own_columns = _baseline_columns(labeled_values, schema, screened) if sentences else []
    others = sorted(set(own_columns) - set(screened.columns), key=schema.columns.index)
    pipeline = fit_pipeline(values, screened.columns + others, is_unlabeled=keys.labels.is_null())
    blocks = Blocks(pipeline.encode(values, part_of(loading, 0.5, 1)).features, pipeline.origins)
    own_pipeline, own_blocks = None, None
    if sentences:
        encoder = sentence_encoder or _choose_encoder(
            sentences, values, own_columns, notes, progress
        )
        own_pipeline = fit_pipeline(
            labeled_values, own_columns, text_blocks=True, sentence_encoder=encoder
        )
        embedding = part_of(partial(progress, "embedding text"), _FETCHED, 1)
        own_blocks = own_pipeline.defer(values, partial(sentences.embed_and_keep, report=embedding))
    training = TrainingSet(Features(blocks, own_blocks), supervision, task)

    notes = role_notes + notes_on_shift(blocks.table, pipeline, labeled) + notes
    excerpt = Excerpt.of(values.select(pipeline.names), training, seed)
    reference = ColumnReference.of(values, pipeline.columns, seed)
    # Otherwise Arrow keeps the memory that it has freed for itself, all through the fit.
    del values, labeled_values
    pa.default_memory_pool().release_unused()
    annotators: list[dict[str, Any]] = []
    if keys.votes:
        weighing = partial(progress, "weighing annotators")
        training, annotators = _weigh_votes(
            keys.votes, training, scaling, seed, lambda _: weighing(1)
        )
    return TrainingData(
        keys, pipeline, own_pipeline, training, notes, annotators, excerpt, reference
    )


def _read_supervision(
    table: Table, task: Task, labeled_values: pa.Table, codes: Codes
) -> tuple[Supervision, list[str]]:
    """All but the votes, which are weighed by a first fit. With notes on groups and time."""
    cells = table.keys.labels
    labeled, labels = np.flatnonzero(cells.is_valid()), task.encode(cells.drop_null())
    roles = Roles.read(table.schema, labeled_values, codes, labels)
    supervision = Supervision(
        labeled,
        labels,
        confirmed=table.keys.confirmed[labeled],
        groups=roles.groups,
        times=roles.times,
        shares=table.shares,
        spot_check=table.spot_check,
    )
    return supervision, roles.notes


def _screen(values: pa.Table, schema: Schema, keys: Keys) -> Screened:
    return screen(values, schema, *keys.labeled(), keys.sources if keys.is_sample else None)


def _baseline_columns(labeled_values: pa.Table, schema: Schema, screened: Screened) -> list[Column]:
    """The baseline judges columns by the labeled rows alone, so it may keep one more."""
    sound = [column for column in schema.features if column.name not in screened.misleading]
    return usable_columns(labeled_values, sound, screened.gaps)[0]


def _choose_encoder(
    sentences: Encoders,
    values: pa.Table,
    columns: list[Column],
    notes: list[str],
    progress: Progress,
) -> EncoderId | None:
    if not (texts := [values[column.name] for column in columns if column.type == "text"]):
        return None
    if len(values) > _MOST_SHORT_TEXTS and all(
        words_per_cell(cells[:_MOST_SHORT_TEXTS]) < PROSE_WORDS for cells in texts
    ):
        notes.append("Text was learned by its spelling alone, since it is short and in many rows.")
        return None
    try:
        return sentences.chosen(stage(progress, "fetching the text encoder", _LOADED, _FETCHED))
    except EncoderUnavailableError as error:
        notes.append(f"Text was learned by its spelling alone. {error}")
        return None


def _conflict_notes(keys: Keys, codes: Codes) -> list[str]:
    labeled, labels = keys.labeled()
    groups = [keys.ids.take(labeled[rows]).to_pylist() for rows in conflicts(codes, labels)]
    if not groups:
        return []
    listed = "; ".join(quote_some(ids) for ids in groups[:_CONFLICTS_LISTED])
    more = ". The dataset's profile lists more" if len(groups) > _CONFLICTS_LISTED else ""
    return [
        f"Identical rows have conflicting labels ({sum(map(len, groups)):,} rows): {listed}{more}."
    ]


def _weigh_votes(
    table: pa.Table,
    training: TrainingSet,
    scaling: Scaling,
    seed: int,
    report: Report,
) -> tuple[TrainingSet, list[dict[str, Any]]]:
    """With the name, votes and reliability of each annotator, the busiest first."""
    names = table["annotator"].combine_chunks().dictionary_encode()
    votes = Votes(
        rows=training.labeled.searchsorted(table["row"].to_numpy()),
        annotators=names.indices.to_numpy().astype(np.intp),
        classes=training.task.encode(table["label"]),
    )
    aggregated, reliability = aggregate_votes(training, votes, scaling, seed, report)
    counts = np.bincount(votes.annotators)
    annotators = pa.table(
        {"annotator": names.dictionary, "votes": counts, "reliability": reliability}
    )
    busiest_first = annotators.sort_by([("votes", "descending"), ("annotator", "ascending")])
    return aggregated, busiest_first.to_pylist()


def require_usable(
    values: pa.Table, schema: Schema, dataset: str
) -> tuple[list[Column], list[str]]:
    columns, notes = usable_columns(values, schema.features)
    if not columns:
        reasons = " ".join(notes) or "Each is empty or declared `ignore`."
        raise InvalidInputError(f"Dataset {dataset!r} has no usable column. {reasons}")
    return columns, notes


def texts_to_embed(
    table: Table, sentences: Encoders, progress: Progress
) -> tuple[EncoderId | None, list[str]]:
    """The encoder and the columns that preparing the table would come to."""
    values, schema, keys = table.load(no_report), table.schema, table.keys
    columns = _baseline_columns(
        values.take(keys.labeled()[0]), schema, _screen(values, schema, keys)
    )
    encoder = _choose_encoder(sentences, values, columns, [], progress)
    return encoder, [column.name for column in columns if column.type == "text"]
