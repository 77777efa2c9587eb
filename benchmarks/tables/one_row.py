"""The time to parse and encode one JSON row of numbers, by the shortcut and the general way."""

import io
import json
import timeit

import numpy as np
import pyarrow as pa

from safelabel.features.pipeline import Pipeline
from safelabel.model import plain_rows
from safelabel.tables.limits import Limits
from safelabel.tables.options import ReadOptions
from safelabel.tables.reader import read_table
from safelabel.tables.schema import Column, Notation
from safelabel.tables.values import ValueReader


def measure(width: int) -> None:
    values = np.random.default_rng(0).standard_t(5, size=(width, 1_000))
    table = pa.table({f"x{position}": column for position, column in enumerate(values)})
    columns = [Column(name=name, type="number") for name in table.column_names]
    encoder, limits, options = Pipeline.fit(table, columns, Notation()), Limits(), ReadOptions()
    body = json.dumps({"rows": table[:1].to_pylist()}).encode()

    def quickly() -> object:
        return plain_rows.encode(encoder, plain_rows.parse(body, limits) or [], "id", limits)

    def generally() -> object:
        source = read_table(io.BytesIO(body), options, limits)
        reader = ValueReader(source, columns, encoder.notation, options)
        return [encoder.encode(reader.read(chunk)) for chunk in source]

    assert quickly() is not None
    quick, general = (
        1_000 * np.median(timeit.repeat(way, number=1, repeat=300)) for way in (quickly, generally)
    )
    print(f"| {width} | {quick:.3f} ms | {general:.1f} ms |")


if __name__ == "__main__":
    print("| Columns | Shortcut | General |\n|---|---|---|")
    for width in (30, 250):
        measure(width)
