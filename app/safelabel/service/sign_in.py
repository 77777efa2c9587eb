"""Letting the owner of the home folder in: their key, and a link that opens the page with it.

A browser's history keeps every address that it opens, so the link holds no key, but a code that
the page trades for the key once. Even that code is shown only in a terminal and in a private file.
"""

import logging
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from urllib.parse import urlsplit

from fastapi import FastAPI, Response

from safelabel import home
from safelabel.errors import UnauthenticatedError
from safelabel.schemas.common import Request
from safelabel.service.access import where_keys_are
from safelabel.settings import Settings

logger = logging.getLogger(__name__)

_FORWARDING_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={link}">
<title>safelabel</title>
<a href="{link}">Open safelabel</a>
"""


class Trade(Request):
    code: str


class Links:
    """One is good at a time. Using it makes the next."""

    def __init__(self, settings: Settings, url: str, key: str) -> None:
        self._settings, self._url, self._key, self._code = settings, url, key, ""
        self.file = settings.home_folder / f"open-{urlsplit(url).port}.html"

    def renew(self) -> None:
        self._code = secrets.token_urlsafe(24)
        link = f"{self._url}/#/key?code={self._code}"
        # Neither a full disk nor a terminal that was closed should keep the owner out.
        with suppress(OSError), home.editing(self.file) as page:
            page.write(_FORWARDING_PAGE.format(link=escape(link)))
            page.truncate()
        if terminal := next((out for out in (sys.stdout, sys.stderr) if out.isatty()), None):
            with suppress(OSError):
                print(f"\nThis link opens the page signed in, once:\n\n  {link}\n", file=terminal)

    async def trade(self, offer: Trade, response: Response) -> dict[str, str]:
        if not (offer.code.isascii() and secrets.compare_digest(offer.code, self._code)):
            raise UnauthenticatedError(
                "A link signs in once, and this one is used or old. Open the newest one that "
                f"`safelabel serve` printed. {where_keys_are(self._settings)}"
            )
        self.renew()
        response.headers["Cache-Control"] = "no-store"
        return {"key": self._key}


@contextmanager
def welcoming(app: FastAPI, settings: Settings, url: str, key: str) -> Iterator[None]:
    """Tell the owner's commands and browser the way in. Leave before the port is given up."""
    with home.recording(settings.home_folder, url):
        links = Links(settings, url, key)
        app.post("/sign-in", include_in_schema=False)(links.trade)
        logger.info("To open the page signed in: %s", links.file.as_uri())
        links.renew()
        try:
            yield
        finally:
            links.file.unlink(missing_ok=True)
