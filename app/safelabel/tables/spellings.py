"""One value in several spellings: truth values, codes that lose their zeros, and mistyped names."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict

from safelabel.tables.names import category_key, quote_some

_SURE_TRUTHS = (("false", "true"), ("falsch", "wahr"), ("faux", "vrai"), ("falso", "verdadero"))
_TRUTHS = (*_SURE_TRUTHS, ("no", "yes"), ("0", "1"), ("n", "y"), ("f", "t"), ("nein", "ja"))
"""False, and then true. On its own, an F or a 1 may be anything."""
_MEANINGS = {word: meaning for pair in _TRUTHS for meaning, word in enumerate(pair)}
_LONGEST_CODE = 20

_LEAST_SHARE, _BY_CHANCE = 0.2, 0.001
"""Of the cells that are new, and of the earlier ones whose values have all gone."""

_FEWEST_TO_BE_COMMON = 5
_ANY = "\0"


class Spelling(BaseModel):
    """How a column first wrote values that other tools write another way."""

    model_config = ConfigDict(frozen=True)

    truths: tuple[str, str] | None = None
    digits: int = 0
    """Of its shortest code."""
    is_padded: bool = False
    """Whether zeros make all its codes that long."""

    @classmethod
    def of(cls, values: Iterable[str]) -> Self | None:
        """From the distinct values of a column."""
        keys = set(map(category_key, values))
        pairs = [pair for pair in _TRUTHS if keys.issuperset(pair)]
        pairs += [pair for pair in _SURE_TRUTHS if not keys.isdisjoint(pair)]
        if pairs and keys <= set().union(*pairs):
            return cls(truths=pairs[0])
        codes = list(filter(_is_code, keys))
        lengths = set(map(len, codes))
        is_padded = any(len(code) > 1 and code[0] == "0" for code in codes)
        # Among 1, 01 and 001, the zeros are what tells codes apart.
        if 2 * len(codes) <= len(keys) or (is_padded and len(lengths) > 1):
            return None
        return cls(digits=min(lengths), is_padded=is_padded)

    def changes(self, values: Collection[str]) -> dict[str, str]:
        """Those of some distinct values that are certainly the column's own, with its spelling."""
        keys = {value: category_key(value) for value in values}
        if self.truths:
            # Beside a 2, a 1 may as well be no as yes.
            if any(_is_code(key) and key not in _MEANINGS for key in keys.values()):
                keys = {value: key for value, key in keys.items() if not _is_code(key)}
            own = {v: self.truths[_MEANINGS[key]] for v, key in keys.items() if key in _MEANINGS}
        else:
            own = {value: self._code(key) for value, key in keys.items() if _is_code(key)}
        return {value: spelt for value, spelt in own.items() if spelt != keys[value]}

    def _code(self, code: str) -> str:
        bare = code.lstrip("0") or "0"
        if self.is_padded:
            return bare.zfill(self.digits) if bare == code else code
        return bare if len(bare) >= self.digits else code


def _is_code(key: str) -> bool:
    return key.isascii() and key.isdecimal() and len(key) <= _LONGEST_CODE


def described(changes: Mapping[str, str]) -> str:
    some = list(changes.items())[:3]
    return ", ".join(f"{quote_some([given])} as {quote_some([own])}" for given, own in some)


def replaced_values(
    earlier: Mapping[str, int], now: Mapping[str, int]
) -> tuple[list[str], list[str]] | None:
    """Values that have gone and others that have come, by more than chance. Both are counts."""
    keys_then, keys_now = (set(map(category_key, counts)) for counts in (earlier, now))
    gone = [value for value in earlier if category_key(value) not in keys_now]
    come = [value for value in now if category_key(value) not in keys_then]
    if not (gone and come) or min(len(keys_then), len(keys_now)) < 2:
        return None
    n_then, n_now = sum(earlier.values()), sum(now.values())
    share_gone = sum(earlier[value] for value in gone) / n_then
    share_come = sum(now[value] for value in come) / n_now
    # As often as values were seen only once, new ones are to be expected.
    expected = sum(count == 1 for count in earlier.values()) / n_then
    common = sum(earlier[value] for value in gone if earlier[value] / n_then * n_now > 3) / n_then
    if min(share_gone, share_come) < _LEAST_SHARE + 2 * expected:
        return None
    if share_gone < 1 and (1 - common) ** n_now > _BY_CHANCE:
        return None
    return sorted(gone, key=lambda v: -earlier[v]), sorted(come, key=lambda v: -now[v])


def slips(counts: Mapping[str, int]) -> dict[str, str]:
    """Each class that is used once and is one slip of the finger from a common one, with that."""
    singles = [name for name, count in counts.items() if count == 1]
    common = [name for name, count in counts.items() if count >= _FEWEST_TO_BE_COMMON and singles]
    meant = {
        pattern: name
        for name in sorted(common, key=counts.__getitem__)
        for pattern in _mistypings(category_key(name))
    }
    found = {}
    for name in singles if meant else ():
        key = category_key(name)
        wild = (key[:at] + _ANY + key[at + 1 :] for at in range(len(key)) if key[at].isalpha())
        if near := [meant[pattern] for pattern in (key, *wild) if pattern in meant]:
            found[name] = max(near, key=counts.__getitem__)
    return found


def _mistypings(name: str) -> Iterator[str]:
    """Within its words. `grade_a` and `type 2` are meant to differ from their neighbours."""
    for word in re.finditer(r"[^\W\d_\u2e80-\ud7ff]{3,}", name):
        yield name[: word.end()] + _ANY + name[word.end() :]
        for at in range(*word.span()):
            before, letter, after = name[:at], name[at], name[at + 1 :]
            yield before + _ANY + letter + after
            yield before + after[:1] + letter + after[1:]
            # Any two codes of three letters are nearly alike.
            if len(word[0]) > 3:
                yield from (before + after, before + _ANY + after)
