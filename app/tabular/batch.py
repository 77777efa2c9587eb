"""A table checked against its dataset's schema, and split into keys and values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import InvalidInputError
from app.tabular import cells
from app.tabular.schema import Column, Schema

MAX_ID_LENGTH = 256


@dataclass(frozen=True)
class ParsedBatch:
    schema: Schema
    """The dataset's schema once this batch is in it."""
    keys: pa.Table
    """Text columns `id` and `label`. Ids are null when the service is to assign them."""
    values: pa.Table | None
    """The typed columns, or None for a batch that only sets labels."""
    warnings: list[str]


def parse_batch(table: pa.Table, schema: Schema) -> ParsedBatch:
    keys = pa.table({"id": _ids(table, schema.id_column), "label": _labels(table, schema)})
    names = [n for n in table.column_names if n not in (schema.id_column, schema.label_column)]
    if not names:
        if table.num_columns < 2:
            raise InvalidInputError("A batch needs feature columns, or both an id and a label.")
        return ParsedBatch(schema, keys, None, [])
    if not schema.columns:
        types = {n: schema.declared.get(n) or cells.infer_type(n, table[n]) for n in names}
        columns = tuple(Column(name=name, type=kind) for name, kind in types.items())
        schema = schema.model_copy(update={"columns": columns})
    known = {column.name for column in schema.columns}
    if unknown := [name for name in names if name not in known]:
        raise InvalidInputError(f"Column {unknown[0]!r} is not in the dataset.")
    warnings = []
    if schema.label_column not in table.column_names:
        warnings.append(f"There is no column {schema.label_column!r}, so no row is labeled.")
    return ParsedBatch(schema, keys, typed_values(table, schema.columns), warnings)


def typed_values(table: pa.Table, columns: Sequence[Column]) -> pa.Table:
    columns = [column for column in columns if column.type != "ignore"]
    if missing := [column.name for column in columns if column.name not in table.column_names]:
        raise InvalidInputError(f"Column {missing[0]!r} is missing.")
    return pa.table({column.name: cells.convert(column, table[column.name]) for column in columns})


def _labels(table: pa.Table, schema: Schema) -> pa.ChunkedArray:
    if schema.label_column not in table.column_names:
        return pa.nulls(table.num_rows, pa.string())
    labels = cells.to_text(schema.label_column, table[schema.label_column])
    return pc.replace_substring_regex(labels, r"^(-?\d+)\.0+$", r"\1")


def _ids(table: pa.Table, name: str) -> pa.ChunkedArray:
    if name not in table.column_names:
        return pa.nulls(table.num_rows, pa.string())
    ids = cells.to_text(name, table[name])
    cells.refuse(name, ids, pc.is_null(ids), "is not an id")
    cells.refuse(name, ids, pc.greater(pc.utf8_length(ids), MAX_ID_LENGTH), "is too long an id")
    first = pc.index_in(ids, ids)
    cells.refuse(name, ids, pc.not_equal(first, np.arange(len(ids))), "is an id used twice")
    return ids
