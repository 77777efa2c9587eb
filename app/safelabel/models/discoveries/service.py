"""Listing a version's discoveries, and naming one."""

from contextlib import suppress

from safelabel.datasets import advice
from safelabel.datasets import service as datasets
from safelabel.datasets.review_effects import load_effects
from safelabel.datasets.reviews import service as reviews
from safelabel.datasets.reviews.schemas import GroupDecision, StoredReviews
from safelabel.datasets.snapshot import Snapshot, load_keys
from safelabel.db.engine import Database
from safelabel.db.paging import page_of
from safelabel.errors import ConflictError, InvalidInputError, NotFoundError
from safelabel.models.discoveries.schemas import Discovery, Naming
from safelabel.models.service import find_version, lacks
from safelabel.schemas import Page, Paging
from safelabel.tabular.limits import Limits
from safelabel.tabular.spelling import quote_some


def list_all(db: Database, name: str, reference: str, paging: Paging) -> Page[Discovery]:
    dataset, discoveries = _stored(db, name, reference)
    page = page_of(discoveries, paging)
    with suppress(NotFoundError):  # A version outlives its dataset.
        snapshot = datasets.snapshot_of(db, dataset)
        for discovery in page.items:
            discovery.named = _named(db, snapshot, set(discovery.ids))
    return page


def name_group(
    db: Database,
    name: str,
    reference: str,
    number: int,
    naming: Naming,
    caller: str,
    limits: Limits,
) -> StoredReviews:
    """Rows that have been labeled one by one or excluded since keep that."""
    dataset, discoveries = _stored(db, name, reference)
    if number > len(discoveries):
        raise NotFoundError(f"There is no discovery {number}: the version has {len(discoveries)}.")
    members = discoveries[number - 1].ids
    if strangers := sorted(set(naming.skip) - set(members)):
        raise InvalidInputError(f"skip: the group has no row {quote_some(strangers)}.")
    snapshot = datasets.snapshot_of(db, dataset)
    chosen = set(members) - set(naming.skip)
    # Whoever renames a group may not know which rows the first naming skipped.
    if named := _named(db, snapshot, chosen):
        if not (ids := [row for row, label in named.items() if label != naming.label]):
            raise ConflictError(
                f"Discovery {number} is already named {naming.label!r}. To add rows that were "
                "skipped, review them."
            )
    else:
        keys = load_keys(db, snapshot, only=chosen)
        if not (ids := keys.ids.filter(keys.labels.is_null()).to_pylist()):
            raise ConflictError(f"No row of discovery {number} is still without a label.")
    decisions = [GroupDecision(id=row, label=naming.label, note=naming.note) for row in ids]
    stored = reviews.append(db, dataset, decisions, naming.reviewer, caller, limits)
    advice.remember(db, snapshot.dataset_id, ids)
    return stored


def _named(db: Database, snapshot: Snapshot, rows: set[str]) -> dict[str, str]:
    """The labels of those rows that still have theirs from a naming."""
    effects = load_effects(db, snapshot.dataset_id, snapshot.last_review, only=rows)
    given = {row: each.label for row, each in effects.items() if each.label and not each.confirmed}
    if not given:
        return {}
    keys = load_keys(db, snapshot, only=set(given))
    labels = zip(keys.ids.to_pylist(), keys.labels.to_pylist(), strict=True)
    return {row: label for row, label in labels if label == given[row]}


def _stored(db: Database, name: str, reference: str) -> tuple[str, list[Discovery]]:
    """With the name of the version's dataset."""
    with db.read() as session:
        version = find_version(session, name, reference)
        if version.discoveries is None:
            raise lacks(name, version.number, "look for new classes")
        return version.report["dataset"], list(map(Discovery.model_validate, version.discoveries))
