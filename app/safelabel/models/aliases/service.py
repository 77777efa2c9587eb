"""Moving aliases. Every move is recorded in the transaction that makes it."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from safelabel.db.engine import Database
from safelabel.db.paging import paginate
from safelabel.errors import NotFoundError
from safelabel.models.aliases.schemas import HistoryFilter, MoveAnswer
from safelabel.models.service import find_model, find_version, locate
from safelabel.models.tables import Alias, AliasMove, ModelLine
from safelabel.schemas import Page


def resolve(db: Database, model: str, reference: str | None = None) -> int:
    """A version's number. With none named, `production`'s, or else the newest."""
    for each in (reference,) if reference else ("production", "latest"):
        if found := locate(db, model, each):
            return found.number
    with db.read() as session:
        return find_version(session, model, reference or "latest").number or 0


def target_of(session: Session, model: str, alias: str) -> int | None:
    return session.scalar(select(Alias.version).filter_by(model=model, alias=alias))


def move(session: Session, entry: AliasMove) -> None:
    """To the entry's version or, without one, away. The model must be locked."""
    entry.previous_version = target_of(session, entry.model, entry.alias)
    session.add(entry)
    if entry.version is None:
        session.execute(delete(Alias).filter_by(model=entry.model, alias=entry.alias))
    else:
        session.merge(Alias(model=entry.model, alias=entry.alias, version=entry.version))


def remove(db: Database, model: str, alias: str, who: str, reason: str | None) -> None:
    with db.write() as session:
        find_model(session, model, lock=True)
        if target_of(session, model, alias) is None:
            raise NotFoundError(f"Model {model!r} has no alias {alias!r}.")
        move(session, AliasMove(model=model, alias=alias, moved_by=who, reason=reason))


def history(db: Database, model: str, wanted: HistoryFilter) -> Page[MoveAnswer]:
    """It stays readable after the model's versions are deleted."""
    moves = select(AliasMove).filter_by(model=model)
    if wanted.alias:
        moves = moves.filter_by(alias=wanted.alias)
    with db.read() as session:
        if session.scalar(select(ModelLine.id).filter_by(name=model)) is None:
            raise NotFoundError(f"There is no model named {model!r}.")
        return paginate(
            session, moves, AliasMove.id, wanted, MoveAnswer.model_validate, descending=True
        )
