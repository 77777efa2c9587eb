"""Taking a file out of gzip or zip, and telling what kind it is.

A small file can unpack to any size. So one that expands greatly is judged before it is written out:
by the size that it states, then by its start, and last by unpacking it only to count.
"""

import gzip
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import SEEK_END
from itertools import chain, pairwise
from tempfile import TemporaryFile
from typing import IO, Literal, NoReturn, cast

from safelabel.errors import InvalidInputError
from safelabel.settings import MEGABYTE
from safelabel.tables.formats import damage_refused
from safelabel.tables.limits import Limits

Kind = Literal["text", "parquet", "workbook", "several"]
CheckStart = Callable[[IO[bytes]], None]
"""Is given a text that expands greatly, before that is unpacked, and may refuse it."""

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_FEW_BYTES, _ORDINARY_RATIO = 16 * MEGABYTE, 20
_START_BYTES = 256 * MEGABYTE
_MOST_RATIO = 1_032
"""That Deflate can reach."""
_MOST_MEMBERS = 200
_CANNOT_UNPACK = "The file cannot be unpacked"
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"ARROW1": "in Arrow's format",
    b"\x93NUMPY": "a NumPy array",
    b"SQLite format 3": "an SQLite database",
    b"Obj\x01": "in Avro's format",
    b"$FL2": "an SPSS file",
    b"<stata_dta>": "a Stata file",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    _GZIP: "compressed twice",
}
# zipfile raises RuntimeError for a password, and a subclass of it for an unknown method.
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


@contextmanager
def unpacked(
    file: IO[bytes], limits: Limits, check_start: CheckStart
) -> Iterator[tuple[IO[bytes], Kind]]:
    start = _first_bytes(file)
    if not start.startswith((_GZIP, _ZIP)):
        yield file, _kind(file)
        return
    with TemporaryFile() as copy:
        plain: IO[bytes] = copy
        with damage_refused(_CANNOT_UNPACK, *_DAMAGE):
            if start.startswith(_GZIP):
                _gunzip(file, plain, limits, check_start)
                kind = _kind(plain)
            else:
                plain, kind = _unzip(file, plain, limits, check_start)
        yield plain, kind


def members(
    file: IO[bytes], limits: Limits, check_start: CheckStart
) -> Iterator[tuple[str, IO[bytes]]]:
    """The files of an archive of several, each until the next is asked for."""
    with damage_refused(_CANNOT_UNPACK, *_DAMAGE):
        archive = open_archive(file, limits)
    for name in _file_names(archive):
        with TemporaryFile() as copy:
            with damage_refused(_CANNOT_UNPACK, *_DAMAGE):
                _extract(archive, name, copy, check_start)
            yield name, copy


def refuse_several(file: IO[bytes]) -> NoReturn:
    n_files = len(_file_names(zipfile.ZipFile(file)))
    raise InvalidInputError(f"The zip archive holds {n_files} files. Send one table at a time.")


