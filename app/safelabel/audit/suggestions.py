"""The unlabeled rows that are most worth labeling."""

import math
from itertools import islice, zip_longest

import numpy as np
from sqlalchemy import select

from safelabel.audit.audited_version import AuditedVersion
from safelabel.audit.schemas import Suggestion
from safelabel.datasets import advice
from safelabel.datasets import service as datasets
from safelabel.datasets.snapshot import load_keys
from safelabel.learning.audit.suggestion import suggest
from safelabel.models.tables import Version
from safelabel.schemas import Page

_NOVEL_SHARE, _OF_EACH = 0.25, 3
"""At most this much of a batch is set aside for discoveries, and so many rows for each."""


def label_next(audited: AuditedVersion, limit: int) -> Page[Suggestion]:
    """Rows that have been labeled or excluded since the version was trained count as known."""
    kept_rows = audited.artifact.kept_rows
    n_labels = len(kept_rows.labels)
    pool = audited.samples_at(range(n_labels, len(kept_rows.ranks)))
    snapshot = datasets.snapshot_of(audited.db, audited.snapshot.name)
    keys = load_keys(audited.db, snapshot, only=[sample.id for sample in pool.values()])
    still_open = set(keys.ids.filter(keys.labels.is_null()).to_pylist())
    places = {sample.id: place for place, sample in pool.items() if sample.id in still_open}
    known = ~np.isin(np.arange(len(kept_rows.ranks)), list(places.values()))
    groups = [[places[row] for row in ids if row in places] for ids in _discoveries(audited)]
    typical_first = (place for turn in zip_longest(*groups) for place in turn if place is not None)
    novel = list(
        islice(typical_first, min(math.ceil(limit * _NOVEL_SHARE), _OF_EACH * len(groups)))
    )
    known[novel] = True
    numbers = {place: number for number, group in enumerate(groups, 1) for place in group}
    suggestions = [
        Suggestion(
            id=pool[place].id,
            predicted=pool[place].predicted,
            margin=kept_rows.margins[place],
            novelty=pool[place].novelty,
            discovery=numbers.get(place),
        )
        for place in novel
        + suggest(kept_rows.features, kept_rows.margins, known, limit - len(novel))
    ]
    advice.remember(audited.db, audited.snapshot.dataset_id, [each.id for each in suggestions])
    return Page(items=suggestions, next=None)


def _discoveries(audited: AuditedVersion) -> list[list[str]]:
    with audited.db.read() as session:
        stored = session.scalar(select(Version.discoveries).filter_by(id=audited.version_id))
    return [each["ids"] for each in stored or []]
