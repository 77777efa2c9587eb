"""Asking a table about any number of ids."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Row, Select
from sqlalchemy.orm import InstrumentedAttribute, Session

Key = TypeVar("Key", str, int, bytes)

_IDS_PER_QUERY = 5_000
"""Both databases limit the parameters of a statement."""
_ROWS_AT_ONCE = 50_000


def among(
    session: Session,
    query: Select[*tuple[Any, ...]],
    column: InstrumentedAttribute[Any],
    ids: Collection[Key] | None,
) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """The query's rows that have one of the ids, or all for None, in parts and in no order."""
    queries = [query] if ids is None else [query.where(column.in_(some)) for some in in_parts(ids)]
    for each in queries:
        yield from session.connection().execute(each).partitions(_ROWS_AT_ONCE)


def in_parts(ids: Collection[Key], size: int = _IDS_PER_QUERY) -> list[list[Key]]:
    distinct = sorted(set(ids))
    return [distinct[start : start + size] for start in range(0, len(distinct), size)]
