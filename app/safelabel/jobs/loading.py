"""A snapshot as something to learn from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import pyarrow as pa

from safelabel.datasets.snapshot import Keys, Snapshot, load_keys, load_values
from safelabel.db.engine import Database
from safelabel.extra_encoder import ExtraEncoder, TrainingExtras
from safelabel.jobs.excerpt import Excerpt
from safelabel.jobs.trainable import require_usable
from safelabel.jobs.voting import weigh_votes
from safelabel.learning.contract import Progress, Scaling, TrainingSet, no_progress, stage
from safelabel.learning.numerics.arrays import Ints
from safelabel.learning.numerics.threads import Report, part_of
from safelabel.sentences.encoder import EncoderId, Encoders
from safelabel.sentences.files import EncoderUnavailableError
from safelabel.tabular.column_reference import ColumnReference
from safelabel.tabular.duplicates import Codes, conflicts, row_codes
from safelabel.tabular.encoder import Encoder
from safelabel.tabular.roles import Roles
from safelabel.tabular.schema import Column, Schema
from safelabel.tabular.screening import Screened, leak_notes, screen, usable_columns
from safelabel.tabular.shift import notes_on_shift
from safelabel.tabular.short_text import PROSE_WORDS, words_per_cell
from safelabel.tabular.spelling import quote_some

_CONFLICTS_LISTED = 5
_MOST_SHORT_TEXTS = 50_000
"""A column of names or addresses is not worth an hour of embedding."""
_LOADED, _FETCHED = 0.1, 0.2
"""Embedding, where there is any, takes the rest of the time."""


@dataclass(frozen=True)
class TrainingData:
    keys: Keys
    classes: list[str]
    encoder: Encoder
    extra_encoder: ExtraEncoder | None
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


def load_training_data(
    db: Database,
    snapshot: Snapshot,
    seed: int,
    scaling: Scaling = "auto",
    progress: Progress = no_progress,
    sentences: Encoders | None = None,
    keys: Keys | None = None,
    sentence_encoder: EncoderId | None = None,
) -> TrainingData:
    """With `sentences`, the training set has the extras that the default learner takes."""
    keys, schema = keys or load_keys(db, snapshot), snapshot.table_schema
    load = partial(load_values, db, snapshot, keys)
    return prepare_training_data(
        snapshot.name, schema, keys, load, seed, scaling, progress, sentences, sentence_encoder
    )


def prepare_training_data(
    dataset: str,
    schema: Schema,
    keys: Keys,
    load: Callable[[Report], pa.Table],
    seed: int,
    scaling: Scaling,
    progress: Progress = no_progress,
    sentences: Encoders | None = None,
    sentence_encoder: EncoderId | None = None,
) -> TrainingData:
    """It loads the values itself, so that no caller holds them all through the fit."""
    labeled, labels = keys.labeled()
    loading = stage(progress, "loading", 0, _LOADED if sentences and schema.has_text else 1)
    values = load(part_of(loading, 0, 0.5))
    screened = _screen(values, schema, keys)
    if not screened.columns:
        require_usable(values, schema, dataset)
    columns, notes, gaps = list(screened.columns), list(screened.notes), screened.gaps
    labeled_values = values.take(labeled)
    codes = row_codes(labeled_values, columns)
    notes += leak_notes(values, columns, labeled, labels)
    notes += _conflict_notes(keys, codes)
    roles = Roles.read(schema, labeled_values, codes, labels)

    twin_columns = _twin_columns(labeled_values, schema, screened) if sentences else []
    columns += sorted(set(twin_columns) - set(columns), key=schema.columns.index)
    as_they_are = scaling == "none"
    encoder = Encoder.fit(
        values,
        columns,
        schema.notation,
        seed=seed,
        as_they_are=as_they_are,
        is_unlabeled=keys.labels.is_null(),
        gaps=gaps,
    )
    features = encoder.encode(values, part_of(loading, 0.5, 1)).features
    extras = None
    if sentences:
        chosen = sentence_encoder or _sentence_encoder(
            sentences, values, twin_columns, notes, progress
        )
        fitted = ExtraEncoder.fit(
            labeled_values, twin_columns, chosen, seed, as_they_are, gaps, schema.notation.units
        )
        embed = partial(
            sentences.embed_and_keep,
            report=part_of(partial(progress, "embedding text"), _FETCHED, 1),
        )
        extras = TrainingExtras.of(fitted, values, embed)
    training = TrainingSet(
        features,
        encoder.blocks,
        labeled,
        labels,
        keys.confirmed[labeled],
        roles.groups,
        roles.times,
        extras=extras,
    )
    notes[:0] = roles.notes + notes_on_shift(features, encoder, labeled)
    excerpt = Excerpt.of(values.select(encoder.names), training, seed)
    reference = ColumnReference.of(values, encoder.columns, seed)
    # Otherwise Arrow keeps the memory that it has freed for itself, all through the fit.
    del values, labeled_values
    pa.default_memory_pool().release_unused()
    classes = list(keys.counts().classes)
    annotators: list[dict[str, Any]] = []
    if keys.votes:
        weighing = partial(progress, "weighing annotators")
        training, annotators = weigh_votes(
            keys.votes, classes, training, scaling, seed, lambda _: weighing(1)
        )
    extra_encoder = extras.encoder if extras else None
    return TrainingData(
        keys, classes, encoder, extra_encoder, training, notes, annotators, excerpt, reference
    )


def texts_to_embed(
    db: Database, snapshot: Snapshot, keys: Keys, sentences: Encoders, progress: Progress
) -> tuple[EncoderId | None, list[str]]:
    """The encoder and the columns that loading these rows would come to."""
    values, schema = load_values(db, snapshot, keys), snapshot.table_schema
    columns = _twin_columns(values.take(keys.labeled()[0]), schema, _screen(values, schema, keys))
    encoder = _sentence_encoder(sentences, values, columns, [], progress)
    return encoder, [column.name for column in columns if column.type == "text"]


def _screen(values: pa.Table, schema: Schema, keys: Keys) -> Screened:
    return screen(values, schema, *keys.labeled(), keys.sources if keys.is_sample else None)


def _twin_columns(labeled_values: pa.Table, schema: Schema, screened: Screened) -> list[Column]:
    """The twin judges columns by the labeled rows alone, so it may keep one more."""
    sound = [column for column in schema.features if column.name not in screened.misleading]
    return usable_columns(labeled_values, sound, screened.gaps)[0]


def _sentence_encoder(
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
