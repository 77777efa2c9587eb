"""Why a version thinks what it does of one training row."""

import numpy as np
from sqlalchemy import select

from safelabel.audit.audited_version import AuditedVersion
from safelabel.audit.schemas import Evidence, LabeledRow, Neighbour
from safelabel.datasets.annotations.schemas import VoteAnswer
from safelabel.datasets.review_effects import load_effects
from safelabel.datasets.reviews.schemas import ReviewAnswer
from safelabel.datasets.snapshot import load_at
from safelabel.datasets.tables import Review
from safelabel.datasets.votes import standing_votes
from safelabel.errors import NotFoundError
from safelabel.learning.numerics.arrays import Bools
from safelabel.models import row_values
from safelabel.models.schemas import SampleAnswer
from safelabel.models.tables import Sample
from safelabel.tabular.features.table_cells import TableCells
from safelabel.tabular.values import as_json_rows

NEIGHBOURS = 5


def gather(audited: AuditedVersion, row_id: str) -> Evidence:
    sample, reviews = _stored(audited, row_id)
    snapshot = audited.snapshot
    votes = standing_votes(audited.db, snapshot.dataset_id, snapshot.last_annotation, [row_id])
    artifact, kept_rows = audited.artifact, audited.artifact.kept_rows
    values = load_at(audited.db, snapshot, [sample.source])
    features = artifact.encoder.encode(values).features
    extras = audited.extras(TableCells(values))
    distances = kept_rows.label_distances(artifact.predictor.scaled(features)[0])
    itself = kept_rows.ranks[: len(kept_rows.labels)] == sample.rank
    agrees = kept_rows.labels == artifact.header.classes.index(sample.label or sample.predicted)

    def nearest(among: Bools) -> list[Neighbour]:
        places = np.flatnonzero(among)[np.argsort(distances[among], kind="stable")]
        rows = audited.first_samples(places, NEIGHBOURS)
        texts = row_values.texts(audited.db, snapshot, [row.source for row in rows.values()])
        return [
            Neighbour(**dict(LabeledRow.model_validate(row)), distance=distances[place], text=text)
            for (place, row), text in zip(rows.items(), texts, strict=True)
        ]

    return Evidence(
        **SampleAnswer.model_validate(sample).model_dump(),
        values=as_json_rows(values)[0],
        probabilities=audited.by_class(
            artifact.predictor.predict(features, extras).probabilities[0]
        ),
        held_out=audited.by_class(kept_rows.held_out[itself][0]) if sample.labeled else None,
        supporting=nearest(agrees & ~itself),
        opposing=nearest(~agrees),
        votes=[VoteAnswer(annotator=who, label=label) for _, who, label in votes],
        reviews=reviews,
    )


def _stored(audited: AuditedVersion, row_id: str) -> tuple[Sample, list[ReviewAnswer]]:
    its_reviews = select(Review).filter_by(dataset_id=audited.snapshot.dataset_id, id=row_id)
    with audited.db.read() as session:
        sample = session.scalar(select(Sample).filter_by(version_id=audited.version_id, id=row_id))
        reviews = session.scalars(its_reviews.order_by(Review.number.desc())).all()
    if sample is None:
        snapshot = audited.snapshot
        effects = load_effects(audited.db, snapshot.dataset_id, snapshot.last_review, [row_id])
        excluded = any(effect.excluded for effect in effects.values())
        raise NotFoundError(
            f"Version {audited.number} of {audited.model!r} was not trained on a row {row_id!r}."
            + " A review excluded it." * excluded
        )
    return sample, [ReviewAnswer.model_validate(review) for review in reviews]
