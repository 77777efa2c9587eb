"""A reader for each format of file. Each fills a `Source`, and refuses a damaged file."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from safelabel.errors import InvalidInputError, SafelabelError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def damage_refused(sentence: str, *signs: type[Exception]) -> Iterator[None]:
    """A library's error becomes a refusal, unless it is our temporary files that have no room."""
    try:
        yield
    except SafelabelError:
        raise
    except signs as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise
        raise InvalidInputError(f"{sentence}: {error!s:.200}") from None
