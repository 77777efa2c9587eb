"""Telling that a disk is full, and keeping SQLite enough room to work on when it is.

SQLite needs free space even to delete a row, since every change goes to its log first. So new rows
may not take the last of the disk, and a file holds that room against other programs.
"""

import errno
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from psycopg.errors import DiskFull

from safelabel.settings import MEGABYTE

LEAST_ROOM = MEGABYTE
"""A disk with less is reported as full."""

_RESERVE = 32 * MEGABYTE
# A quota or a limit on the size of files reaches us from SQLite as a failed write, and no more.
_SQLITE_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)


def is_database_full(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    return isinstance(cause, DiskFull) or getattr(cause, "sqlite_errorcode", None) in _SQLITE_FULL


def is_folder_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Reserve:
    def __init__(self, database: Path) -> None:
        self._database, self._file = database, database.with_name("reserve")
        self._size = min(_RESERVE, shutil.disk_usage(database.parent).total // 4)

    def set_aside(self) -> None:
        if self._free() > 3 * self._size:
            with suppress(OSError), self._file.open("xb") as file:
                file.write(bytes(self._size))

    def release_if_needed(self) -> None:
        if self._free() < self._size:
            self._file.unlink(missing_ok=True)

    def largest_database(self) -> int:
        """The size in bytes past which the database would eat into the reserve."""
        # A new page is on the disk twice for a while: in the log, and in the file.
        return self._database.stat().st_size + max(0, self._free() - self._size) // 2

    def _free(self) -> int:
        return shutil.disk_usage(self._database.parent).free
