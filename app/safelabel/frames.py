"""DataFrames of pandas or polars, to and from Parquet. Neither library is a dependency."""

import io
import json
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

from pydantic_core import to_jsonable_python

from safelabel.errors import InvalidInputError, SetupError

# Arrow is imported on use, since it brings NumPy, and the command must start without that.
if TYPE_CHECKING:
    import pyarrow as pa

Library = Literal["pandas", "polars"]
DataFrame = Any
Rows = Any
"""A DataFrame, an Arrow table, a list of dictionaries, or a file's path or bytes."""

_LIBRARIES: tuple[Library, ...] = ("pandas", "polars")


def library_of(rows: object) -> Library | None:
    homes = {kind.__module__.partition(".")[0] for kind in type(rows).__mro__}
    return next((name for name in _LIBRARIES if name in homes), None)


def opened(rows: Rows) -> IO[bytes]:
    """As a file that the service can read."""
    if isinstance(rows, str | Path):
        return Path(rows).open("rb")
    if isinstance(rows, bytes):
        return io.BytesIO(rows)
    if isinstance(rows, list):
        return io.BytesIO(json.dumps({"rows": plain(rows)}).encode())
    import pyarrow.parquet as pq

    pq.write_table(as_table(rows), file := io.BytesIO())
    file.seek(0)
    return file


def plain(value: Any) -> Any:
    """In the types of JSON, with null for NaN. NumPy's scalars and arrays have `tolist`."""
    return to_jsonable_python(value, inf_nan_mode="null", fallback=lambda array: array.tolist())


def as_table(frame: DataFrame) -> "pa.Table":
    """An index of pandas becomes a column if it has a name."""
    import pyarrow as pa

    if library_of(frame) == "polars" and hasattr(frame, "collect"):
        frame = frame.collect()
    if library_of(frame) and not hasattr(frame, "columns"):
        frame = frame.to_frame()
    if library_of(frame) == "polars":
        # Its stream has string views, which Arrow cannot write in a category.
        return frame.to_arrow()
    if library_of(frame) != "pandas":
        if not hasattr(frame, "__arrow_c_stream__"):
            raise InvalidInputError(
                f"Rows come as a DataFrame, a list of dictionaries or a file's path, not as "
                f"{type(frame).__name__}."
            )
        return pa.table(frame)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name)) for name in named), *frame.items()]
    return pa.table([as_array(cells) for _, cells in columns], [str(name) for name, _ in columns])


def as_frame(table: "pa.Table", library: Library | None, asked: Rows = None) -> DataFrame:
    """An answer for each row of `asked` takes its library and, in pandas, its index."""
    installed = (name for name in _LIBRARIES if find_spec(name))
    if not (library := library_of(asked) or library or next(installed, None)):
        raise SetupError("A DataFrame needs pandas or polars. Install one of them.")
    if library == "polars":
        return import_module("polars").from_arrow(table)
    frame = table.to_pandas()
    return frame.set_axis(asked.index) if library_of(asked) else frame


def from_parquet(data: bytes, library: Library | None, asked: Rows = None) -> DataFrame:
    import pyarrow.parquet as pq

    return as_frame(pq.ParquetFile(io.BytesIO(data)).read(), library, asked)


def from_records(
    records: list[dict[str, Any]], names: list[str], library: Library | None
) -> DataFrame:
    import pyarrow as pa

    return as_frame(pa.table({name: [each[name] for each in records] for name in names}), library)


def as_array(cells: Any) -> "pa.Array":
    import pyarrow as pa

    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Numbers among words, for example. As text they read as they would from a CSV file.
        return pa.array([None if is_missing(cell) else str(cell) for cell in cells], pa.string())


def is_missing(value: object) -> bool:
    # NaN differs from itself, and pandas' NA answers a comparison with NA.
    return value is None or str(value == value) in ("False", "<NA>")


def refuse_overwriting(target: str | Path, *inputs: object) -> None:
    """Under any of its names, links included. An input that is no path cannot be overwritten."""
    for source in inputs:
        with suppress(OSError):
            if isinstance(source, str | Path) and Path(target).samefile(source):
                raise InvalidInputError(
                    f"Saving in {target} would overwrite the input, {source}. Name another file."
                )
