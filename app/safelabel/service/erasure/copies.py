"""Finding and erasing whatever holds or quotes a row, outside its dataset's batches."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Select, delete, select, union
from sqlalchemy.orm import Session

from safelabel.model.keys import Keys
from safelabel.service.datasets import batch_keys, batch_values, pairs
from safelabel.service.datasets.snapshot import Mark, Snapshot, load_keys_in_parts, load_values
from safelabel.service.db.engine import Database
from safelabel.service.db.queries import in_parts
from safelabel.service.db.tables import (
    Annotation,
    Batch,
    ComparisonJob,
    Dataset,
    Job,
    LoggedPrediction,
    Review,
    Sample,
    ScoredPair,
    TrainingJob,
    Version,
)
from safelabel.service.serving.log import FED_BACK
from safelabel.tables.labels import unwrapped, without_stop
from safelabel.tables.names import category_key
from safelabel.tables.targets import classes_in
from safelabel.tables.values import as_json_rows
from safelabel.threads import slices

BLANK = "[erased]"

_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?)""")
_BOUND = re.compile(r"(?:(?<=over )|(?<=under )|(?<=at most )|(?<=at least ))-?\d[^ ,]*")
_TELLING_START = 50
"""Of a quotation. Our messages may cut a longer one short."""
_SHORTEST_NAMED = 5
"""In free text, a shorter id is more likely a word or a count."""

_ENTRIES_AT_ONCE = 5_000
_TRAINED = union(
    select(Version.model, Version.dataset_id),
    # A deleted version leaves its log and its dataset.
    select(TrainingJob.model, TrainingJob.dataset_id).filter_by(status="succeeded"),
).subquery()


@dataclass(frozen=True)
class Traces:
    ids: Collection[str]
    keys: pa.Table
    """From every batch that names one of them."""
    rows: list[dict[str, Any]]
    """Their values, replaced ones too."""
    classes: set[str]
    """Those that no other row has."""
    shared: set[str]
    """The names of columns and of the other classes, which tell nothing of any one row."""
    roles: Collection[str] = ()
    """The group and time columns, which a request for a prediction may leave out."""
    _by_columns: dict[tuple[str, ...], set[str]] = field(default_factory=dict)

    @classmethod
    def find(cls, db: Database, snapshot: Snapshot, ids: Collection[str]) -> Self:
        dataset_id, schema = snapshot.dataset_id, snapshot.table_schema
        keys = batch_keys.read(db, dataset_id, range(snapshot.last_position + 1), ids)
        values = batch_values.read(db, dataset_id, schema, keys["source"].drop_null().to_numpy())
        own = set(schema.classes) - classes_in_use(db, snapshot, but_for=ids)
        shared = {*schema.names, *schema.classes} - own
        roles = {column.name for column in set(schema.columns) - set(schema.features)}
        return cls(ids, keys, as_json_rows(values), own, shared, roles)

    @classmethod
    def of_classes(cls, classes: set[str]) -> Self:
        return cls((), batch_keys.SCHEMA.empty_table(), [], classes, set())

    @cached_property
    def texts(self) -> set[str]:
        return {cell for row in self.rows for cell in row.values() if isinstance(cell, str)}

    def has_values(self, cells: dict[str, Any]) -> bool:
        """Whether one of the rows has all of these."""
        names = tuple(name for name in cells if name not in self.roles)
        if names not in self._by_columns:
            self._by_columns[names] = {json.dumps(list(map(row.get, names))) for row in self.rows}
        return bool(names) and json.dumps([cells[n] for n in names]) in self._by_columns[names]

    def out_of_message(self, message: str) -> str:
        """For a sentence of ours, which puts whatever came from a table in quotes."""
        if self._names_a_class(message):
            # It may have the class in other spellings too, or outside quotes.
            return BLANK
        return _QUOTED.sub(
            lambda found: BLANK if found[0][:_TELLING_START] in self._quotations else found[0],
            message,
        )

    def out_of_slice(self, summary: str, column: str) -> str:
        """It tells a slice by a category or by bounds, which are cells of that column."""
        cells = {row[column] for row in self.rows if isinstance(row.get(column), str | float | int)}
        levels = {repr(category_key(str(cell)))[:_TELLING_START] for cell in cells}
        levels -= {repr(column)[:_TELLING_START]}
        # A date is written without its time at midnight, and without its zone.
        bounds = {
            spelling
            for cell in cells
            for spelling in ((cell[:10], cell[:19]) if isinstance(cell, str) else (f"{cell:.6g}",))
        }
        summary = _BOUND.sub(lambda found: BLANK if found[0] in bounds else found[0], summary)
        return _QUOTED.sub(
            lambda found: BLANK if found[0][:_TELLING_START] in levels else found[0], summary
        )

    def out_of_note(self, note: str) -> str:
        """For a person's words about another row."""
        return self._mention.sub(BLANK, note) if self._mention else note

    def _names_a_class(self, message: str) -> bool:
        quoted = (found[1:-1] for found in _QUOTED.findall(message))
        return any(_class_key(each) in self._class_keys for each in quoted)

    @cached_property
    def _class_keys(self) -> set[str]:
        return {_class_key(repr(name)[1:-1]) for name in self.classes}

    @cached_property
    def _quotations(self) -> set[str]:
        secrets = {*self.ids, *(self.texts - self.shared)}
        return {repr(secret)[:_TELLING_START] for secret in secrets}

    @cached_property
    def _mention(self) -> re.Pattern[str] | None:
        named = "|".join(re.escape(each) for each in self.ids if len(each) >= _SHORTEST_NAMED)
        return re.compile(rf"(?<!\w)(?:{named})(?!\w)") if named else None


