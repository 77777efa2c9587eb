"""The decimal mark and the order of dates: as stated, as the file shows, or as earlier files had.

Where none of these settles it the answer is None, and a cell that could be either is refused.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables.cells import dates, numbers, quantities
from safelabel.tables.options import DateOrder, DecimalMark
from safelabel.tables.schema import Notation
from safelabel.tables.source import Source

T = TypeVar("T")

_USUAL_MARK: dict[str, DecimalMark] = {",": ".", ";": ","}
"""By separator."""


def decimal_marks(
    source: Source, names: Sequence[str], notation: Notation, warnings: list[str]
) -> tuple[dict[str, DecimalMark | None], set[DecimalMark]]:
    """Each column's mark, and those worth remembering."""
    in_doubt: set[str] = set()
    for text in _written(source, names, notation.units):
        if shown := numbers.marks_shown(text):
            if len(shown) == 1:
                return dict.fromkeys(names, min(shown)), shown
            return {name: _own_mark(source, name, notation) for name in names}, shown
        in_doubt |= numbers.marks_in_doubt(text)
    if not in_doubt:
        return dict.fromkeys(names, "."), set()
    mark = _likely_mark(in_doubt, source.separator, notation, warnings)
    return dict.fromkeys(names, mark), {mark} if mark else set()


def date_orders(
    source: Source, names: Sequence[str], notation: Notation
) -> dict[str, DateOrder | None]:
    shown = {name: _first_shown(source, name, dates.orders_shown) for name in names}
    in_file = set().union(*shown.values())
    in_dataset = set().union(*notation.date_orders.values())
    return {
        name: _only(shown[name] or in_file or set(notation.date_orders.get(name, in_dataset)))
        # In a column that shows both orders, the first cell against this one is refused.
        or min(shown[name], default=None)
        for name in names
    }


def _likely_mark(
    in_doubt: set[str], separator: str, notation: Notation, warnings: list[str]
) -> DecimalMark | None:
    """For a file whose only marks are in cells like 1,234 or 1.234."""
    if alike := notation.decimal_marks.get(separator):
        return _only(set(alike))
    usual = _USUAL_MARK.get(separator)
    if earlier := set().union(*notation.decimal_marks.values()):
        return _only(earlier | {usual} if usual else earlier)
    if in_doubt == {"."}:
        return None if usual == "," else "."
    if usual and in_doubt == {","}:
        warnings.append(
            f"A number like 1,234 was read as {'1234' if usual == '.' else '1.234'}. "
            "The option `decimal` gives the decimal mark."
        )
        return usual
    return None


def _own_mark(source: Source, name: str, notation: Notation) -> DecimalMark | None:
    """For a file whose columns disagree. Where one column has both, the other is refused."""
    shown = _first_shown(source, name, numbers.marks_shown, notation.units)
    if len(shown) > 1:
        return _USUAL_MARK.get(source.separator, ".")
    return _only(shown)


def _first_shown(
    source: Source,
    name: str,
    shown_by: Callable[[pa.Array], set[T]],
    with_units: Container[str] = (),
) -> set[T]:
    return next(filter(None, map(shown_by, _written(source, [name], with_units))), set())


def _written(
    source: Source, names: Sequence[str], with_units: Container[str]
) -> Iterator[pa.Array]:
    """A chunk at a time, the columns' cells that the file gave as text."""
    for chunk in source if names else ():
        columns = (
            quantities.amounts_of(text) if name in with_units else text
            for name, text in ((name, chunk.cells(name).written) for name in names)
        )
        if written := [text for text in columns if text.null_count < len(text)]:
            yield pc.ascii_trim_whitespace(pa.concat_arrays(written))


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None
