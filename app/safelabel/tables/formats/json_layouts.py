"""One JSON object that holds a whole table, as pandas writes it and MLflow's clients send it."""

from collections.abc import Iterable, Iterator
from typing import Any

from safelabel.errors import InvalidInputError
from safelabel.tables.source import Expected, Source
from safelabel.tables.spelling import name_key

_ENVELOPES = ("dataframe_split", "dataframe_records", "instances", "inputs", "data")
_INDEX_SKIPPED = "The frame's index was skipped."


def unwrapped(value: Any) -> list[Any]:
    """The rows of an envelope that has other members first. Any other value is one row."""
    if not isinstance(value, dict) or "rows" not in value:
        return [value]
    rows = value["rows"]
    if isinstance(rows, list) and (len(value) == 1 or all(isinstance(r, dict) for r in rows)):
        return rows
    if len(value) == 1:
        raise InvalidInputError("`rows` must be a list of objects.")
    return [value]


def frame_rows(document: Any, source: Source) -> Iterable[Any] | None:
    """None if the document is no such table."""
    if not isinstance(document, dict) or not document or "rows" in document:
        return None
    match document:
        case {"schema": {"fields": list()}, "data": list(rows)}:
            return _without_index(rows, document["schema"], source)
        case {"columns": list(columns), "data": list(rows)}:
            if "index" in document:
                source.warnings.append(_INDEX_SKIPPED)
            return _named(columns, rows)
    if not any(name in source.expected or source.expected.members_of(name) for name in document):
        for name in filter(document.__contains__, _ENVELOPES):
            match document[name]:
                case dict(inner) if document.keys() <= {name, "params"} and name != "data":
                    return frame_rows(inner, source) or [inner]
                case [dict() | list(), *_] as rows:
                    return list(rows)
    if all(isinstance(member, dict) for member in document.values()):
        return _from_objects(document, source)
    if all(isinstance(member, list) for member in document.values()):
        return _from_lists(document, source.expected)
    return None


def _named(columns: list[Any], rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
    names = list(map(str, columns))
    if len(set(names)) < len(names):
        raise InvalidInputError("Two of the frame's `columns` have the same name.")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple) or len(row) != len(names):
            raise InvalidInputError(f"Row {number} is not a list of {len(names)} cells.")
        yield dict(zip(names, row, strict=True))


def _without_index(rows: list[Any], schema: dict[str, Any], source: Source) -> list[Any]:
    """pandas' `table`, which names an unnamed index `index`, and marks its categories."""
    for field in schema["fields"]:
        match field:
            case {"name": str(name), "constraints": {"enum": _}}:
                source.stated_types[name_key(name)] = "category"
    if schema.get("primaryKey") == ["index"] and "index" not in source.expected:
        source.warnings.append(_INDEX_SKIPPED)
        for row in rows:
            if isinstance(row, dict):
                row.pop("index", None)
    return rows


def _from_objects(document: dict[str, dict[str, Any]], source: Source) -> Iterable[Any] | None:
    """pandas' `columns` and `index`, each the other's transpose."""
    expected, first = source.expected, next(iter(document.values()))
    is_square = all(member.keys() == first.keys() for member in document.values())
    if not (is_square and first) or any(map(expected.members_of, document)):
        return None

    def merit_as_names(keys: dict[str, Any]) -> tuple[bool, bool, int]:
        return any(key in expected for key in keys), not all(map(str.isdigit, keys)), -len(keys)

    if merit_as_names(first)[:2] == merit_as_names(document)[:2] and len(document) == 1:
        return None
    source.warnings.append(_INDEX_SKIPPED)
    if merit_as_names(first) > merit_as_names(document):
        return document.values()
    return ({name: column[key] for name, column in document.items()} for key in first)


def _from_lists(document: dict[str, list[Any]], expected: Expected) -> Iterable[Any] | None:
    """A list for each column, unless they are the cells of one row."""
    listed = set(map(name_key, expected.lists))
    lengths = set(map(len, document.values()))
    is_one_vector = len(document) == 1 and not any(name in expected for name in document)
    if len(lengths) > 1 or lengths == {0} or is_one_vector:
        return None
    cells = (column[0] for name, column in document.items() if name_key(name) in listed)
    if any(cell is not None and not isinstance(cell, list) for cell in cells):
        return None
    return _named(list(document), zip(*document.values(), strict=True))
