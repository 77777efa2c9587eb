"""Arrow's many types as the few that the cells' readers know."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables.cells.column import as_tags
from safelabel.tables.source import Expected

_TEXTS = (
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view()),
)
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


def is_text(kind: pa.DataType) -> bool:
    return kind in _TEXTS


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS)


def flattened(
    names: Sequence[str], columns: Sequence[pa.Array], expected: Expected
) -> Iterator[tuple[str, pa.Array]]:
    """A struct `a` gives a column `a.b` for each of its fields."""
    for name, column in zip(names, columns, strict=True):
        if pa.types.is_struct(column.type) and not expected.is_whole(name):
            inner = [f"{name}.{field.name}" for field in column.type]
            yield from flattened(inner, column.flatten(), expected)
        else:
            yield name, column


def plain(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ExtensionArray):
        if column.type == pa.uuid():
            return pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
        column = column.storage
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if is_text(column.type):
        try:
            return column.cast(pa.string())
        except pa.ArrowInvalid:
            return column
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    return _plain_lists(column) if is_list(column.type) else column


def _plain_lists(column: pa.Array) -> pa.Array:
    if pa.types.is_null(column.type.value_type):
        return pa.nulls(len(column))
    items = plain(column.flatten())
    if pa.types.is_decimal(items.type):
        # By way of their digits, to become the same floats as in a CSV file.
        items = items.cast(pa.string()).cast(pa.float64())
    ends = pc.cumulative_sum(pc.list_value_length(column).fill_null(0).cast(pa.int32()))
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), ends])
    lists = pa.ListArray.from_arrays(offsets, items, mask=column.is_null())
    return as_tags(lists) if items.type == pa.string() else lists
