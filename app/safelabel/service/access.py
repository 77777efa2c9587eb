"""Who may call the service: API keys, and when a request may come without one."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import bindparam, select
from sqlalchemy.exc import IntegrityError

from safelabel import home
from safelabel.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    SetupError,
    UnauthenticatedError,
)
from safelabel.home import KEY_FILE, is_loopback
from safelabel.schemas.common import NAME_PATTERN, NAME_RULE, Scope
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import ApiKey, now
from safelabel.settings import Auth, Settings

_VALID_KEY = select(ApiKey.name, ApiKey.scopes).filter_by(
    sha256=bindparam("sha256"), revoked_at=None
)

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
WHO_GETS_IN: dict[Auth, str] = {
    "loopback": "Programs on this machine need no key, nor do the clients of a proxy that adds no "
    "forwarding header. Behind a proxy, set SAFELABEL_AUTH=keys.",
    "keys": "Requests need an API key.",
    "none": "Anyone who can reach this address may do anything, without a key.",
}


@dataclass(frozen=True)
class Caller:
    name: str
    scopes: frozenset[str]

    def require(self, *any_of: Scope) -> None:
        if self.scopes.isdisjoint(any_of):
            lacking = " or ".join(f"`{scope}`" for scope in any_of)
            raise ForbiddenError(f"The API key {self.name!r} lacks the scope {lacking}.")


ANONYMOUS = Caller("anonymous", frozenset(Scope))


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


def auth_for_listening(auth: Auth, host: str, db: Database) -> Auth:
    """Beyond loopback, `loopback` demands keys, and does not start without one."""
    if auth != "loopback" or is_loopback(host):
        return auth
    if all(key.revoked_at for key in list_all(db)):
        raise SetupError(
            f"Listening on {host or 'every address'} needs API keys. Make one with "
            "`safelabel keys create NAME`, or set SAFELABEL_AUTH=none to let anyone in."
        )
    return "keys"


def where_keys_are(settings: Settings) -> str:
    with suppress(OSError, RuntimeError):
        if (file := settings.home_folder / KEY_FILE).stat().st_size:
            # A stranger reads this too, and need not learn the user's name.
            shown = settings.home / KEY_FILE if str(settings.home).startswith("~") else file
            return f"The owner's key is in {shown}, and `safelabel keys create NAME` makes others."
    return "`safelabel keys create NAME` makes a key."


def unknown_key(settings: Settings) -> UnauthenticatedError:
    return UnauthenticatedError(
        f"The API key is unknown or has been revoked. {where_keys_are(settings)} "
        "On loopback, `safelabel serve` replaces the owner's revoked key when it starts."
    )


def admit_without_key(settings: Settings, headers: Mapping[str, str]) -> None:
    if settings.auth == "keys":
        raise UnauthenticatedError(_ask_for_key(settings))
    host = headers.get("host", "")
    if settings.auth == "loopback":
        # A page can point its own domain at 127.0.0.1, and is then of the same origin.
        if not _names_loopback(host):
            raise ForbiddenError(
                f"Without a key, the host must be localhost. {_ask_for_key(settings)}"
            )
        if any(name in headers for name in _PROXY_HEADERS):
            raise UnauthenticatedError(
                f"The request came through a proxy. {_ask_for_key(settings)}"
            )
    origin = headers.get("origin")
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") or (
        origin is not None and origin.partition("://")[2] != host
    ):
        raise ForbiddenError("A web page from another origin cannot use this service.")


def _ask_for_key(settings: Settings) -> str:
    return f"Send an API key, as `Authorization: Bearer KEY`. {where_keys_are(settings)}"


@lru_cache(maxsize=16)
def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False
