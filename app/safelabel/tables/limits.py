"""How large a table may be."""

from typing import NamedTuple, NoReturn, Self

import numpy as np

from safelabel.errors import TooLargeError
from safelabel.settings import MEGABYTE, TableLimits

MAX_ROW_LENGTH = 32 * MEGABYTE
"""In characters. A reader holds a whole row before it can measure its cells."""
_CELLS_PER_CHUNK = 2**19
CHARACTERS_PER_CHUNK = 16 * MEGABYTE


class Limits(TableLimits):
    """The settings, with the refusals that name them."""

    @classmethod
    def of(cls, settings: TableLimits) -> Self:
        return cls(**vars(settings))

    def check(self, limit: str, size: float, fault: str) -> None:
        if size > getattr(self, limit):
            self.refuse(limit, fault)

    def refuse(self, limit: str, fault: str) -> NoReturn:
        """`fault` is a sentence with `{}` where the limit goes."""
        before, _, after = fault.rpartition("{}")
        raise TooLargeError(f"{before}{getattr(self, limit):,}{after} (SAFELABEL_{limit.upper()}).")

    def check_unpacked(self, n_bytes: int) -> None:
        self.check("max_upload_mb", n_bytes / MEGABYTE, "The file unpacks to over {} MB")

    def check_shape(self, n_rows: int, n_columns: int) -> None:
        self.check("max_rows", n_rows, "The table has over {} rows")
        self.check("max_columns", n_columns, "The table has over {} columns")
        self.check("max_cells", n_rows * n_columns, "The table has over {} cells")


def rows_per_chunk(width: int) -> int:
    """Each column of each chunk has a fixed cost, so a wide table gets larger chunks."""
    return _CELLS_PER_CHUNK * min(1 + width // 200, 8) // max(width, 1) + 1


def refuse_long_row(row: int, advice: str = "") -> NoReturn:
    advice = advice or " If it holds a whole table, send that as JSON Lines, CSV or Parquet."
    raise TooLargeError(f"Row {row} is over {MAX_ROW_LENGTH:,} characters long.{advice}")


class JsonLimits(NamedTuple):
    """How much a JSON text may become, told without parsing it: few bytes make a large object."""

    values: int
    containers: int
    """Lists and objects."""
    fields: int

    def check(self, text: bytes) -> None:
        # Only a text that seems too large is worth telling from the punctuation in its strings.
        if self._fault(text) and (fault := self._fault(_outside_strings(text))):
            raise TooLargeError(f"The body has over {fault}, the limit for such a request.")

    def _fault(self, text: bytes) -> str | None:
        for what, marks, limit in (
            ("values", b",", self.values),
            ("lists and objects", b"[{", self.containers),
            ("fields", b":", self.fields),
        ):
            if len(text) > limit and sum(map(text.count, marks)) > limit:
                return f"{limit:,} {what}"
        return None


def _outside_strings(text: bytes) -> bytes:
    codes = np.frombuffer(text.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    is_inside = codes == ord('"')
    np.logical_xor.accumulate(is_inside, out=is_inside)
    return bytes(codes[np.logical_not(is_inside, out=is_inside)])
