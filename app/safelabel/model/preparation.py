"""A table as something to learn from: its columns screened and encoded, and its votes weighed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from safelabel.arrays import Floats, Ints
from safelabel.errors import InvalidInputError
from safelabel.features.blocks import Blocks, Features
from safelabel.features.cells import TableCells
from safelabel.features.cleaning import Boilerplate
from safelabel.features.duplicates import Codes, row_codes
from safelabel.features.encoder_files import EncoderUnavailableError
from safelabel.features.histograms import ColumnReference
from safelabel.features.leaks import without_leaks
from safelabel.features.pipeline import Pipeline
from safelabel.features.roles import Roles, companions
from safelabel.features.screening import Screened, screen, usable_columns
from safelabel.features.sentence_encoder import EncoderId, Encoders
from safelabel.features.shift import notes_on_shift
from safelabel.learning.evaluation.discovery import MOST_LABELS, POOL
from safelabel.learning.method import Progress, TrainingSet, no_progress, stage
from safelabel.learning.near_copies import near_copies
from safelabel.learning.scaling import Scaling
from safelabel.learning.supervision import Pairs, SpotCheck, Supervision, Votes
from safelabel.learning.tasks.task import Task
from safelabel.learning.votes import aggregate_votes
from safelabel.model.keys import Keys
from safelabel.model.provenance import Provenance
from safelabel.model.tasks import conflicts_among, kinds_of, strata_of
from safelabel.model.weak import ENCODER_IS_OFF, NO_ENCODER_FOR_NAMES, WeakSupervision, offers_weak
from safelabel.tables.inference import PROSE_WORDS, words_per_cell
from safelabel.tables.names import quote_some
from safelabel.tables.schema import Column, DeclaredClass, Schema
from safelabel.threads import Report, no_report, part_of

_CONFLICTS_LISTED = 5
_BLANKS_TO_LEARN_FROM = 10
_NO_ENCODER = "Text was learned by its spelling alone"
_PAIRS_UNUSED = "This method passes over the dataset's pairs. Only `auto` learns from them."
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
    provenance: Provenance = field(default_factory=Provenance)
    pairs: Pairs | None = None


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
    leaks: list[str]
    """The columns that were left out for giving the label away."""
    class_shares: Floats | None
    """The answer for a row without any value, if the model reads text and has seen few such."""

    def only(self, rows: Ints) -> Self:
        """Of ascending rows, which include the labeled ones and the excerpt's."""
        excerpt = replace(self.excerpt, unlabeled=rows.searchsorted(self.excerpt.unlabeled))
        keys, training = self.keys.only(rows), self.training.only(rows)
        return replace(self, keys=keys, training=training, excerpt=excerpt)