def without_quotations(message: str) -> str:
    return _QUOTED.sub(BLANK, message)


def classes_in_use(
    db: Database,
    snapshot: Snapshot,
    *,
    but_for: Collection[str] = (),
    without: Batch | None = None,
    since: Mark = Mark(0, 0, 0),  # noqa: B008
) -> set[str]:
    """Those that are declared, or that any batch, review or vote names.

    `but_for` leaves some rows out, and `without` a batch.
    """
    dataset_id, left_out = snapshot.dataset_id, pa.array(but_for, pa.string())
    used, schema = set[str | None](), snapshot.table_schema
    positions = range(since.position + 1, snapshot.last_position + 1)
    for keys in batch_keys.pieces(db, dataset_id, positions):
        is_own = pc.equal(keys["position"], without.position if without else 0)
        is_gone = pc.or_(is_own, pc.is_in(keys["id"], left_out))
        used.update(keys["label"].filter(pc.invert(is_gone)).unique().to_pylist())
    reviews = select(Review.id, Review.label).filter_by(dataset_id=dataset_id)
    votes = select(Annotation.id, Annotation.label).filter_by(dataset_id=dataset_id)
    if without and without.first_vote:
        votes = votes.where(~Annotation.number.between(without.first_vote, without.last_vote))
    with db.read() as session:
        for query in (
            reviews.where(Review.number > since.review),
            votes.where(Annotation.number > since.annotation),
        ):
            used.update(label for row, label in session.execute(query) if row not in but_for)
    named = {name for label in used if label for name in classes_in(label, schema.task)}
    return named | {each.name for each in schema.declared_classes}


def _class_key(quoted: str) -> str:
    return without_stop(category_key(unwrapped(quoted)))[:_TELLING_START]


def erase_from_remarks(session: Session, dataset: Dataset, traces: Traces) -> None:
    """The list of classes, the warnings of batches, and the notes of other rows' reviews."""
    dataset.schema = _without_classes(dataset.schema, traces)
    for batch in session.scalars(select(Batch).filter_by(dataset_id=dataset.id)):
        batch.warnings = list(map(traces.out_of_message, batch.warnings))
    noted = select(Review).where(Review.dataset_id == dataset.id, Review.note.is_not(None))
    for review in session.scalars(noted):
        review.note = traces.out_of_note(str(review.note))


def erase_from_jobs(session: Session, dataset_id: int, traces: Traces) -> None:
    for job in session.scalars(select(Job).filter_by(dataset_id=dataset_id)):
        job.error = job.error and traces.out_of_message(job.error)
        if schema := job.snapshot.get("table_schema"):
            job.snapshot = job.snapshot | {"table_schema": _without_classes(schema, traces)}
        if isinstance(job, ComparisonJob) and job.findings:
            job.findings = _without_traces(job.findings, traces)


def erase_all_from_jobs(session: Session, dataset_id: int) -> None:
    """Ended jobs outlive their dataset, and may quote any of it."""
    for job in session.scalars(select(Job).filter_by(dataset_id=dataset_id)):
        job.error = job.error and without_quotations(job.error)
        if isinstance(job, ComparisonJob) and job.findings:
            job.findings = job.findings | {"notes": []}


def erase_from_versions(session: Session, dataset_id: int, traces: Traces) -> None:
    """Hidden ones too, which may not have been swept yet."""
    ids = set(traces.ids)
    versions = select(Version).filter_by(dataset_id=dataset_id).with_for_update(key_share=True)
    for version in session.scalars(versions).all():
        for some in in_parts(ids):
            its = delete(Sample).where(Sample.version_id == version.id, Sample.id.in_(some))
            version.erased_rows += session.connection().execute(its).rowcount
        pairs.erase(session, ScoredPair, version.id, ids)
        version.report = _without_traces(version.report, traces)
        if traces.classes:
            schema = _without_classes(version.snapshot["table_schema"], traces)
            version.snapshot = version.snapshot | {"table_schema": schema}
        if version.spot_check:
            version.spot_check = [row for row in version.spot_check if row not in ids]
        if version.discoveries:
            version.discoveries = [_without_members(each, ids) for each in version.discoveries]
        if version.findings:
            left = (_finding_without(each, ids, traces) for each in version.findings)
            version.findings = [each for each in left if each]


