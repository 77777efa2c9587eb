"""Starting safelabel's own processes, stopping them, and tying their lives to the parent's.

Logs on standard error: a JSON object a line, or plain text in a terminal.

A log outlives the rows that it speaks of, and no erasure reaches it. So it quotes none.
"""

import ctypes
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from queue import SimpleQueue

import structlog

from safelabel.settings import Settings

_PARENT = "_SAFELABEL_PARENT"
_PR_SET_PDEATHSIG = 1

BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
"""Each numeric library reads one of these, once, when it is imported."""

SLEEPING_THREADS = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}
"""NumPy, SciPy and faiss each have a thread pool that spins while idle. On a busy machine they
fight over the cores, and a fit takes ten times as long.
"""


def child_command(module: str, *arguments: str) -> list[str]:
    # Without -P, a safelabel.py in the user's folder would be imported in our place.
    return [sys.executable, "-P", "-m", module, *arguments]


def child_environment() -> dict[str, str]:
    return {**os.environ, _PARENT: str(os.getpid())}


def follow_parent(ending: signal.Signals) -> None:
    """If safelabel started this process, have it signalled when that parent dies.

    On Linux the parent is the thread that started it, so that thread must outlive the child.
    The signal may come many times, as the parent's threads die one by one.
    """
    parent = os.environ.pop(_PARENT, None)
    if parent is None:
        return
    if sys.platform == "linux":
        # The kernel can do this even while a solver holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(ending))

    def watch() -> None:
        while os.getppid() == int(parent):
            time.sleep(0.5)
        os.kill(os.getpid(), ending)

    threading.Thread(target=watch, name="follow-parent", daemon=True).start()


def signal_safe_setter(event: threading.Event) -> Callable[[], None]:
    """What a signal handler calls in place of `event.set`.

    A handler may interrupt code that holds the event's lock, such as an earlier handler, and
    would then wait for ever. `SimpleQueue.put` is made to be interrupted.
    """
    requests: SimpleQueue[None] = SimpleQueue()

    def relay() -> None:
        requests.get()
        event.set()

    threading.Thread(target=relay, name="relay-signal", daemon=True).start()
    return lambda: requests.put(None)


def configure_logging(settings: Settings) -> None:
    as_text = settings.log_format == "text" or (not settings.log_format and sys.stderr.isatty())
    tracebacks = (
        structlog.processors.format_exc_info
        if settings.log_level == "debug"
        else structlog.processors.ExceptionRenderer(lambda info: _without_messages(info[1]))
    )
    formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[
            structlog.contextvars.merge_contextvars,
            structlog.stdlib.ExtraAdder(),
            structlog.stdlib.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            tracebacks,
        ],
        processors=[
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0)
            if as_text
            else structlog.processors.JSONRenderer(),
        ],
    )
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    handler.addFilter(_shorten_errors)
    logging.basicConfig(handlers=[handler], level="WARNING", force=True)
    logging.getLogger("safelabel").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)
    # DBOS adds a handler in its own format unless its logger already has one.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
    logging.getLogger("dbos").setLevel("WARNING")


def _shorten_errors(record: logging.LogRecord) -> bool:
    """After its first line, PostgreSQL's error may quote the row that it was writing."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            str(each).partition("\n")[0] if hasattr(each, "diag") else each for each in record.args
        )
    return True


def _without_messages(error: BaseException, seen: frozenset[int] = frozenset()) -> str:
    """A traceback, causes first. Any error's message may quote a row, as a KeyError's does."""
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    seen |= {id(error)}
    earlier = [each for each in (cause, *members) if each and id(each) not in seen]
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    # These speak only of the machine and the installation.
    message = f": {error}" if isinstance(error, OSError | ImportError | MemoryError) else ""
    frames = "".join(traceback.format_tb(error.__traceback__))
    own = f"Traceback (most recent call last):\n{frames}{name}{message}"
    return "\n\nIt led to:\n\n".join([*(_without_messages(each, seen) for each in earlier), own])
