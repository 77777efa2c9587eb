"""Logs on standard error: a JSON object a line, or plain text in a terminal.

A log outlives the rows that it speaks of, and no erasure reaches it. So it quotes none.
"""

import logging
import sys
import traceback

import structlog

from safelabel.settings import Settings


def configure(settings: Settings) -> None:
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
