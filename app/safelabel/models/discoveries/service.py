"""Listing a version's discoveries, and naming one."""

from safelabel.datasets import advice
from safelabel.datasets import service as datasets
from safelabel.datasets.reviews import service as reviews
from safelabel.datasets.reviews.schemas import GroupDecision, StoredReviews
from safelabel.datasets.snapshot import load_keys
from safelabel.db.engine import Database
from safelabel.db.paging import page_of
from safelabel.errors import ConflictError, InvalidInputError, NotFoundError
from safelabel.models.discoveries.schemas import Discovery, Naming
from safelabel.models.service import find_version, lacks
from safelabel.schemas import Page, Paging
from safelabel.tabular.limits import Limits
from safelabel.tabular.spelling import quote_some


def list_all(db: Database, name: str, reference: str, paging: Paging) -> Page[Discovery]:
    return page_of(_stored(db, name, reference)[1], paging)


def name_group(
    db: Database,
    name: str,
    reference: str,
    number: int,
    naming: Naming,
    caller: str,
    limits: Limits,
) -> StoredReviews:
    """Rows that have been labeled or excluded since keep that."""
    dataset, discoveries = _stored(db, name, reference)
    if number > len(discoveries):
        raise NotFoundError(f"There is no discovery {number}: the version has {len(discoveries)}.")
    members = discoveries[number - 1].ids
    if strangers := sorted(set(naming.skip) - set(members)):
        raise InvalidInputError(f"skip: the group has no row {quote_some(strangers)}.")
    snapshot = datasets.snapshot_of(db, dataset)
    keys = load_keys(db, snapshot, only=set(members) - set(naming.skip))
    ids = keys.ids.filter(keys.labels.is_null()).to_pylist()
    if not ids:
        raise ConflictError(f"No row of discovery {number} is still without a label.")
    decisions = [GroupDecision(id=row, label=naming.label, note=naming.note) for row in ids]
    stored = reviews.append(db, dataset, decisions, naming.reviewer, caller, limits)
    advice.remember(db, snapshot.dataset_id, ids)
    return stored


def _stored(db: Database, name: str, reference: str) -> tuple[str, list[Discovery]]:
    """With the name of the version's dataset."""
    with db.read() as session:
        version = find_version(session, name, reference)
        if version.discoveries is None:
            raise lacks(name, version.number, "look for new classes")
        return version.report["dataset"], list(map(Discovery.model_validate, version.discoveries))
