"""Running the API, with workers beside it that are replaced when they die."""

import gc
import logging
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from tempfile import gettempdir
from threading import Event, Thread
from types import FrameType

import uvicorn

from safelabel.errors import SetupError
from safelabel.home import is_loopback
from safelabel.service.access import WHO_GETS_IN, auth_for_listening, owners_key, where_keys_are
from safelabel.service.app import create_app
from safelabel.service.db.engine import UNAVAILABLE
from safelabel.service.processes import child_command, signal_safe_setter
from safelabel.service.sign_in import welcoming
from safelabel.service.startup import open_database
from safelabel.settings import Settings
from safelabel.threads import use_all_cores

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 30

_STOP_WITHIN_SECONDS = 20


def run_server(
    settings: Settings, host: str, port: int, workers: int, worker_environment: Mapping[str, str]
) -> None:
    db = open_database(settings, upgrade=True)
    db.keep_reserve()
    use_all_cores()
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
