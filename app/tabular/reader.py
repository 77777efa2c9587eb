"""An uploaded file or JSON body as a table of untyped cells."""

import json
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from app.errors import InvalidInputError


@dataclass(frozen=True)
class Upload:
    file: IO[bytes]
    sha256: str


def read_table(upload: Upload) -> pa.Table:
    """Read JSON, JSON Lines, CSV or Parquet, told apart by content."""
    start = upload.file.read(64)
    upload.file.seek(0)
    try:
        if start.startswith(b"PAR1"):
            table = pyarrow.parquet.read_table(upload.file)
        elif start.lstrip().startswith((b"{", b"[")):
            table = _read_json(upload.file.read().decode())
        else:
            table = _read_csv(upload.file.read())
        names = table.column_names
    except (pa.ArrowException, OSError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"The table cannot be read: {error}") from None
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InvalidInputError(f"Two columns are named {repeated[0]!r}.")
    if table.num_rows == 0:
        raise InvalidInputError("The table has no rows.")
    return table


def _read_csv(data: bytes) -> pa.Table:
    names = pyarrow.csv.open_csv(pa.BufferReader(data)).schema.names
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    return pyarrow.csv.read_csv(pa.BufferReader(data), convert_options=as_text)


def _read_json(text: str) -> pa.Table:
    # Numbers stay as they were typed, so that JSON and CSV follow one set of rules.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
    document, end = decoder.raw_decode(text := text.strip())
    if end < len(text):
        rows = [decoder.decode(line) for line in text.split("\n") if line.strip()]
    else:
        rows = document.get("rows", [document]) if isinstance(document, dict) else document
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValueError("`rows` must be a list of objects")
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: _json_column(name, rows) for name in names})


def _json_column(name: str, rows: list[dict[str, Any]]) -> pa.Array:
    cells = [row.get(name) for row in rows]
    for number, cell in enumerate(cells, 1):
        if isinstance(cell, dict | list):
            raise ValueError(f"row {number}, column {name!r} is nested, and rows must be flat")
    return pa.array([json.dumps(c) if isinstance(c, bool) else c for c in cells], pa.string())
