"""Whether the database answers, and which of the disks that requests write to are full."""

import os
import shutil
from contextlib import suppress
from tempfile import gettempdir
from typing import Literal

from sqlalchemy.exc import OperationalError

from safelabel.db import blobs
from safelabel.db.engine import Database
from safelabel.db.space import LEAST_ROOM

Disk = Literal["database", "temporary"]

FULL: dict[Disk, str] = {
    "database": "The database's disk is full. Free some space, or delete datasets or models.",
    "temporary": "The disk of the service's temporary folder is full. Free some space there, or "
    "point TMPDIR at a larger one.",
}


def full_disks(db: Database) -> list[Disk]:
    """Fails unless the database answers."""
    blobs.ping(db)
    has_room: dict[Disk, bool] = {
        "database": _database_has_room(db),
        "temporary": _folder_has_room(),
    }
    return [disk for disk in has_room if not has_room[disk]]


def _database_has_room(db: Database) -> bool:
    if (room := db.room()) is not None and room < LEAST_ROOM:
        return False
    # Neither PostgreSQL nor a quota says when there is room again, so we try.
    if db.ran_out_of_room:
        with suppress(OperationalError), blobs.staged(db, os.urandom(LEAST_ROOM)):
            db.ran_out_of_room = False
    return not db.ran_out_of_room


def _folder_has_room() -> bool:
    try:
        return shutil.disk_usage(gettempdir()).free >= LEAST_ROOM
    except FileNotFoundError:
        # Python found no folder in which it could write a few bytes.
        return False
