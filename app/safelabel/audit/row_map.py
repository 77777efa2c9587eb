"""A version's rows on a plane."""

import numpy as np

from safelabel.audit.audited_version import AuditedVersion
from safelabel.audit.schemas import MapPoint, RowMap
from safelabel.learning.audit.projection import project

_MAPPED_OF_EACH_KIND = 1_500


def draw(audited: AuditedVersion) -> RowMap:
    kept_rows = audited.artifact.kept_rows
    n_labels = len(kept_rows.labels)
    riskiest = np.argsort(kept_rows.ranks[:n_labels])[:_MAPPED_OF_EACH_KIND]
    places = np.r_[riskiest, np.arange(n_labels, len(kept_rows.ranks))[:_MAPPED_OF_EACH_KIND]]
    plane, variance_shown = project(kept_rows.features[places])
    shown = set(MapPoint.model_fields) - {"x", "y"}
    samples = audited.samples_at(places)
    points = [
        MapPoint(x=x, y=y, **{field: getattr(samples[place], field) for field in shown})
        for (x, y), place in zip(plane.round(4), places, strict=True)
        if place in samples
    ]
    return RowMap(points=points, variance_shown=variance_shown)
