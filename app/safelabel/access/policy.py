"""When a request may come without a key."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from safelabel.access import service
from safelabel.db.engine import Database
from safelabel.errors import ForbiddenError, SetupError, UnauthenticatedError
from safelabel.home import KEY_FILE, is_loopback
from safelabel.settings import Auth, Settings

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")

WHO_GETS_IN: dict[Auth, str] = {
    "loopback": "Programs on this machine need no key, nor do the clients of a proxy that adds no "
    "forwarding header. Behind a proxy, set SAFELABEL_AUTH=keys.",
    "keys": "Requests need an API key.",
    "none": "Anyone who can reach this address may do anything, without a key.",
}


def auth_for_listening(auth: Auth, host: str, db: Database) -> Auth:
    """Beyond loopback, `loopback` demands keys, and does not start without one."""
    if auth != "loopback" or is_loopback(host):
        return auth
    if all(key.revoked_at for key in service.list_all(db)):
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
