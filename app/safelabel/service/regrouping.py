"""Putting more rows in order than memory should hold."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

GROUP_ROWS = 250_000
"""A group of this many narrow rows is worked on in about a hundred megabytes."""

_HELD_BYTES = 2**25
"""Fewer never reach the disk."""


def regrouped(
    pieces: Iterable[pa.Table], group_of: Callable[[pa.Table], NDArray[np.integer[Any]]]
) -> Iterator[pa.Table]:
    """The rows of all pieces, a group at a time from the lowest. Each keeps its rows' order."""
    stretches: dict[int, list[tuple[int, int]]] = defaultdict(list)
    with SpooledTemporaryFile(_HELD_BYTES) as file:
        for piece in filter(len, pieces):
            groups, schema = group_of(piece), piece.schema
            (rows,) = piece.take(np.argsort(groups, kind="stable")).combine_chunks().to_batches()
            numbers, sizes = np.unique(groups, return_counts=True)
            for number, size, stop in zip(numbers, sizes, sizes.cumsum(), strict=True):
                stretches[number].append(
                    (file.tell(), file.write(rows[stop - size : stop].serialize()))
                )

        def read(start: int, size: int) -> pa.RecordBatch:
            file.seek(start)
            return pa.ipc.read_record_batch(file.read(size), schema)

        for number in sorted(stretches):
            yield pa.Table.from_batches([read(*each) for each in stretches[number]])