def prepare(
    table: Table,
    seed: int,
    scaling: Scaling,
    progress: Progress = no_progress,
    sentences: Encoders | None = None,
    sentence_encoder: EncoderId | None = None,
    labeled_classes: bool = False,
) -> TrainingData:
    """With `sentences` it is for a method that takes weak supervision and blocks for any text.

    The baseline then gets a pipeline of its own. With `labeled_classes`, no other class is learned.
    """
    keys, schema = table.keys, table.schema
    loading = stage(progress, "loading", 0, _LOADED if sentences and schema.has_text else 1)
    loaded = _LoadedTable.of(table, part_of(loading, 0, 0.5))
    values, pipeline = loaded.values, loaded.fit_pipeline(seed, scaling, bool(sentences))
    blocks = Blocks(pipeline.encode(values, part_of(loading, 0.5, 1)).features, pipeline.origins)

    weak, why_no_encoder = WeakSupervision.none(schema, keys.labels), None
    if sentences and not sentence_encoder:
        sentence_encoder, why_no_encoder = loaded.choose_encoder(sentences, progress)
    if sentences and (schema.sources or schema.declared_classes):
        weak = loaded.weak_supervision(sentence_encoder, why_no_encoder, labeled_classes)
    task = weak.task
    supervision, role_notes, notes = loaded.supervision(task, weak)
    notes += [f"{_NO_ENCODER}. {why_no_encoder}"] * bool(why_no_encoder) + weak.notes
    notes += [_PAIRS_UNUSED] * bool(table.pairs and not sentences)

    own_pipeline, own_blocks = None, None
    if sentences:
        own_pipeline = loaded.fit_baseline_pipeline(seed, scaling, sentence_encoder)
        embedding = part_of(partial(progress, "embedding text"), _FETCHED, 1)
        embed = own_pipeline.embedder(sentences, lambda _: embedding(0))
        strata = task.strata(supervision.labels)
        own_pipeline = own_pipeline.with_telling_pairs(loaded.labeled_values, strata, embed)
        own_blocks = own_pipeline.defer(values, own_pipeline.embedder(sentences, embedding))
        names = weak.names(schema, own_pipeline.text, sentences.embed)
        supervision = replace(supervision, names=names)
    training = TrainingSet(Features(blocks, own_blocks), supervision, task)

    if supervision.passes_for_random:
        notes = notes_on_shift(blocks.table, pipeline, training.labeled) + notes
    notes = role_notes + notes
    excerpt = Excerpt.of(values.select(pipeline.names), training, seed)
    reference = ColumnReference.of(values, pipeline.columns, seed)
    leaks, shares = loaded.screened.leaks, None
    n_blank = pipeline.are_blank(TableCells(loaded.labeled_values)).sum()
    if "text" in pipeline.types and n_blank < _BLANKS_TO_LEARN_FROM:
        shares = task.prior(supervision.labels)
    # Otherwise Arrow keeps the memory that it has freed for itself, all through the fit.
    del loaded, values
    pa.default_memory_pool().release_unused()

    annotators: list[dict[str, Any]] = []
    if keys.votes:
        weighing = partial(progress, "weighing annotators")
        training, annotators = _weigh_votes(
            keys.votes, training, scaling, seed, lambda _: weighing(1)
        )
    return TrainingData(
        keys, pipeline, own_pipeline, training, notes, annotators, excerpt, reference, leaks, shares
    )


