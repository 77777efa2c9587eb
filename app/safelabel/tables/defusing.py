"""The apostrophe that keeps a spreadsheet from running text as a formula, and its removal.

Only a CSV file of our own may lose apostrophes. It is known by its header, in which every other
name is in quotes: that means nothing to a parser, and no other program writes it.
"""

import csv
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA_START = r"'*[=+\-@\t\r＝＋－＠]"
_DEFUSED = re.compile(f"'{_FORMULA_START}")
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NEEDS_NO_QUOTES = re.compile(r'[^\s",;|][^"\r\n,;|\t]*')


def defused(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that looks defused already gets one more apostrophe. A plain -1 gets none."""
    starts = pc.match_substring_regex(cells, f"^{_FORMULA_START}")
    runs = pc.and_not(starts, pc.match_substring_regex(cells, _PLAIN_NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)


def restored(row: list[str]) -> list[str]:
    if "'" not in "".join(row):
        return row
    return [cell[1:] if _DEFUSED.match(cell) else cell for cell in row]


def own_header(names: Sequence[str]) -> str:
    safe = defused(pa.chunked_array([names], pa.string())).to_pylist()
    return ",".join(
        name if position % 2 and _NEEDS_NO_QUOTES.fullmatch(name) else _quoted(name)
        for position, name in enumerate(safe)
    )


def is_own_header(line: str) -> bool:
    if not line.startswith('"'):
        return False
    line = line.rstrip("\r\n")
    names = next(csv.reader([line]))
    return (
        line != ",".join(map(_quoted, names))
        and any(map(_NEEDS_NO_QUOTES.fullmatch, names[::2]))
        and line == own_header(restored(names))
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
