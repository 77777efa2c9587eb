"""Bytes as text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TextIO

import chardet

from safelabel.errors import InvalidInputError

_PROMISED = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK, _BEYOND = 4_096, 16


@contextmanager
def decoded(file: IO[bytes], encoding: str | None, warnings: list[str]) -> Iterator[TextIO]:
    found = encoding or chardet.detect(_sample(file), include_encodings=_PROMISED)["encoding"]
    codec = codecs.lookup(found or "utf-8").name
    if codec == "cp1252" and not encoding:
        warnings.append(
            "The file is not UTF-8, and was read as Windows-1252. "
            "The option `encoding` names another."
        )
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8-sig" if codec == "utf-8" else codec, newline="")
    try:
        yield text
    except UnicodeError:
        raise InvalidInputError(
            f"The file is not text in {encoding or codec}. If it is a table, name its encoding "
            "with the option `encoding`."
        ) from None
    finally:
        text.detach()


def _sample(file: IO[bytes]) -> bytes:
    """The run-up to the first character beyond ASCII, which may come late in a large file.

    It stops there, so that a file that goes on in another encoding is refused and not garbled.
    """
    block = file.read(_BLOCK)
    while block.isascii() and (following := file.read(_BLOCK)):
        block = block[-_BLOCK:] + following
    n_ascii = len(re.split(rb"[\x80-\xff]", block, maxsplit=1)[0])
    return (block + file.read(_BEYOND))[: n_ascii + _BEYOND]
