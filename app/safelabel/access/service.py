"""Making, checking and revoking API keys."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from sqlalchemy import bindparam, select
from sqlalchemy.exc import IntegrityError

from safelabel import home
from safelabel.access.schemas import ANONYMOUS, Caller, Scope
from safelabel.access.tables import ApiKey
from safelabel.db.base import now
from safelabel.db.engine import Database
from safelabel.errors import ConflictError, InvalidInputError, NotFoundError
from safelabel.schemas import NAME_PATTERN, NAME_RULE

_VALID_KEY = select(ApiKey.name, ApiKey.scopes).filter_by(
    sha256=bindparam("sha256"), revoked_at=None
)


def create(db: Database, name: str, scopes: Iterable[Scope]) -> str:
    """Give a new secret, which cannot be read back later."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInputError(f"For a key's name, {NAME_RULE}.")
    if name == ANONYMOUS.name:
        raise InvalidInputError(f"The name {name!r} stands for callers without a key.")
    secret = f"sl_{secrets.token_urlsafe(32)}"
    try:
        with db.write() as session:
            session.add(ApiKey(name=name, sha256=_hash(secret), scopes=sorted(set(scopes))))
    except IntegrityError:
        raise ConflictError(f"There is or was a key named {name!r}. Choose another name.") from None
    return secret


def owners_key(db: Database, folder: Path) -> str:
    """The key in the home folder, or a new one in its place if that does not open this database."""
    with home.editing(folder / home.KEY_FILE) as file:
        if authenticate(db, secret := file.read().strip()):
            return secret
        for name in chain(["owner"], (f"owner-{number}" for number in count(2))):
            with suppress(ConflictError):
                secret = create(db, name, Scope)
                break
        file.seek(0)
        file.write(f"{secret}\n")
        file.truncate()
        return secret


def revoke(db: Database, name: str) -> None:
    with db.write() as session:
        key = session.get(ApiKey, name)
        if key is None:
            raise NotFoundError(f"There is no key named {name!r}.")
        key.revoked_at = key.revoked_at or now()


def list_all(db: Database) -> Sequence[ApiKey]:
    with db.read() as session:
        return session.scalars(select(ApiKey).order_by(ApiKey.created_at)).all()


def authenticate(db: Database, secret: str) -> Caller | None:
    key = db.first(_VALID_KEY, {"sha256": _hash(secret)})
    return Caller(key.name, frozenset(key.scopes)) if key else None


def _hash(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow password hash would add only latency.
    return hashlib.sha256(secret.encode()).hexdigest()