def open_archive(file: IO[bytes], limits: Limits) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    # zipfile stops at the size that a member declares, if it can unpack it a piece at a time.
    limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
    if {m.compress_type for m in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise InvalidInputError("The zip archive must use the usual compression, Deflate.")
    return archive


class _EndOfStartError(Exception):
    pass


class _Gzip(gzip.GzipFile):
    def read1(self, size: int = -1) -> bytes:
        """As the check of its start reads it. Further on, measuring the size alone is quicker."""
        if self.tell() > _START_BYTES:
            raise _EndOfStartError
        return super().read1(size)


def _gunzip(file: IO[bytes], plain: IO[bytes], limits: Limits, check_start: CheckStart) -> None:
    size = file.seek(0, SEEK_END)
    file.seek(0)
    packed = cast(IO[bytes], _Gzip(fileobj=file, mode="rb"))
    while plain.tell() <= _ordinary_size(size):
        if not plain.write(packed.read(MEGABYTE)):
            return
        limits.check_unpacked(plain.tell())
    # Only in text can no other gzip header stand inside a member, as a Parquet page's might.
    is_text = _kind(packed) == "text"
    limits.check_unpacked(_stated_size(file, _member_starts(file) if is_text else [0]))
    _check_start_of(packed, check_start)
    # It is measured before the rest is written, so that a bomb never fills the disk.
    while packed.read(MEGABYTE):
        limits.check_unpacked(packed.tell())
    packed.seek(plain.tell())
    shutil.copyfileobj(packed, plain)


def _stated_size(file: IO[bytes], member_starts: Iterable[int]) -> int:
    """Each gzip member ends with its size, modulo 4 GB. That proves a file large, never small."""
    position, total = file.tell(), 0
    for start, end in pairwise(chain(member_starts, [file.seek(0, SEEK_END)])):
        file.seek(end - 4)
        stated = int.from_bytes(file.read(4), "little")
        # In a file that was cut short, those four bytes are noise.
        if stated <= _MOST_RATIO * (end - start):
            total += stated
    file.seek(position)
    return total


def _member_starts(file: IO[bytes]) -> Iterator[int]:
    """Found without unpacking, as headers that equal the first in all but their time.

    Those six bytes come by chance once in 280 TB. A member that is missed only lowers the size.
    """
    first = _first_bytes(file)
    header = re.compile(re.escape(first[:4]) + b"...." + re.escape(first[8:10]), re.DOTALL)
    for offset in range(0, file.seek(0, SEEK_END), MEGABYTE):
        file.seek(offset)
        yield from (offset + found.start() for found in header.finditer(file.read(MEGABYTE)))


def _unzip(
    file: IO[bytes], copy: IO[bytes], limits: Limits, check_start: CheckStart
) -> tuple[IO[bytes], Kind]:
    """The archive's one file, or else the archive itself."""
    archive = open_archive(file, limits)
    if "[Content_Types].xml" in archive.namelist():
        return file, "workbook"
    if "content.xml" in archive.namelist():
        raise InvalidInputError("The file is an OpenDocument file. Save it as xlsx or CSV.")
    if len(names := _file_names(archive)) == 1:
        _extract(archive, names[0], copy, check_start)
        return copy, _kind(copy)
    are_text = all(name.endswith((".jsonl", ".json", ".csv")) for name in names)
    if not (are_text and 1 < len(names) <= _MOST_MEMBERS):
        refuse_several(file)
    return file, "several"


def _extract(archive: zipfile.ZipFile, name: str, copy: IO[bytes], check_start: CheckStart) -> None:
    about = archive.getinfo(name)
    with archive.open(name) as member:
        if about.file_size > _ordinary_size(about.compress_size):
            _check_start_of(member, check_start)
            member.seek(0)
        shutil.copyfileobj(member, copy)
    copy.seek(0)


def _file_names(archive: zipfile.ZipFile) -> list[str]:
    return [
        name
        for name in archive.namelist()
        if not name.endswith(("/", ".DS_Store")) and not name.startswith("__MACOSX/")
    ]


def _ordinary_size(packed_size: int) -> int:
    """The most that a file of this size may unpack to without being judged first."""
    return max(_ORDINARY_RATIO * packed_size, _FEW_BYTES)


def _check_start_of(packed: IO[bytes], check_start: CheckStart) -> None:
    if _kind(packed) == "text":
        with suppress(_EndOfStartError):
            check_start(packed)


def _kind(file: IO[bytes]) -> Kind:
    start = _first_bytes(file)
    if start.startswith(_ZIP):
        return "workbook"
    # A CSV file may well start with a column named PAR1, but not with a control character next.
    if start.startswith(b"PAR1") and min(start) < ord("\t"):
        return "parquet"
    for signature, what in _UNREAD.items():
        if start.startswith(signature):
            raise InvalidInputError(
                f"The file is {what}. Send CSV, JSON, JSON Lines, Parquet or xlsx, "
                "plain or in gzip or zip."
            )
    return "text"


def _first_bytes(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(256)
    file.seek(0)
    return start
