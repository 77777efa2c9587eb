"""Storing every vote, from a table in any format."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import select

from safelabel.datasets import service as datasets
from safelabel.datasets import vote_storage
from safelabel.datasets.annotations.schemas import (
    AnnotationAnswer,
    AnnotationFilter,
    AnnotationPreview,
    StoredAnnotations,
)
from safelabel.datasets.snapshot import Snapshot, load_keys
from safelabel.datasets.tables import Annotation
from safelabel.db.engine import Database
from safelabel.db.paging import paginate
from safelabel.errors import InvalidInputError
from safelabel.schemas import Page
from safelabel.tabular.annotated import ANNOTATOR, read_annotators
from safelabel.tabular.batch import read_ids
from safelabel.tabular.expected import Expected
from safelabel.tabular.labels import read_labels
from safelabel.tabular.limits import Limits
from safelabel.tabular.options import LabeledReadOptions
from safelabel.tabular.reader import Upload, read_table
from safelabel.tabular.source import Source
from safelabel.tabular.spelling import quote_some

_ROWS_PREVIEWED = 5


def append(
    db: Database, name: str, upload: Upload, options: LabeledReadOptions, limits: Limits
) -> StoredAnnotations:
    snapshot = datasets.snapshot_of(db, name)
    with_classes = _read(db, snapshot, upload, options, limits)
    with db.write() as session:
        dataset = datasets.find(session, name, lock=True)
        snapshot.require_intact(dataset)
        votes = with_classes(dataset.schema["classes"])
        vote_storage.store(db, session, dataset, votes.table)
        dataset.schema = {**dataset.schema, "classes": list(votes.classes)}
    return votes.counts()


def preview(
    db: Database, name: str, upload: Upload, options: LabeledReadOptions, limits: Limits
) -> AnnotationPreview:
    snapshot = datasets.snapshot_of(db, name)
    votes = _read(db, snapshot, upload, options, limits)(snapshot.table_schema.classes)
    first_rows = votes.table[:_ROWS_PREVIEWED].to_pylist()
    return AnnotationPreview(**dict(votes.counts()), first_rows=first_rows)


def list_all(db: Database, name: str, wanted: AnnotationFilter) -> Page[AnnotationAnswer]:
    with db.read() as session:
        query = select(Annotation).filter_by(dataset_id=datasets.find(session, name).id)
        if wanted.id is not None:
            query = query.filter_by(id=wanted.id)
        present = AnnotationAnswer.model_validate
        return paginate(session, query, Annotation.number, wanted, present, descending=True)


class _Votes(NamedTuple):
    table: pa.Table
    classes: Sequence[str]
    """The dataset's, once it has these votes."""
    warnings: list[str]

    def counts(self) -> StoredAnnotations:
        return StoredAnnotations(
            votes=len(self.table),
            rows=pc.count_distinct(self.table["id"]).as_py(),
            annotators=pc.count_distinct(self.table[ANNOTATOR]).as_py(),
            warnings=self.warnings,
        )


def _read(
    db: Database, snapshot: Snapshot, upload: Upload, options: LabeledReadOptions, limits: Limits
) -> Callable[[Sequence[str]], _Votes]:
    """All but the labels, whose spelling depends on the classes that the dataset has by then."""
    schema = snapshot.table_schema
    names = ("id", ANNOTATOR, "label", schema.id_column, schema.label_column)
    expected = Expected(names, schema.id_column, schema.label_column)
    table = read_table(upload.file, options, limits, expected)
    source = table.annotations or table
    vote_storage.require_few(source.n_rows)
    label_column = _column(source, schema.label_column, "label")
    # A labeling tool's export also lists the tasks that nobody has labeled.
    is_vote = pa.repeat(True, source.n_rows)
    if table.annotations:
        is_vote = source.whole_column(label_column).values.is_valid()
    ids, warnings = _ids(db, snapshot, source, is_vote), list(source.warnings)
    _column(source, ANNOTATOR)
    votes = pa.table({"id": ids, ANNOTATOR: read_annotators(source, is_vote)}).filter(is_vote)
    if not votes:
        raise InvalidInputError("The export has no annotation that gives a label.")
    votes = vote_storage.in_one_spelling(db, snapshot, votes, warnings)

    def with_classes(known: Sequence[str]) -> _Votes:
        labels = read_labels(
            source, label_column, known, options.unlabeled, exact=options.exact_labels
        )
        told = warnings + labels.warnings
        if known and (added := labels.classes[len(known) :]):
            told.append(f"New classes, beside {quote_some(known)}: {quote_some(added)}.")
        labeled = votes.append_column("label", labels.labels.filter(is_vote))
        return _Votes(labeled, labels.classes, told)

    return with_classes


def _column(source: Source, *names: str) -> str:
    """The first of the names that the table has."""
    if found := next((name for name in names if name in source), None):
        return found
    raise InvalidInputError(
        f"Annotations need the columns 'id', 'annotator' and 'label'. {names[-1]!r} is missing: "
        f"the table has {quote_some(source.names.values())}."
    )


def _ids(db: Database, snapshot: Snapshot, source: Source, is_vote: pa.Array) -> pa.Array:
    schema = snapshot.table_schema
    ids = read_ids(source, _column(source, schema.id_column, "id"), schema)
    ids.refuse(ids.values.is_null(), "is empty. Every vote needs the id of a row")
    keys = load_keys(db, snapshot, with_excluded=True, only=ids.values.unique().to_pylist())
    unknown = pc.and_not(is_vote, pc.is_in(ids.values, keys.ids))
    ids.refuse(unknown, "is not in the dataset. Send the rows first, and then their votes")
    return ids.values