@dataclass(frozen=True)
class _LoadedTable:
    table: Table
    values: pa.Table
    """As they are stored, which is how rows to predict will come."""
    labeled_values: pa.Table
    """Without placeholders."""
    screened: Screened

    @classmethod
    def of(cls, table: Table, report: Report) -> Self:
        values, keys = table.load(report), table.keys
        labeled, labels = keys.labeled, strata_of(keys)
        drawn_at = keys.sources if keys.is_sample else None
        screened = screen(values, table.schema, labeled, labels, drawn_at)
        if not screened.columns:
            require_usable(values, table.schema, table.name)
        screened = without_leaks(screened, table.schema, labeled, kinds_of(keys))
        return cls(table, values, screened.values.take(labeled), screened)

    @cached_property
    def baseline_columns(self) -> list[Column]:
        """The baseline judges columns by the labeled rows alone, so it may keep one more."""
        schema, screened = self.table.schema, self.screened
        sound = [column for column in schema.features if column.name not in screened.misleading]
        usable = usable_columns(self.baseline_values, sound, screened.gaps)[0]
        # Weak supervision learns from its text blocks too, however few words the labels share.
        texts = [c for c in screened.columns if c.type == "text" and offers_weak(schema)]
        return [column for column in sound if column in usable or column in texts]

    @cached_property
    def baseline_values(self) -> pa.Table:
        """With labels of fewer than two classes there is no baseline, and any rows will do."""
        if not offers_weak(self.table.schema) or len(self.table.keys.counts().classes) > 1:
            return self.labeled_values
        return self.screened.values.take(
            np.arange(0, len(self.values), 1 + len(self.values) // POOL)
        )

    @property
    def text_columns(self) -> list[str]:
        return [column.name for column in self.baseline_columns if column.type == "text"]

    def weak_supervision(
        self, encoder: EncoderId | None, why_no_encoder: str | None, labeled_classes: bool
    ) -> WeakSupervision:
        table, counts, schema = self.table, self.table.keys.counts(), self.table.schema
        if labeled_classes:
            declared = {each.name: each for each in schema.declared_classes}
            kept = [declared.get(name) or DeclaredClass(name=name) for name in counts.classes]
            schema = schema.with_declared_classes(kept)
        why = None
        if not encoder:
            why = "Class names need a text column."
            if self.text_columns:
                why = f"{NO_ENCODER_FOR_NAMES} {why_no_encoder or ENCODER_IS_OFF}"
        elif not table.schema.declared_classes:
            why = "No class is declared."
        return WeakSupervision.read(table.name, schema, counts, self.values, why)

    def supervision(
        self, task: Task, weak: WeakSupervision
    ) -> tuple[Supervision, list[str], list[str]]:
        """All but the votes, which take a fit. With notes on groups and time, and on columns."""
        table, keys, columns = self.table, self.table.keys, self.screened.columns
        labeled, labels = keys.labeled, task.encode(keys.labels.drop_null())
        codes = row_codes(self.labeled_values, columns)
        roles = Roles.read(table.schema, self.labeled_values, task.strata(labels))
        supervision = Supervision(
            labeled,
            labels,
            confirmed=keys.confirmed[labeled],
            groups=roles.groups,
            near_copies=self._near_copies(task.strata(labels)),
            times=roles.times,
            shares=table.shares,
            spot_check=table.spot_check,
            gold=table.provenance.gold_labels(keys),
            advised=table.provenance.advised_labels(keys),
            sources=weak.sources,
            pairs=table.pairs,
        )
        if weak.sources is not None or table.pairs:
            supervision = replace(
                supervision, companions=companions(table.schema, self.values, labeled)
            )
        return supervision, roles.notes, self.screened.notes + _conflict_notes(keys, codes)

    def _near_copies(self, strata: Ints) -> Ints | None:
        """The same for every method and seed, and whatever the unlabeled rows are."""
        if self.baseline_values is not self.labeled_values:
            return None
        pipeline = self.fit_baseline_pipeline(0, "auto", None)
        return near_copies(pipeline.spelling(TableCells(self.labeled_values)), strata)

    def fit_pipeline(self, seed: int, scaling: Scaling, with_baseline: bool) -> Pipeline:
        """It reads the baseline's columns too, so that a prediction asks for them."""
        schema, columns = self.table.schema, self.screened.columns
        others = set(self.baseline_columns) - set(columns) if with_baseline else ()
        return Pipeline.fit(
            self.screened.values,
            columns + sorted(others, key=schema.columns.index),
            schema.notation,
            seed=seed,
            as_they_are=scaling == "none",
            gaps=self.screened.gaps,
            placeholders=self.screened.placeholders,
            is_unlabeled=self.table.keys.labels.is_null(),
        )

    def fit_baseline_pipeline(
        self, seed: int, scaling: Scaling, sentence_encoder: EncoderId | None
    ) -> Pipeline:
        return Pipeline.fit(
            self.baseline_values,
            self.baseline_columns,
            self.table.schema.notation,
            seed=seed,
            as_they_are=scaling == "none",
            gaps=self.screened.gaps,
            placeholders=self.screened.placeholders,
            text_blocks=True,
            sentence_encoder=sentence_encoder,
        )

    def choose_encoder(
        self, sentences: Encoders, progress: Progress
    ) -> tuple[EncoderId | None, str | None]:
        """With the reason if there is text, and it must do without one."""
        if not self.text_columns:
            return None, None
        texts = (self.baseline_values[name] for name in self.text_columns)
        is_many = len(self.values) > _MOST_SHORT_TEXTS and not self.table.schema.declared_classes
        if is_many and max(map(words_per_cell, texts)) < PROSE_WORDS:
            return None, "It is short and in many rows."
        try:
            fetching = stage(progress, "fetching the text encoder", _LOADED, _FETCHED)
            return sentences.chosen(fetching), None
        except EncoderUnavailableError as error:
            return None, str(error)


def _conflict_notes(keys: Keys, codes: Codes) -> list[str]:
    groups = [
        keys.ids.take(keys.labeled[rows]).to_pylist() for rows in conflicts_among(keys, codes)
    ]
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
    loaded = _LoadedTable.of(table, no_report)
    if any(Boilerplate.find(name, loaded.baseline_values[name]) for name in loaded.text_columns):
        return None, []  # Its texts are not embedded whole.
    return loaded.choose_encoder(sentences, progress)[0], loaded.text_columns
