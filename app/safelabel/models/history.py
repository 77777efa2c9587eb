"""What earlier versions, and the advice that they gave, mean for a new one."""

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import select

from safelabel.datasets.review_effects import stands
from safelabel.datasets.snapshot import Keys, Snapshot
from safelabel.datasets.tables import AdvisedRow, Dataset, Review
from safelabel.db.engine import Database
from safelabel.jobs.tables import TrainingJob
from safelabel.models.tables import Sample, Version

_NOTABLE_SHARE = 0.05


def notes_on_succession(db: Database, job: TrainingJob) -> list[str]:
    """Reviews belong to a dataset, so a model that moves to another may leave them behind."""
    published = select(Version).where(Version.model == job.model, Version.number.is_not(None))
    with db.read() as session:
        latest = session.scalar(published.order_by(Version.number.desc()).limit(1))
        if latest is None or latest.dataset_id == job.dataset_id:
            return []
        earlier = session.get_one(Dataset, latest.dataset_id)
        is_heir = session.get_one(Dataset, job.dataset_id).inherited_from == earlier.id
    if is_heir or earlier.last_review == 0:
        return []
    return [
        f"Version {latest.number} was trained on another dataset, {earlier.name!r}, whose reviews "
        "do not apply here. To keep them, add new rows to that dataset."
    ]


def notes_on_advice(db: Database, snapshot: Snapshot, keys: Keys) -> list[str]:
    its_versions = select(Version.id).filter_by(dataset_id=snapshot.dataset_id)
    flagged = select(Sample).where(
        Sample.version_id.in_(its_versions),
        Sample.id == Review.id,
        Sample.flagged,
        Sample.label.is_not(None),
    )
    reviews = select(Review.id).where(
        Review.dataset_id == snapshot.dataset_id,
        Review.number <= snapshot.last_review,
        stands(snapshot.last_review),
        Review.label.is_distinct_from(Review.previous_label),
        flagged.exists(),
    )
    with db.read() as session:
        offered = session.scalars(
            select(AdvisedRow.id).filter_by(dataset_id=snapshot.dataset_id)
        ).all()
        mended = len(set(session.scalars(reviews)))
    labeled = keys.ids.filter(keys.labels.is_valid())
    picked, notes = pc.is_in(labeled, pa.array(offered, pa.string())).true_count, []
    if picked >= _NOTABLE_SHARE * len(labeled):
        notes.append(
            f"{picked:,} of the {len(labeled):,} labels were picked on our advice, so they are not "
            "a random sample. Rows from `label-next` are harder than most and those of a discovery "
            "easier, which sways held-out accuracy. Evaluate on a test file of random rows."
        )
    if mended >= _NOTABLE_SHARE * len(labeled):
        notes.append(
            f"{mended:,} labels were changed or excluded on our advice, after they were flagged. "
            "That raises held-out accuracy by itself, as wrong labels that a model agrees with "
            "stay. Compare versions on one test file."
        )
    return notes
