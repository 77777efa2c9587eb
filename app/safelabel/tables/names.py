"""Which spellings count as the same name, and as the same class or category."""

import re
import unicodedata
from collections.abc import Iterable

from safelabel.errors import InvalidInputError

MAX_NAME_LENGTH = 256

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_WHOLE_NUMBER = re.compile(r"(?:\+|(-))?([0-9]+)(?:\.0+|,00?)?")


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def name_key(name: str) -> str:
    """Column names match without regard to case or spaces."""
    return (name.lower() if name.isascii() and name.isidentifier() else _fold(name)).replace(
        " ", ""
    )


def name_words(name: str) -> list[str]:
    """`customerID` and `Customer id` both give "customer" and "id"."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name)]


def category_key(text: str) -> str:
    """Classes and categories match without regard to case, and `1.0` or `+1` is `1`."""
    if text.isascii() and text.isalnum():
        return text.lower()
    folded = exact_key(text)
    whole = _WHOLE_NUMBER.fullmatch(folded)
    return (whole[1] or "") + whole[2] if whole else folded


def exact_key(text: str) -> str:
    """The same, where `250.0` and `250.00` are different codes."""
    return _fold(text).replace("−", "-")


def require_names(names: Iterable[str]) -> None:
    seen: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if len(name) > MAX_NAME_LENGTH or re.search("[\0\ud800-\udfff]", name):
            raise InvalidInputError(
                f"Column {position} is named {name!r:.60}. A name is plain text of at most "
                f"{MAX_NAME_LENGTH} characters."
            )
        if (first := seen.setdefault(name_key(name), position)) != position:
            raise InvalidInputError(
                f"Two columns are named {name!r}: columns {first} and {position}. "
                "Names match without regard to case or spaces."
            )


def quote_some(texts: Iterable[str], most: int = 5) -> str:
    quoted = [repr(text if len(text) <= 60 else f"{text[:60]}…") for text in texts]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def _fold(text: str) -> str:
    return tidy(unicodedata.normalize("NFKC", text)).casefold()
