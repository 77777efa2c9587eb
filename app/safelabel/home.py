"""The home folder's private files: the owner's key, and where each running `serve` listens.

Any user of the machine may take a port once it is free. So a record of an address counts only
while its `serve` holds a lock on it, which the kernel drops however the process ends.
"""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from safelabel.settings import DEFAULT_HOME

if sys.platform != "win32":
    import fcntl

KEY_FILE = "key"

_RECORDS = "serving-"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def from_environment() -> Path:
    """For a client, which has no use for the other settings, and must not fail on them."""
    home = Path(os.environ.get("SAFELABEL_HOME") or DEFAULT_HOME)
    with suppress(RuntimeError):
        home = home.expanduser()
    return home.absolute()


def make_private(*files: Path) -> None:
    """By name, since closing a database's file would drop this process's locks on it."""
    for file in files:
        # Only a file's owner may, and some file systems have no modes.
        with suppress(OSError):
            if (mode := file.stat().st_mode) & 0o077:
                file.chmod(mode & 0o700)


@contextmanager
def editing(file: Path) -> Iterator[IO[str]]:
    """A private file, made if need be, for one process at a time."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _open_own(file, "r+", os.O_CREAT) as opened:
        make_private(file)
        fcntl.flock(opened, fcntl.LOCK_EX)
        yield opened


def read_key(home: Path) -> str | None:
    with suppress(OSError), _open_own(home / KEY_FILE, "r") as file:
        return file.read().strip()
    return None


@contextmanager
def recording(home: Path, url: str) -> Iterator[None]:
    """This process must be listening at `url` for as long as this lasts."""
    for file, _, _, is_held in _records(home):
        if not is_held:
            file.unlink(missing_ok=True)
    with NamedTemporaryFile("wb", 0, dir=home, prefix=_RECORDS) as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        record.write(f"{os.getpid()} {url}\n".encode())
        yield


def addresses(home: Path) -> list[str]:
    """Those at which a `serve` of this home listens now."""
    # On a shared disk, the lock may be held on another machine, whose loopback is not ours.
    return sorted(url for _, pid, url, is_held in _records(home) if is_held and _runs_here(pid))


def _records(home: Path) -> Iterator[tuple[Path, int, str, bool]]:
    if sys.platform == "win32":
        return
    with suppress(OSError):
        for file in home.glob(f"{_RECORDS}*"):
            # One that is still empty is about to be locked.
            with suppress(OSError, ValueError), _open_own(file, "r") as record:
                pid, url = record.read().split()
                yield file, int(pid), url, _is_locked(record)


def _is_locked(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _runs_here(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


@contextmanager
def _open_own(file: Path, mode: str, more_flags: int = 0) -> Iterator[IO[str]]:
    """In a folder that others may write to, a file or a link could be theirs."""

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | more_flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)

    with open(file, mode, encoding="ascii", errors="replace", opener=opener) as opened:
        if os.fstat(opened.fileno()).st_uid != os.geteuid():
            raise PermissionError(errno.EPERM, "It belongs to another user", str(file))
        yield opened
