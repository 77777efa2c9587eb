"""An uploaded file or body as a table of untyped cells. The format is told from the content."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, TextIO

import chardet
import pyarrow as pa

from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.tables import annotations
from safelabel.tables.formats import (
    compression,
    delimited,
    json_rows,
    parquet,
    prodigy,
    records,
    workbook,
)
from safelabel.tables.limits import Limits
from safelabel.tables.options import ReadOptions
from safelabel.tables.source import Expected, Source

_DETECTED = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""Any other encoding must be named."""
_BLOCK, _BEYOND = 4_096, 16


@dataclass(frozen=True)
class Upload:
    file: IO[bytes]
    sha256: str


def read_table(
    file: IO[bytes], options: ReadOptions, limits: Limits, expected: Expected | None = None
) -> Source:
    expected = expected or Expected()
    source = Source(limits, expected)
    check_start = partial(_check_start, options=options, limits=limits, expected=expected)
    with compression.unpacked(file, limits, check_start) as (plain, kind):
        if kind == "parquet":
            parquet.read(plain, source)
        elif kind == "workbook":
            workbook.read(plain, options, source)
        elif kind == "text":
            _read_text(plain, options, source)
        else:
            files = (
                (name, _read_text(member, options, Source(limits, expected)))
                for name, member in compression.members(plain, limits, check_start)
            )
            if not (expected.label_column and annotations.by_annotator(files, source)):
                compression.refuse_several(plain)
    _with_rows(source)
    if expected.label_column and prodigy.is_export(source):
        source = prodigy.accepted(source)
    if expected.label_column and annotations.is_annotated(source):
        return annotations.as_tasks(source)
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


def _with_rows(source: Source) -> Source:
    if source.n_rows == 0:
        raise InvalidInputError("The table has no rows.")
    return source


def _read_text(file: IO[bytes], options: ReadOptions, source: Source) -> Source:
    with _decoded(file, options.encoding, source.warnings) as text:
        (json_rows if json_rows.is_json(text) else delimited).read(text, options, source)
    return source


@contextmanager
def _decoded(file: IO[bytes], encoding: str | None, warnings: list[str]) -> Iterator[TextIO]:
    found = (
        encoding or chardet.detect(_encoding_sample(file), include_encodings=_DETECTED)["encoding"]
    )
    codec = codecs.lookup(found or "utf-8").name
    if codec == "cp1252" and not encoding:
        warnings.append(
            "The file is not UTF-8, and was read as Windows-1252. "
            "The option `encoding` names another."
        )
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8-sig" if codec == "utf-8" else codec, newline="")
    try:
        yield text
    except UnicodeError:
        raise InvalidInputError(
            f"The file is not text in {encoding or codec}. If it is a table, name its encoding "
            "with the option `encoding`."
        ) from None
    finally:
        text.detach()


def _encoding_sample(file: IO[bytes]) -> bytes:
    """The run-up to the first character beyond ASCII, which may come late in a large file.

    It stops there, so that a file that goes on in another encoding is refused and not garbled.
    """
    block = file.read(_BLOCK)
    while block.isascii() and (following := file.read(_BLOCK)):
        block = block[-_BLOCK:] + following
    n_ascii = len(re.split(rb"[\x80-\xff]", block, maxsplit=1)[0])
    return (block + file.read(_BEYOND))[: n_ascii + _BEYOND]


class _SeenEnoughError(Exception):
    pass


class _FirstChunk(Source):
    def add(self, *chunk: Any, **named: Any) -> None:
        super().add(*chunk, **named)
        raise _SeenEnoughError


def _check_start(file: IO[bytes], options: ReadOptions, limits: Limits, expected: Expected) -> None:
    """Refuse a text whose start is past a limit. Any other fault is left to the real reading."""
    # Finding the encoding may take the whole file.
    assumed = options.model_copy(update={"encoding": options.encoding or "utf-8"})
    try:
        _read_text(file, assumed, _FirstChunk(limits, expected))
    except TooLargeError:
        raise
    except (_SeenEnoughError, InvalidInputError):
        return
