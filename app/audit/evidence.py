"""Why a version thinks what it does of one training row."""

import numpy as np
from sqlalchemy import select

from app.audit.schemas import Evidence, LabeledRow, Neighbour
from app.audit.subject import Subject
from app.datasets.snapshot import load_row
from app.errors import NotFoundError
from app.learning.contract import Bools
from app.models.schemas import SampleAnswer
from app.models.tables import Sample
from app.reviews.schemas import ReviewAnswer
from app.reviews.tables import Review
from app.tabular.values import as_json_rows

NEIGHBOURS = 5


def gather(subject: Subject, row_id: str) -> Evidence:
    sample, reviews = _stored(subject, row_id)
    artifact, atlas = subject.artifact, subject.artifact.atlas
    values = load_row(subject.db, subject.snapshot, sample.source)
    features = artifact.encoder.encode(values).features
    distances = atlas.label_distances(artifact.predictor.scaler.apply(features)[0])
    itself = atlas.ranks[: len(atlas.labels)] == sample.rank
    agrees = atlas.labels == artifact.header.classes.index(sample.label or sample.predicted)

    def nearest(among: Bools) -> list[Neighbour]:
        places = np.flatnonzero(among)[np.argsort(distances[among], kind="stable")[:NEIGHBOURS]]
        return [
            Neighbour(**LabeledRow.model_validate(row).model_dump(), distance=distances[place])
            for place, row in zip(places, subject.samples_at(places), strict=True)
        ]

    return Evidence(
        **SampleAnswer.model_validate(sample).model_dump(),
        values=as_json_rows(values)[0],
        probabilities=subject.by_class(artifact.predictor.predict(features).probabilities[0]),
        held_out=subject.by_class(atlas.held_out[itself][0]) if sample.labeled else None,
        supporting=nearest(agrees & ~itself),
        opposing=nearest(~agrees),
        reviews=reviews,
    )


def _stored(subject: Subject, row_id: str) -> tuple[Sample, list[ReviewAnswer]]:
    its_reviews = select(Review).filter_by(dataset_id=subject.snapshot.dataset_id, id=row_id)
    with subject.db.read() as session:
        sample = session.scalar(select(Sample).filter_by(version_id=subject.version_id, id=row_id))
        reviews = session.scalars(its_reviews.order_by(Review.number.desc())).all()
    if sample is None:
        excluded = any(review.action == "exclude" for review in reviews)
        raise NotFoundError(
            f"Version {subject.number} of {subject.model!r} was not trained on a row {row_id!r}."
            + " A review excluded it." * excluded
        )
    return sample, [ReviewAnswer.model_validate(review) for review in reviews]
