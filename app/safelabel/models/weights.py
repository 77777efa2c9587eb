"""How a version's weights are spread."""

from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from sqlalchemy import select

from safelabel.db.engine import Database
from safelabel.learning.numerics.arrays import Floats
from safelabel.models.schemas import WeightHistogram
from safelabel.models.service import find_version, require_published
from safelabel.models.tables import Sample, Version

_BINS = 20
_RANKS_AT_ONCE = 200_000


def histogram(db: Database, name: str, reference: str) -> WeightHistogram:
    with db.read() as session:
        version = find_version(session, name, reference)
    return _counted(db, version)


@cached(LRUCache(256), key=lambda _, version: version.samples_key, lock=Lock())
def _counted(db: Database, version: Version) -> WeightHistogram:
    ranks = range(1, version.report["rows"] + 1)
    kinds = [
        _weights(db, version, run) for run in (ranks[: version.labeled], ranks[version.labeled :])
    ]
    if not any(map(len, kinds)):
        return WeightHistogram(edges=[], labeled=[], unlabeled=[])
    edges = _edges(np.concatenate(kinds))
    labeled, unlabeled = (np.histogram(weights, edges)[0].tolist() for weights in kinds)
    return WeightHistogram(edges=edges.tolist(), labeled=labeled, unlabeled=unlabeled)


def _edges(weights: Floats) -> Floats:
    """The paper's weights span powers of ten, which equal steps would heap into the first bin."""
    largest = weights.max(initial=1)
    smallest = weights.min(initial=largest, where=weights > 0)
    if largest > 1 and largest > _BINS * smallest:
        return np.concatenate([[0], np.geomspace(smallest, largest, _BINS)])
    return np.linspace(0, largest, _BINS + 1)


def _weights(db: Database, version: Version, run: range) -> Floats:
    parts = [np.zeros(0)]
    for start in range(0, len(run), _RANKS_AT_ONCE):
        its = version.samples_in(run[start : start + _RANKS_AT_ONCE])
        with db.read() as session:
            query = select(Sample.weight).where(its, Sample.weight.is_not(None))
            parts.append(np.fromiter(session.connection().scalars(query), float))
            require_published(session, version.id)
    return np.concatenate(parts)
