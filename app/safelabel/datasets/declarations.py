"""Declaring the types and roles of a dataset's columns after it was made."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from safelabel.datasets import batch_values
from safelabel.datasets import service as datasets
from safelabel.datasets.schemas import DatasetAnswer, Declarations
from safelabel.datasets.snapshot import Snapshot
from safelabel.datasets.storage import pieces_of
from safelabel.datasets.tables import Batch
from safelabel.db.engine import Database
from safelabel.errors import InvalidInputError
from safelabel.tabular.cells.vectors import first_length
from safelabel.tabular.inference import declared_unit
from safelabel.tabular.schema import Column, Notation, Schema
from safelabel.tabular.values import as_source, conform

_FEW_BATCHES = 20


def declare(db: Database, name: str, declarations: Declarations) -> DatasetAnswer:
    """Batches stay as they were stored, and are converted whenever they are read.

    They are checked while more may arrive, and only the last few with the dataset locked.
    """
    roles = declarations.model_dump(exclude={"columns"}, exclude_unset=True)
    checked: dict[Column, int] = {}
    found = Notation()
    while True:
        with db.write() as session:
            dataset = datasets.find(session, name, lock=True)
            snapshot = Snapshot.of(dataset)
            present = snapshot.table_schema
            schema = present.declare(declarations.columns).model_copy(update=roles)
            changed = _retyped(present, schema.require_roles_fit())
            after = min((checked.get(each, 0) for each in changed), default=dataset.last_position)
            if not changed or (checked and dataset.last_position - after <= _FEW_BATCHES):
                found = _check(db, snapshot, after, changed, found)
                dataset.schema = schema.with_notation(**_settled(schema, found)).model_dump()
                break
        found = _check(db, snapshot, after, changed, found)
        checked |= dict.fromkeys(changed, snapshot.last_position)
    return datasets.get(db, name)


def _retyped(present: Schema, wanted: Schema) -> list[Column]:
    before = set(present.columns)
    return [column for column in wanted.columns if column not in before]


def _check(
    db: Database, snapshot: Snapshot, after: int, columns: Sequence[Column], found: Notation
) -> Notation:
    """Refuse unless every stored cell fits, and add new units and vectors' lengths to `found`."""
    new = Batch.position.between(after + 1, snapshot.last_position)
    found = Notation(**_settled(snapshot.table_schema, found))
    for batch, file in batch_values.opened(db, batch_values.find(db, snapshot.dataset_id, new)):
        pieces = list(pieces_of(file, [column.name for column in columns]))
        stored = pa.concat_tables(pieces)
        for name in (c.name for c in columns if c.type == "number" and c.name not in found.units):
            if name in stored.column_names and (
                unit := declared_unit(as_source(name, stored[name]), name)
            ):
                found.units[name] = unit
        try:
            values = conform(pieces, columns, found)
        except InvalidInputError as error:
            raise InvalidInputError(
                f"Batch {batch.id} does not fit the new type, and would have to be deleted and "
                f"sent again. Counting from its first row of values: {error}"
            ) from None
        for column in columns:
            if column.type == "vector" and (length := first_length(values[column.name])):
                found.vector_lengths[column.name] = length
    return found


def _settled(schema: Schema, found: Notation) -> dict[str, Any]:
    return {
        "vector_lengths": schema.notation.vector_lengths | found.vector_lengths,
        "units": found.units | schema.notation.units,
    }
