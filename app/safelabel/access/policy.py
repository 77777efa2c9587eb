"""When a request may come without a key."""

from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from safelabel.access import service
from safelabel.db.engine import Database
from safelabel.errors import ForbiddenError, SetupError, UnauthenticatedError
from safelabel.settings import Auth

_SEND_A_KEY = "Send an API key, as `Authorization: Bearer KEY`. `safelabel keys create` makes one."
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")

WHO_GETS_IN: dict[Auth, str] = {
    "loopback": "Programs on this machine need no key, nor do the clients of a proxy that adds no "
    "forwarding header. Behind a proxy, set SAFELABEL_AUTH=keys.",
    "keys": "Requests need an API key. `safelabel keys create NAME` makes one.",
    "none": "Anyone who can reach this address may do anything, without a key.",
}


def auth_for_listening(auth: Auth, host: str, db: Database) -> Auth:
    """Beyond loopback the default is to demand keys, and not to start without one."""
    if auth != "loopback" or is_loopback(host):
        return auth
    if all(key.revoked_at for key in service.list_all(db)):
        raise SetupError(
            f"Listening on {host or 'every address'} needs API keys. Make one with "
            "`safelabel keys create NAME`, or set SAFELABEL_AUTH=none to let anyone in."
        )
    return "keys"


def admit_without_key(auth: Auth, headers: Mapping[str, str]) -> None:
    if auth == "keys":
        raise UnauthenticatedError(_SEND_A_KEY)
    host = headers.get("host", "")
    if auth == "loopback":
        # A page can point its own domain at 127.0.0.1, and is then of the same origin.
        if not _names_loopback(host):
            raise ForbiddenError(f"Without a key, the host must be localhost. {_SEND_A_KEY}")
        if any(name in headers for name in _PROXY_HEADERS):
            raise UnauthenticatedError(f"The request came through a proxy. {_SEND_A_KEY}")
    origin = headers.get("origin")
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") or (
        origin is not None and origin.partition("://")[2] != host
    ):
        raise ForbiddenError("A web page from another origin cannot use this service.")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=16)
def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False
