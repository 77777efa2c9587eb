"""An uploaded file or body as a table of untyped cells. The format is told from the content."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import IO, Any

from safelabel.errors import InvalidInputError
from safelabel.tabular import annotated
from safelabel.tabular.expected import Expected
from safelabel.tabular.formats import (
    charsets,
    delimited,
    json_rows,
    packing,
    parquet,
    records,
    workbook,
)
from safelabel.tabular.limits import Limits
from safelabel.tabular.options import ReadOptions
from safelabel.tabular.source import Source


@dataclass(frozen=True)
class Upload:
    file: IO[bytes]
    sha256: str


def read_table(
    file: IO[bytes], options: ReadOptions, limits: Limits, expected: Expected | None = None
) -> Source:
    expected = expected or Expected()
    source = Source(limits, expected)
    with packing.unpacked(file, limits) as (plain, kind):
        if kind == "parquet":
            parquet.read(plain, source)
        elif kind == "workbook":
            workbook.read(plain, options, source)
        elif kind == "text":
            _read_text(plain, options, source)
        else:
            files = (
                (name, _read_text(member, options, Source(limits, expected)))
                for name, member in packing.members(plain, limits)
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


def _read_text(file: IO[bytes], options: ReadOptions, source: Source) -> Source:
    with charsets.decoded(file, options.encoding, source.warnings) as text:
        (json_rows if json_rows.is_json(text) else delimited).read(text, options, source)
    return source


def _with_rows(source: Source) -> Source:
    if source.n_rows == 0:
        raise InvalidInputError("The table has no rows.")
    return source
