"""Storing every vote, from a table in any format."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import select

from safelabel.datasets import service as datasets
from safelabel.datasets.annotations.schemas import (
    AnnotationAnswer,
    AnnotationFilter,
    StoredAnnotations,
)
from safelabel.datasets.snapshot import Snapshot, load_keys
from safelabel.datasets.tables import Annotation
from safelabel.datasets.votes import LABEL_COLUMN
from safelabel.db import bulk
from safelabel.db.engine import Database
from safelabel.db.paging import paginate
from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.schemas import Page
from safelabel.tabular.labels import read_labels
from safelabel.tabular.limits import Limits
from safelabel.tabular.options import LabeledReadOptions
from safelabel.tabular.reader import Upload, read_table
from safelabel.tabular.source import Source
from safelabel.tabular.spelling import MAX_NAME_LENGTH, quote_some, tidy

MOST_VOTES = 200_000
"""In one request. They are stored in one transaction, for which SQLite's other writers wait."""


def append(
    db: Database, name: str, upload: Upload, options: LabeledReadOptions, limits: Limits
) -> StoredAnnotations:
    snapshot = datasets.snapshot_of(db, name)
    schema = snapshot.table_schema
    expected = ["id", "annotator", "label", schema.id_column, schema.label_column]
    source = read_table(upload.file, options, limits, expected)
    if source.n_rows > MOST_VOTES:
        raise TooLargeError(f"A request may have {MOST_VOTES:,} votes. Send them in parts.")
    label_column = _column(source, schema.label_column, "label")
    votes = pa.table({"id": _ids(db, snapshot, source), "annotator": _annotators(source)})
    with db.write() as session:
        dataset = datasets.find(session, name, lock=True)
        snapshot.require_intact(dataset)
        known = dataset.schema["classes"]
        labels = read_labels(source, label_column, known, options.unlabeled)
        rows = votes.append_column("label", labels.labels)
        rows = rows.append_column("dataset_id", pa.repeat(dataset.id, len(rows)))
        numbers = dataset.last_annotation + 1 + np.arange(len(rows))
        bulk.prepare_insert(db, Annotation, rows.append_column("number", pa.array(numbers)))(
            session
        )
        dataset.last_annotation += len(rows)
        dataset.schema = {**dataset.schema, "classes": list(labels.classes)}
    warnings = source.warnings + labels.warnings
    if known and (added := labels.classes[len(known) :]):
        warnings.append(f"New classes, beside {quote_some(known)}: {quote_some(added)}.")
    return StoredAnnotations(
        votes=len(votes),
        rows=pc.count_distinct(votes["id"]).as_py(),
        annotators=pc.count_distinct(votes["annotator"]).as_py(),
        warnings=warnings,
    )


def list_all(db: Database, name: str, wanted: AnnotationFilter) -> Page[AnnotationAnswer]:
    with db.read() as session:
        query = select(Annotation).filter_by(dataset_id=datasets.find(session, name).id)
        if wanted.id is not None:
            query = query.filter_by(id=wanted.id)
        present = AnnotationAnswer.model_validate
        return paginate(session, query, Annotation.number, wanted, present, descending=True)


def _column(source: Source, *names: str) -> str:
    """The first of the names that the table has."""
    if found := next((name for name in names if name in source), None):
        return found
    raise InvalidInputError(
        f"Annotations need the columns 'id', 'annotator' and 'label'. {names[-1]!r} is missing: "
        f"the table has {quote_some(source.names.values())}."
    )


def _ids(db: Database, snapshot: Snapshot, source: Source) -> pa.Array:
    ids = source.whole_column(_column(source, snapshot.table_schema.id_column, "id"))
    ids.refuse(ids.values.is_null(), "is empty. Every vote needs the id of a row")
    keys = load_keys(db, snapshot, with_excluded=True, only=ids.values.unique().to_pylist())
    known = pc.is_in(ids.values, keys.ids)
    ids.refuse(pc.invert(known), "is not in the dataset. Send the rows first, and then their votes")
    return ids.values


def _annotators(source: Source) -> pa.Array:
    cells = source.whole_column(_column(source, "annotator"))
    too_long = pc.greater(pc.utf8_length(cells.values), MAX_NAME_LENGTH)
    cells.refuse(too_long, f"is over {MAX_NAME_LENGTH} characters, too long for a name")
    names = cells.parse_each(cells.values, tidy, pa.string())
    cells.refuse(pc.equal(names.fill_null(""), ""), "is empty. Every vote needs an annotator")
    cells.refuse(pc.equal(names, LABEL_COLUMN), "is the name that stands for the batches' labels")
    return names
