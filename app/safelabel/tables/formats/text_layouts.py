"""Text that is no CSV file, and would otherwise be read as one column of nonsense."""

import re
from collections.abc import Sequence

from safelabel.errors import InvalidInputError
from safelabel.tables.source import Expected

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LIBSVM = re.compile(rf"(?:{_NUMBER}(?:,{_NUMBER})*)?(?:\s+(?:\d+|qid):{_NUMBER})++\s*(?:#|$)")
_LONGEST_LINE = 5_000
_FEWEST_LINES = 3


def refuse_foreign(head: Sequence[str]) -> None:
    lines = _lines(head, comments="%#")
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
    sparse = [each for each in lines if not re.fullmatch(rf"{_NUMBER}\s*", each)]
    if sparse and all(_LIBSVM.match(_whole_words(each)) for each in sparse):
        raise InvalidInputError(
            "The file is in libsvm's format. Read it with sklearn.datasets.load_svmlight_file, "
            "and save it as CSV or Parquet."
        )


def is_spaced(head: Sequence[str], separator: str, expected: Expected) -> bool:
    """Whether spaces part the columns. If they only line them up, the file is refused."""
    lines = _lines(head, comments="#")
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
            all(re.fullmatch(_NUMBER, cell) for cell in column[1:])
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


def _lines(head: Sequence[str], comments: str) -> list[str]:
    """The last line of a long head may be cut short."""
    whole = head[:-1] if len(head) > _FEWEST_LINES else head
    return [line for line in whole if line.strip() and line.lstrip()[0] not in comments][:50]


def _whole_words(line: str) -> str:
    return line if len(line) < _LONGEST_LINE else line[:_LONGEST_LINE].rpartition(" ")[0]
