"""Looking over a version's rows as a whole: where they lie, and which to label next."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.audit.schemas import MapPoint, RowMap, Suggestion
from app.audit.subject import Subject
from app.datasets import service as datasets
from app.datasets.snapshot import load_keys
from app.learning.audit.projection import project
from app.learning.audit.suggestion import suggest
from app.schemas import Page

_MAPPED_OF_EACH_KIND = 1_500


def row_map(subject: Subject) -> RowMap:
    atlas = subject.artifact.atlas
    n_labels = len(atlas.labels)
    riskiest = np.argsort(atlas.ranks[:n_labels])[:_MAPPED_OF_EACH_KIND]
    places = np.r_[riskiest, np.arange(n_labels, len(atlas.ranks))[:_MAPPED_OF_EACH_KIND]]
    plane, variance_shown = project(atlas.features[places])
    shown = set(MapPoint.model_fields) - {"x", "y"}
    points = [
        MapPoint(x=x, y=y, **{field: getattr(sample, field) for field in shown})
        for (x, y), sample in zip(plane.round(4), subject.samples_at(places), strict=True)
    ]
    return RowMap(points=points, variance_shown=variance_shown)


def label_next(subject: Subject, limit: int) -> Page[Suggestion]:
    """Rows that have been labeled or excluded since the version was trained count as known."""
    atlas = subject.artifact.atlas
    n_labels = len(atlas.labels)
    pool = subject.samples_at(range(n_labels, len(atlas.ranks)))
    keys = load_keys(subject.db, datasets.snapshot_of(subject.db, subject.snapshot.name))
    ids = pa.array([sample.id for sample in pool], pa.string())
    open_in_pool = pc.and_(pc.is_in(keys.ids, ids), keys.labels.is_null())
    still_open = pc.is_in(ids, keys.ids.filter(open_in_pool))
    known = np.r_[np.ones(n_labels, dtype=bool), ~still_open.to_numpy(zero_copy_only=False)]
    suggestions = [
        Suggestion(
            id=pool[place - n_labels].id,
            predicted=pool[place - n_labels].predicted,
            margin=atlas.margins[place],
        )
        for place in suggest(atlas.features, atlas.margins, known, limit)
    ]
    return Page(items=suggestions, next=None)
