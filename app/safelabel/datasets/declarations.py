"""Declaring the types and roles of a dataset's columns after it was made."""

from collections.abc import Sequence

from safelabel.datasets import batch_values
from safelabel.datasets import service as datasets
from safelabel.datasets.schemas import DatasetAnswer, Declarations
from safelabel.datasets.snapshot import Snapshot
from safelabel.datasets.storage import pieces_of
from safelabel.datasets.tables import Batch
from safelabel.db.engine import Database
from safelabel.errors import InvalidInputError
from safelabel.tabular.cells.vectors import first_length
from safelabel.tabular.schema import Column, Notation, Schema
from safelabel.tabular.values import conform

_FEW_BATCHES = 20


def declare(db: Database, name: str, declarations: Declarations) -> DatasetAnswer:
    """Batches stay as they were stored, and are converted whenever they are read.

    They are checked while more may arrive, and only the last few with the dataset locked.
    """
    roles = declarations.model_dump(exclude={"columns"}, exclude_unset=True)
    checked: dict[Column, int] = {}
    lengths: dict[str, int] = {}
    while True:
        with db.write() as session:
            dataset = datasets.find(session, name, lock=True)
            snapshot = Snapshot.of(dataset)
            present = snapshot.table_schema
            schema = present.declare(declarations.columns).model_copy(update=roles)
            changed = _retyped(present, schema.require_roles_fit())
            after = min((checked.get(each, 0) for each in changed), default=dataset.last_position)
            if not changed or (checked and dataset.last_position - after <= _FEW_BATCHES):
                _check(db, snapshot, after, changed, lengths)
                dataset.schema = _with_lengths(schema, lengths).model_dump()
                break
        _check(db, snapshot, after, changed, lengths)
        checked |= dict.fromkeys(changed, snapshot.last_position)
    return datasets.get(db, name)


def _retyped(present: Schema, wanted: Schema) -> list[Column]:
    before = set(present.columns)
    return [column for column in wanted.columns if column not in before]


def _check(
    db: Database, snapshot: Snapshot, after: int, columns: Sequence[Column], lengths: dict[str, int]
) -> None:
    """Refuse unless every stored cell fits, and add the length of any new vectors to `lengths`."""
    new = Batch.position.between(after + 1, snapshot.last_position)
    for batch, file in batch_values.opened(db, batch_values.find(db, snapshot.dataset_id, new)):
        pieces = list(pieces_of(file, [column.name for column in columns]))
        known = snapshot.table_schema.notation.vector_lengths | lengths
        try:
            values = conform(pieces, columns, Notation(vector_lengths=known))
        except InvalidInputError as error:
            raise InvalidInputError(
                f"Batch {batch.id} does not fit the new type, and would have to be deleted and "
                f"sent again. Counting from its first row of values: {error}"
            ) from None
        for column in columns:
            if column.type == "vector" and (length := first_length(values[column.name])):
                lengths[column.name] = length


def _with_lengths(schema: Schema, lengths: dict[str, int]) -> Schema:
    known = schema.notation.vector_lengths | lengths
    notation = schema.notation.model_copy(update={"vector_lengths": known})
    return schema.model_copy(update={"notation": notation})
