"""CSV and its relatives, read with the standard library's `csv`."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, TextIO

from safelabel.errors import InvalidInputError, TooLargeError
from safelabel.settings import MEGABYTE
from safelabel.tables import export
from safelabel.tables.cells.numbers import PLAIN_NUMBER
from safelabel.tables.formats import grid
from safelabel.tables.limits import MAX_ROW_LENGTH, Limits, refuse_long_row
from safelabel.tables.names import name_key
from safelabel.tables.options import ReadOptions
from safelabel.tables.source import Expected, Source

_SEPARATORS = ("\t", ";", "|", ",")
"""The first wins a tie, since it is the least likely to be part of a cell."""
_SPARE_LINES = 10_000
_SHORT_ROW = 2**16
"""In characters. So few cells cost little, and are counted once they have been read."""
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n\0])"?[,;\t]*\s*', re.IGNORECASE)


_LIBSVM = re.compile(
    rf"(?:{PLAIN_NUMBER}(?:,{PLAIN_NUMBER})*)?"
    rf"(?:\s+(?:\d+|qid):{PLAIN_NUMBER})++\s*(?:#|$)"
)
_LONGEST_LINE = 5_000
_FEWEST_LINES = 3


class _BrokenQuoteError(InvalidInputError):
    pass


class _EndlessCellError(TooLargeError):
    pass


def read(text: TextIO, options: ReadOptions, source: Source) -> None:
    # The limit is the whole process's, so it only stops a giant. `Source` measures the others.
    csv.field_size_limit(source.limits.max_cell_length + MEGABYTE)
    head = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text.read(MEGABYTE), maxsplit=200)[:200]
    hint = _EXCEL_HINT.fullmatch(head[0][:1_000])
    source.is_own_export = export.is_own_header(head[0])
    stated = options.separator or (hint[1] if hint else "," if source.is_own_export else None)
    if not stated:
        _refuse_other_formats(head)
    separator = stated or _guess_separator(head, source.expected)
    if not stated and _is_space_separated(head, separator, source.expected):
        separator = " "
        source.warnings.append(
            "The columns were taken to be separated by spaces. The option `separator` names "
            "another character."
        )
    source.separator = separator
    quoted = _is_quoted(text, source) if options.quoted is None else options.quoted
    rows = _rows(text, separator, source.limits, quoted=quoted)
    if source.is_own_export:
        rows = map(export.unescape_formulas, rows)
        source.stated_types |= dict.fromkeys(map(name_key, _quoted_columns(head)), "category")
    if hint:
        source.warnings.append(f"The line {head[0].strip()!r} above the header was skipped.")
        rows = ([] if number == 0 else row for number, row in enumerate(rows))
    grid.read(rows, options.header_row, source, is_text=True)


def _refuse_other_formats(head: Sequence[str]) -> None:
    """Text that is no CSV file would otherwise be read as one column of nonsense."""
    lines = _content_lines(head, comments="%#")
    if not lines:
        return
    if re.match(r"\s*@relation\s", lines[0], re.IGNORECASE):
        raise InvalidInputError(
            "The file is in Weka's ARFF format. Save it as CSV: in Weka, or in Python with "
            "pandas.DataFrame(scipy.io.arff.loadarff(path)[0]).to_csv()."
        )
    if all(re.match(r"(?:[^\t,;]*[ \t])?__label__\S+ |[^\t,;]* __label__", each) for each in lines):
        raise InvalidInputError(
            "The file is in fastText's format. Save it as CSV with the columns `label`, which has "
            "what follows __label__, and `text`."
        )
    if lines[0].startswith("__label__"):
        return
    sparse = [each for each in lines if not re.fullmatch(rf"{PLAIN_NUMBER}\s*", each)]
    if sparse and all(_LIBSVM.match(_whole_words(each)) for each in sparse):
        raise InvalidInputError(
            "The file is in libsvm's format. Read it with sklearn.datasets.load_svmlight_file, "
            "and save it as CSV or Parquet."
        )


def _guess_separator(head: list[str], expected: Expected) -> str:
    """The one that finds most known names, and then splits most rows alike."""
    known = expected.keys

    def merit(separator: str) -> tuple[int, int]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
            rows.extend(islice(filter(None, reader), grid.HEAD_ROWS))
        found = (len(known.intersection(map(name_key, row[:1_000]))) for row in rows)
        width, alike = (Counter(map(len, rows)).most_common(1) or [(0, 0)])[0]
        return max(found, default=0), alike if width > 1 else 0

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    splits_rows = merits[best][1] > 0
    # A table of one column has no separator, though its cells may have commas.
    if not any(separator in head[0] for separator in _SEPARATORS):
        unused = [s for s in _SEPARATORS[::-1] if not any(s in line for line in head)]
        numbers_only = all(re.fullmatch(r"[-+]?\d*(,\d+)?\s*", line) for line in head[1:])
        if unused and (numbers_only or not splits_rows or name_key(head[0]) in known):
            return unused[0]
    return best if splits_rows or merits[best] > merits[","] else ","


def _is_space_separated(head: Sequence[str], separator: str, expected: Expected) -> bool:
    """Whether spaces part the columns. If they only line them up, the file is refused."""
    lines = _content_lines(head, comments="#")
    if len(lines) < 2 or lines[0].strip() in expected:
        return False
    if 2 * sum(separator in line for line in lines) > len(lines) or separator in lines[0]:
        return False
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    has_gaps = [bool(re.search(r"\S {2,}\S", line)) for line in lines]
    is_lined_up = len(lines) >= _FEWEST_LINES and sum(has_gaps) > 0.8 * len(lines)
    widths = {len(row) for row in rows}
    if len(widths) == 1 and (width := widths.pop()) > 1:
        numbers = sum(
            all(re.fullmatch(PLAIN_NUMBER, cell) for cell in column[1:])
            for column in zip(*rows, strict=True)
        )
        is_named = any(name.strip('"') in expected for name in rows[0])
        return is_lined_up or is_named or numbers > (width == 2)
    if is_lined_up:
        raise InvalidInputError(
            "The file has fixed-width columns, lined up with spaces. Read it with pandas.read_fwf "
            "and save it as CSV. If it is one column of text, send it with `separator=tab`."
        )
    return False


def _content_lines(head: Sequence[str], comments: str) -> list[str]:
    """The last line of a long head may be cut short."""
    whole = head[:-1] if len(head) > _FEWEST_LINES else head
    return [line for line in whole if line.strip() and line.lstrip()[0] not in comments][:50]


def _whole_words(line: str) -> str:
    return line if len(line) < _LONGEST_LINE else line[:_LONGEST_LINE].rpartition(" ")[0]


def _is_quoted(text: TextIO, source: Source) -> bool:
    """Many tools write tab-separated text without quoting, and its quotes are then just text."""
    has_quotes = _may_have_quotes(text, source.limits)
    if source.separator != "\t" or not has_quotes:
        return has_quotes
    try:
        runaway = _first_runaway_quote(text, source.limits)
    except (_BrokenQuoteError, _EndlessCellError):
        return False
    if not runaway:
        return True
    widths = {len(row) for row in _rows(text, "\t", source.limits, quoted=False) if len(row) > 1}
    source.warnings.append(
        f"A quote in row {runaway} runs on over lines that look like rows. "
        + (
            "They were read as rows, and quotes as text. The option `quoted=true` joins them."
            if len(widths) == 1
            else "They were read as one cell. The option `quoted=false` reads quotes as text."
        )
    )
    return len(widths) > 1


def _may_have_quotes(text: TextIO, limits: Limits) -> bool:
    """Until the first, lines are rows, and too many are soon seen. A giant line ends the search."""
    text.seek(0)
    n_lines = 0
    while piece := text.read(MEGABYTE):
        if '"' in piece or (len(piece) == MEGABYTE and "\n" not in piece):
            return True
        _check_lines(n_lines := n_lines + piece.count("\n"), limits)
    return False


def _first_runaway_quote(text: TextIO, limits: Limits) -> int | None:
    """One with a quoted cell of several lines, which has as many tabs as they would as rows."""
    first = None
    for number, row in enumerate(_rows(text, "\t", limits, quoted=True), 1):
        if not first and len(row) > 1 and "\n" in (line := "\t".join(row)):
            lines = filter(str.strip, line.split("\n"))
            tabs = [part.count("\t") for part in lines]
            if len(tabs) > 1 and set(tabs) == {len(row) - 1}:
                first = number
    return first


def _quoted_columns(head: list[str]) -> set[str]:
    """Our own export quotes all text, and no number."""
    names, quoted, column = export.unescape_formulas(next(csv.reader(head))), set(), 0
    for cell in re.finditer(r'(?:(?:"[^"]*")++|[^",\n]*+)(,|\r?\n|$)', "".join(head[1:])):
        if cell[0].startswith('"') and column < len(names):
            quoted.add(names[column])
        column = column + 1 if cell[1] == "," else 0
    return quoted


def _rows(text: TextIO, separator: str, limits: Limits, *, quoted: bool) -> Iterator[list[str]]:
    number, length, counted = 1, 0, 0
    row_lines: list[str] = []

    def doubt() -> str:
        is_odd = quoted and sum(line.count('"') for line in row_lines) % 2
        return " It has a quote that never closes. See the option `quoted`." if is_odd else ""

    def lines() -> Iterable[str]:
        nonlocal length, counted
        while line := text.readline(MAX_ROW_LENGTH + 1):
            row_lines.append(line)
            if (length := length + len(line)) > MAX_ROW_LENGTH:
                refuse_long_row(number, doubt())
            # `csv` would make every cell first. Counting only as a row grows keeps it linear.
            if length > _SHORT_ROW and length > 1.25 * counted:
                row_lines[:], counted = ["".join(row_lines)], length
                _check_width(row_lines[0], separator, limits, quoted=quoted)
            # A table copied from a chat or a README comes inside a code fence.
            is_fence = line[:3] == "```" and length == len(line) and separator not in line
            yield "\n" if is_fence else line

    text.seek(0)
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    try:
        # Unless it is strict, a quote that is never closed swallows the rows after it.
        for row in csv.reader(
            lines(), delimiter=separator, quoting=quoting, strict=True, skipinitialspace=True
        ):
            yield row
            number, length, counted = number + 1, 0, 0
            row_lines.clear()
            _check_lines(number, limits)
    except csv.Error as error:
        if "field limit" in str(error):
            raise _EndlessCellError(
                f"Row {number}: a cell has over {limits.max_cell_length:,} characters "
                f"(SAFELABEL_MAX_CELL_LENGTH).{doubt()}"
            ) from None
        raise _BrokenQuoteError(
            f"Row {number}: a cell opens with a quote that does not close at its end. Inside a "
            f'quoted cell, write a quote as "". The separator was taken to be {separator!r} '
            "(option `separator`). With the option `quoted=false`, quotes are just text."
        ) from None


def _check_lines(n_lines: int, limits: Limits) -> None:
    """Empty lines are not rows, but they too must end somewhere."""
    if n_lines > limits.max_rows + _SPARE_LINES:
        limits.check_shape(n_lines, 0)


def _check_width(row: str, separator: str, limits: Limits, *, quoted: bool) -> None:
    """`row` may end within a cell."""
    if row.count(separator) < limits.max_columns:
        return
    in_quotes, mark = r'(?:"(?:[^"]++|"")*+"?)?' * quoted, re.escape(separator)
    cells = re.finditer(rf" *+{in_quotes}[^{mark}]*+(?:({mark})|\Z)", row)
    n_separators = sum(cell[1] is not None for cell in islice(cells, limits.max_columns))
    limits.check_shape(0, n_separators + 1)
