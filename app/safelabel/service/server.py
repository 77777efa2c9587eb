"""Running the API, with its workers beside it.

The workers that `safelabel serve` runs beside the API, each replaced when it dies.

Letting the owner of the home folder in: their key, and a link that opens the page with it.

A browser's history keeps every address that it opens, so the link holds no key, but a code that
the page trades for the key once. Even that code is shown only in a terminal and in a private file.
"""

import gc
import logging
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from html import escape
from tempfile import gettempdir
from threading import Event, Thread
from types import FrameType
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI, Response

from safelabel import home
from safelabel.errors import SetupError, UnauthenticatedError
from safelabel.home import is_loopback
from safelabel.schemas.common import Request
from safelabel.service.access import WHO_GETS_IN, auth_for_listening, owners_key, where_keys_are
from safelabel.service.app import create_app
from safelabel.service.db.engine import UNAVAILABLE
from safelabel.service.processes import child_command, signal_safe_setter
from safelabel.service.startup import open_database
from safelabel.settings import Settings

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 30

_STOP_WITHIN_SECONDS = 20

_FORWARDING_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={link}">
<title>safelabel</title>
<a href="{link}">Open safelabel</a>
"""


def run_server(
    settings: Settings, host: str, port: int, workers: int, worker_environment: Mapping[str, str]
) -> None:
    db = open_database(settings, upgrade=True)
    db.keep_reserve()
    # Python settles on a temporary folder by writing to it, which it cannot once the disk is full.
    with suppress(FileNotFoundError):
        gettempdir()
    auth = auth_for_listening(settings.auth, host, db)
    app = create_app(settings.model_copy(update={"auth": auth}), db)
    listener = _listen(host, port)
    stopping = app.state.resources.stopping
    stop = signal_safe_setter(stopping)
    welcome = ExitStack()

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            stop()
            super().handle_exit(sig, frame)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            # The port is free for others from here on, while requests drain and workers stop.
            with suppress(OSError):
                welcome.close()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=settings.keep_alive_seconds,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server = Server(config)
    # Once drained, uvicorn raises the signal again, which by default would abandon the workers.
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, server.handle_exit)
    bound, port = listener.getsockname()[:2]
    address = f"[{bound}]" if ":" in bound else bound
    url = f"http://{address}:{port}{settings.path_prefix}"
    # A full collection would otherwise go through all that was imported, and stall a request.
    gc.freeze()
    with worker_pool(workers, worker_environment, stopping), welcome:
        logger.info("Serving on %s", url)
        if auth == "keys" and is_loopback(bound):
            try:
                key = owners_key(db, settings.home_folder)
                welcome.enter_context(welcoming(app, settings, url, key))
            # The service itself needs no home on PostgreSQL, and starts on a full disk.
            except (OSError, RuntimeError, *UNAVAILABLE) as error:
                cause = getattr(error, "orig", error)
                logger.warning("Commands will not find a key in the home folder: %s", cause)
        logger.info(f"{WHO_GETS_IN[auth]} {where_keys_are(settings)}")
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}") from None


@contextmanager
def worker_pool(count: int, environment: Mapping[str, str], stopping: Event) -> Iterator[None]:
    keepers = [Thread(target=_keep_one, args=(environment, stopping)) for _ in range(count)]
    for keeper in keepers:
        keeper.start()
    try:
        yield
    finally:
        stopping.set()
        for keeper in keepers:
            keeper.join()


def _keep_one(environment: Mapping[str, str], stopping: Event) -> None:
    command = child_command("safelabel", "worker")
    worker = subprocess.Popen(command, env=environment)
    while not stopping.wait(1):
        if worker.poll() is not None:
            logger.warning("A worker exited with status %s. Starting another.", worker.returncode)
            worker = subprocess.Popen(command, env=environment)
    worker.terminate()
    try:
        worker.wait(_STOP_WITHIN_SECONDS)
    except subprocess.TimeoutExpired:
        worker.kill()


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
