"""Adding logged rows to a dataset, unlabeled, so that the next version learns from its traffic."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from tempfile import TemporaryFile
from typing import Any

from safelabel.datasets import batches
from safelabel.datasets import service as datasets
from safelabel.datasets.schemas import BatchOptions
from safelabel.datasets.snapshot import Snapshot, load_at, load_keys
from safelabel.db.engine import Database
from safelabel.monitoring import log
from safelabel.monitoring.schemas import AddedFromLog, FromLog, LoggedAnswer
from safelabel.tabular.limits import Limits
from safelabel.tabular.reader import Upload
from safelabel.tabular.spelling import MAX_NAME_LENGTH
from safelabel.tabular.values import as_json_rows

FED_BACK = re.compile(r"log-(?P<number>\d{1,18})(?:-(?P<id>.+))?", re.DOTALL)
"""The id of a row whose entry had none, or one that another row has."""


def add_to_dataset(db: Database, name: str, wanted: FromLog, limits: Limits) -> AddedFromLog:
    """An entry is skipped if a row has both its id and its values. No row is ever replaced."""
    snapshot = datasets.snapshot_of(db, name)
    schema, rows = snapshot.table_schema, _Rows(db, snapshot)
    blank = dict.fromkeys([schema.label_column, *(column.name for column in schema.columns)])
    added, seen, digest = 0, 0, hashlib.sha256()
    with TemporaryFile() as file:
        for page in log.pages(db, wanted.model, wanted):
            seen += len(page)
            for row_id, values in rows.new_among(page):
                line = json.dumps(blank | values | {schema.id_column: row_id}).encode() + b"\n"
                file.write(line)
                digest.update(line)
                added += 1
        file.seek(0)
        upload, options = Upload(file, digest.hexdigest()), BatchOptions(known_ids="new")
        batch = batches.append(db, name, upload, options, limits, None) if added else None
    return AddedFromLog(batch=batch, added=added, skipped=seen - added)


class _Rows:
    """Those of a dataset, and those that are about to join it."""

    def __init__(self, db: Database, snapshot: Snapshot) -> None:
        self._db, self._snapshot = db, snapshot
        keys = load_keys(db, snapshot, with_excluded=True)
        self._taken = set(ids := keys.ids.to_pylist())
        self._sources: dict[str, list[int]] = defaultdict(list)
        for row_id, source in zip(ids, keys.sources.tolist(), strict=True):
            fed = FED_BACK.fullmatch(row_id)
            self._sources[(fed and fed["id"]) or row_id].append(source)
        self._joining: set[bytes] = set()

    def new_among(self, entries: Sequence[LoggedAnswer]) -> Iterator[tuple[str, dict[str, Any]]]:
        stored = self._stored_under({entry.id for entry in entries if entry.id})
        for entry in entries:
            given, own = entry.id, f"log-{entry.number}"
            if len(f"{own}-{given}") > MAX_NAME_LENGTH:
                given = None
            mark = hashlib.sha256(json.dumps([given or own, entry.row]).encode()).digest()
            same_id = stored.get(given or "", ())
            if mark in self._joining or any(entry.row.items() <= row.items() for row in same_id):
                continue
            row_id = f"{own}-{given}" if given in self._taken else given or own
            if row_id not in self._taken:
                self._taken.add(row_id)
                self._joining.add(mark)
                yield row_id, entry.row

    def _stored_under(self, ids: set[str]) -> dict[str, list[dict[str, Any]]]:
        owners = [(row, source) for row in ids for source in self._sources.get(row, ())]
        values = load_at(self._db, self._snapshot, [source for _, source in owners])
        stored = defaultdict(list)
        for (row_id, _), row in zip(owners, as_json_rows(values), strict=True):
            stored[row_id].append(row)
        return stored
