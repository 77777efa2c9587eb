"""An uploaded file or body as a table of untyped cells. The format is told from the content."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import pyarrow as pa

from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.tables import annotated
from safelabel.tables.formats import (
    charsets,
    delimited,
    json_rows,
    packing,
    parquet,
    records,
    workbook,
)
from safelabel.tables.limits import Limits
from safelabel.tables.options import ReadOptions
from safelabel.tables.source import Expected, Source


@dataclass(frozen=True)
class Upload:
    file: IO[bytes]
    sha256: str


def read_table(
    file: IO[bytes], options: ReadOptions, limits: Limits, expected: Expected | None = None
) -> Source:
    expected = expected or Expected()
    source = Source(limits, expected)
    glance = partial(_glance, options=options, limits=limits, expected=expected)
    with packing.unpacked(file, limits, glance) as (plain, kind):
        if kind == "parquet":
            parquet.read(plain, source)
        elif kind == "workbook":
            workbook.read(plain, options, source)
        elif kind == "text":
            _read_text(plain, options, source)
        else:
            files = (
                (name, _read_text(member, options, Source(limits, expected)))
                for name, member in packing.members(plain, limits, glance)
            )
            if not (expected.label_column and annotated.by_annotator(files, source)):
                packing.refuse_several(plain)
    _with_rows(source)
    if expected.label_column and annotated.is_annotated(source):
        return annotated.as_tasks(source)
    return source


def read_rows(
    rows: Iterable[Mapping[str, Any]], limits: Limits, expected: Expected | None = None
) -> Source:
    """Rows that are already Python values, under the rules of JSON."""
    records.read(((row, 0) for row in rows), source := Source(limits, expected))
    return _with_rows(source)


def read_arrow(table: pa.Table, limits: Limits, expected: Expected) -> Source:
    parquet.read_arrow(table, source := Source(limits, expected))
    return _with_rows(source)


def _read_text(file: IO[bytes], options: ReadOptions, source: Source) -> Source:
    with charsets.decoded(file, options.encoding, source.warnings) as text:
        (json_rows if json_rows.is_json(text) else delimited).read(text, options, source)
    return source


class _SeenEnoughError(Exception):
    pass


class _FirstChunk(Source):
    def add(self, *chunk: Any, **named: Any) -> None:
        super().add(*chunk, **named)
        raise _SeenEnoughError


def _glance(file: IO[bytes], options: ReadOptions, limits: Limits, expected: Expected) -> None:
    """Refuse a text whose start is past a limit. Any other fault is left to the real reading."""
    # Finding the encoding may take the whole file.
    assumed = options.model_copy(update={"encoding": options.encoding or "utf-8"})
    try:
        _read_text(file, assumed, _FirstChunk(limits, expected))
    except TooLargeError:
        raise
    except (_SeenEnoughError, InvalidInputError):
        return


def _with_rows(source: Source) -> Source:
    if source.n_rows == 0:
        raise InvalidInputError("The table has no rows.")
    return source