def fed_back(db: Database, snapshot: Snapshot, ids: Collection[str]) -> set[str]:
    """The rows that came from a log, and whose entries had these rows' ids or values."""
    stored = batch_keys.pieces(db, snapshot.dataset_id, range(snapshot.last_position + 1))
    if not sum(pc.any(pc.starts_with(keys["id"], "log-")).as_py() or 0 for keys in stored):
        return set()
    traces, found = Traces.find(db, snapshot, ids), set()
    for some in _from_logs(db, snapshot):
        rows = as_json_rows(load_values(db, snapshot, some))
        for row_id, row in zip(some.ids.to_pylist(), rows, strict=True):
            # The columns that the version did not read are empty.
            filled = {name: cell for name, cell in row.items() if cell is not None}
            fed = FED_BACK.fullmatch(row_id)
            if fed and (fed["id"] in ids if fed["id"] else traces.has_values(filled)):
                found.add(row_id)
    return found


def _from_logs(db: Database, snapshot: Snapshot) -> Iterator[Keys]:
    for keys in load_keys_in_parts(db, snapshot, with_excluded=True):
        logged = np.flatnonzero(pc.starts_with(keys.ids, "log-"))
        yield from (keys.only(logged[some]) for some in slices(len(logged), _ENTRIES_AT_ONCE))


def unnamed_in_log(db: Database, dataset_id: int, traces: Traces) -> Iterator[int]:
    """The numbers of entries that have one of the rows' values, but not its id."""
    entry, last = LoggedPrediction, 0
    fed = [int(found["number"]) for found in map(FED_BACK.fullmatch, traces.ids) if found]
    unnamed = select(entry.number, entry.details).where(entry.id.is_(None) | entry.number.in_(fed))
    unnamed = unnamed.where(entry.model.in_(models_of(dataset_id))).order_by(entry.number)
    while traces.rows:
        with db.read() as session:
            some = session.execute(unnamed.where(entry.number > last).limit(_ENTRIES_AT_ONCE))
            rows = {number: details["row"] for number, details in some}
        if not rows:
            return
        yield from (number for number, row in rows.items() if traces.has_values(row))
        last = max(rows)


def erase_from_log(session: Session, dataset_id: int, traces: Traces, unnamed: list[int]) -> None:
    its = delete(LoggedPrediction).where(LoggedPrediction.model.in_(models_of(dataset_id)))
    for ids in in_parts(traces.ids):
        session.connection().execute(its.where(LoggedPrediction.id.in_(ids)))
    for numbers in in_parts(unnamed):
        session.connection().execute(its.where(LoggedPrediction.number.in_(numbers)))


def models_of(dataset_id: int) -> Select[str]:
    """In another model's log, the same id may stand for someone else."""
    return select(_TRAINED.c.model).where(_TRAINED.c.dataset_id == dataset_id).correlate(None)


def related_datasets(db: Database, dataset: Snapshot) -> list[Snapshot]:
    """The others that its models were trained on, which may have the same rows."""
    own = dataset.dataset_id
    theirs = select(_TRAINED.c.dataset_id).where(_TRAINED.c.model.in_(models_of(own)))
    predecessor = select(Dataset.inherited_from).filter_by(id=own).correlate(None)
    is_related = Dataset.id.in_(theirs) | Dataset.id.in_(predecessor)
    related = select(Dataset).where(is_related | (Dataset.inherited_from == own), Dataset.id != own)
    with db.read() as session:
        return [Snapshot.of(each) for each in session.scalars(related.order_by(Dataset.id))]


def _without_classes(schema: dict[str, Any], traces: Traces) -> dict[str, Any]:
    return schema | {"classes": [name for name in schema["classes"] if name not in traces.classes]}


def _without_traces(document: dict[str, Any], traces: Traces) -> dict[str, Any]:
    return document | {"notes": list(map(traces.out_of_message, document["notes"]))}


def _without_members(discovery: dict[str, Any], ids: set[str]) -> dict[str, Any]:
    members = [row for row in discovery["ids"] if row not in ids]
    examples = [example for example in discovery["examples"] if example["id"] not in ids]
    return discovery | {"ids": members, "size": len(members), "examples": examples}


def _finding_without(
    finding: dict[str, Any], ids: set[str], traces: Traces
) -> dict[str, Any] | None:
    """None if nothing is left of it. Only a slice's summary has values in it."""
    groups = [[row for row in group if row not in ids] for group in finding["groups"]]
    groups = [group for group in groups if len(group) > 1]
    rows = chain(*groups) if finding["groups"] else finding["ids"]
    members = [row for row in rows if row not in ids]
    if (finding["ids"] and not members) or traces.classes.intersection(finding["classes"]):
        return None
    summary = finding["summary"]
    if finding["kind"] == "weak_slice":
        summary = traces.out_of_slice(summary, *finding["columns"])
    return finding | {"ids": members, "groups": groups, "summary": summary}
