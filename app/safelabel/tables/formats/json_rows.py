"""JSON: rows in an array or an envelope, one after another as in JSON Lines, or as a frame."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NoReturn, TextIO

from safelabel.errors import InvalidInputError
from safelabel.settings import MEGABYTE
from safelabel.tables.formats import grid, label_studio, records
from safelabel.tables.limits import MAX_ROW_LENGTH, JsonLimits, refuse_long_row
from safelabel.tables.names import name_key, quote_some
from safelabel.tables.options import ReadOptions
from safelabel.tables.source import Expected, Source

_START = re.compile(
    r'\s*(?:(?:```|//|/\*).*\n\s*)?(?:\{\s*(?:["\'}/]|\w+\s*:|$)|\[\s*(?:[\[\]{"\d]|$))'
)
_SPACE = re.compile(r"(?:\s+|```\w*)*")
_ENVELOPE = re.compile(r'\{\s*"(?:rows|instances|dataframe_records)"\s*:\s*(?=\[\s*[{\]])')
_LONG_ROW = JsonLimits(values=MAX_ROW_LENGTH // 2, containers=3_000_000, fields=MAX_ROW_LENGTH // 2)
"""Three characters can make an object, of twenty times their size."""

_ENVELOPES = ("dataframe_split", "dataframe_records", "instances", "inputs", "data")
_INDEX_SKIPPED = "The frame's index was skipped."


def is_json(text: TextIO) -> bool:
    start = text.read(4_096)
    text.seek(0)
    return bool(_START.match(start))


def read(text: TextIO, options: ReadOptions, source: Source) -> None:
    rows = _Document(text, source).rows()
    if not (head := list(islice(rows, 1))):
        return
    rows, first = chain(head, rows), head[0][0]
    if isinstance(first, list):
        _read_matrix(rows, options, source)
    elif label_studio.is_task(first, source.expected):
        source.has_annotators = True
        records.read(label_studio.task_rows(rows, source.expected), source)
    else:
        records.read(rows, source)


def _read_matrix(sized: Iterator[tuple[Any, int]], options: ReadOptions, source: Source) -> None:
    """Rows that are lists. Their names are a first row, or the model's own in their order."""

    def rows() -> Iterator[list[Any]]:
        for number, (row, _) in enumerate(sized, 1):
            if not isinstance(row, list):
                raise InvalidInputError(f"Row {number} is {row!r:.60}, where the first is a list.")
            records.require_shallow(row, number, source.limits)
            yield row

    first = next(matrix := rows())
    layout = next((names for names in source.expected.layouts if len(names) == len(first)), None)
    header_row = options.header_row
    if layout and not header_row and not any(str(cell) in source.expected for cell in first):
        source.warnings.append(f"The rows have no names, and were read as {quote_some(layout)}.")
        named = (dict(zip(layout, row, strict=False)) for row in _of_one_width(first, matrix))
        records.read(((row, len(str(row))) for row in named), source)
        return
    if header_row is None and not all(isinstance(cell, str) for cell in first):
        header_row = 0
        source.warnings.append(
            "The rows have no names, so their columns are `column_1`, `column_2` and so on. The "
            "option `header_row` names a row that has them."
        )
    grid.read(_of_one_width(first, matrix), header_row, source, is_text=False)


def _of_one_width(first: list[Any], others: Iterator[list[Any]]) -> Iterator[list[Any]]:
    for number, row in enumerate(chain([first], others), 1):
        if len(row) != len(first):
            raise InvalidInputError(
                f"Row {number} has {len(row)} cells where the first has {len(first)}."
            )
        yield row


class _Document:
    """Decodes one row at a time with the standard library, so a large body is never held whole."""

    def __init__(self, text: TextIO, source: Source) -> None:
        self._text, self._source = text, source
        self._decoder = json.JSONDecoder(object_pairs_hook=self._object)
        self._window, self._at, self._lines_before = "", 0, 0
        self._row = 1

    def rows(self) -> Iterator[tuple[Any, int]]:
        """Each with its length in characters."""
        while start := self._peek():
            if envelope := _ENVELOPE.match(self._window, self._at):
                self._at = envelope.end()
                yield from self._array()
                while self._take(",}") == ",":
                    self._skip_member()
            elif start == "[":
                yield from self._array()
            else:
                value, length = self._value()
                is_all = self._row == 1 and not self._peek()
                rows = _frame_rows(value, self._source) if is_all else None
                for row in _envelope_rows(value) if rows is None else rows:
                    self._row += 1
                    yield row, length
                    length = 0

    def _array(self) -> Iterator[tuple[Any, int]]:
        self._take("[")
        while self._peek() != "]":
            yield self._value()
            self._row += 1
            if self._peek() != "]":
                self._take(",")
        self._take("]")

    def _skip_member(self) -> None:
        if self._value()[0] == "rows":
            self._refuse("`rows` is given twice", self._at)
        self._take(":")
        self._value()

    def _value(self) -> tuple[Any, int]:
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                # The window may have cut the value short, which only more text can show.
                is_cut = error.pos > len(self._window) - 16 or "Unterminated" in error.msg
                if is_cut and len(self._window) - self._at > MAX_ROW_LENGTH:
                    refuse_long_row(self._row)
                if not (is_cut and self._read_on()):
                    self._refuse(error.msg.removesuffix(" at"), error.pos)
                if sum(self._window.count(mark, self._at) for mark in "[{") > _LONG_ROW.containers:
                    _LONG_ROW.check(self._window[self._at :].encode(errors="replace"))
            except RecursionError:
                records.refuse_depth(self._row, self._source.limits)
            except InvalidInputError:
                raise
            except ValueError:
                self._refuse("a number has thousands of digits", self._at)
            else:
                length, self._at = end - self._at, end
                return value, length

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            name = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise InvalidInputError(f"Row {self._row}: two columns are named {name!r:.60}.")
        return members

    def _take(self, allowed: str) -> str:
        if not (found := self._peek()) or found not in allowed:
            self._refuse(f"Expecting {' or '.join(map(repr, allowed))}", self._at)
        self._at += 1
        return found

    def _peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._window, self._at):
                self._at = space.end()
            if len(self._window) - self._at > 1_024 or not self._read_on():
                return self._window[self._at : self._at + 1]

    def _read_on(self) -> bool:
        held = len(self._window) - self._at
        if not (more := self._text.read(max(MEGABYTE, min(held, MAX_ROW_LENGTH - held)))):
            return False
        self._lines_before += self._window.count("\n", 0, self._at)
        self._window, self._at = self._window[self._at :] + more, 0
        return True

    def _refuse(self, fault: str, position: int) -> NoReturn:
        line = self._lines_before + self._window.count("\n", 0, position) + 1
        near = self._window[position : position + 20]
        where = f"at {near!r}" if near else "where the text ends"
        raise InvalidInputError(
            f"Row {self._row} is not valid JSON. Line {line}, {where}: {fault}."
        ) from None


def _envelope_rows(value: Any) -> list[Any]:
    """The rows of an envelope that has other members first. Any other value is one row."""
    if not isinstance(value, dict) or "rows" not in value:
        return [value]
    rows = value["rows"]
    if isinstance(rows, list) and (len(value) == 1 or all(isinstance(r, dict) for r in rows)):
        return rows
    if len(value) == 1:
        raise InvalidInputError("`rows` must be a list of objects.")
    return [value]


def _frame_rows(document: Any, source: Source) -> Iterable[Any] | None:
    """Of one object that holds a whole table, as pandas writes it and MLflow's clients send it.

    None if the document is no such table.
    """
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
                    return _frame_rows(inner, source) or [inner]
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
