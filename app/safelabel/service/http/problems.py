"""Every failure as an RFC 9457 problem, or under /v2 in the Open Inference Protocol's shape."""

import json
import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from tempfile import gettempdir
from typing import Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from safelabel import errors
from safelabel.schemas.common import describe_faults
from safelabel.service.db import blobs
from safelabel.service.db.engine import (
    LEAST_ROOM,
    UNAVAILABLE,
    Database,
    is_database_full,
    is_folder_full,
)

Disk = Literal["database", "temporary"]

FULL: dict[Disk, str] = {
    "database": "The database's disk is full. Free some space, or delete datasets or models.",
    "temporary": "The disk of the service's temporary folder is full. Free some space there, or "
    "point TMPDIR at a larger one.",
}

logger = logging.getLogger(__name__)
MEDIA_TYPE = "application/problem+json"
_LONGEST_DETAIL = 4_000
_STATUSES: dict[type[Exception], int] = {
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.InvalidInputError: 422,
    errors.BusyError: 429,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "5"},
}


def full_disks(db: Database) -> list[Disk]:
    """Fails unless the database answers."""
    blobs.ping(db)
    has_room: dict[Disk, bool] = {
        "database": _database_has_room(db),
        "temporary": _folder_has_room(),
    }
    return [disk for disk in has_room if not has_room[disk]]


def _database_has_room(db: Database) -> bool:
    if (room := db.room()) is not None and room < LEAST_ROOM:
        return False
    # Neither PostgreSQL nor a quota says when there is room again, so we try.
    if db.ran_out_of_room:
        with suppress(OperationalError), blobs.staged(db, os.urandom(LEAST_ROOM)):
            db.ran_out_of_room = False
    return not db.ran_out_of_room


def _folder_has_room() -> bool:
    try:
        return shutil.disk_usage(gettempdir()).free >= LEAST_ROOM
    except FileNotFoundError:
        # Python found no folder in which it could write a few bytes.
        return False


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["Row 12, column 'alcohol': 'high' is not a number."])


class InferenceError(BaseModel):
    error: str = Field(examples=["Column 'alcohol' is missing."])


def own_path(scope: Scope) -> str:
    """The request's path without the proxy's prefix."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def speaks_inference_protocol(path: str) -> bool:
    return path == "/v2" or path.startswith("/v2/")


def failure(
    path: str, status: int, detail: str, headers: Mapping[str, str] | None = None, **more: object
) -> Response:
    body: BaseModel
    if len(detail) > _LONGEST_DETAIL:
        # What it quotes is in the middle, and what is wrong with that at the end.
        detail = f"{detail[: _LONGEST_DETAIL // 2]} … {detail[-_LONGEST_DETAIL // 2 :]}"
    if speaks_inference_protocol(path):
        body, media_type = InferenceError.model_construct(error=detail), "application/json"
        status = 400 if status == 422 else status
    else:
        title = HTTPStatus(status).phrase
        body, media_type = (
            Problem.model_construct(title=title, status=status, detail=detail),
            MEDIA_TYPE,
        )
    # json.dumps escapes the broken Unicode that a detail may quote from the request.
    text = json.dumps(vars(body) | more)
    return Response(text, status, headers or _HEADERS.get(status), media_type)


def install(app: FastAPI) -> None:
    of_requests = (RequestValidationError, HTTPException, ClientDisconnect)
    for kind in (*_STATUSES, *UNAVAILABLE, OSError, *of_requests):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    more = error.facts if isinstance(error, errors.SafelabelError) else {}
    status, detail = _explain(error)
    return failure(own_path(request.scope), status, detail, getattr(error, "headers", None), **more)


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 422, _describe_request(error)
    if isinstance(error, ClientDisconnect):
        return 400, "The connection closed before the request could be served."
    if is_database_full(error) or is_folder_full(error):
        cause = FULL["database" if is_database_full(error) else "temporary"]
        logger.error("%s (%s)", cause, getattr(error, "orig", error))
        return 507, cause
    if isinstance(error, OSError):
        raise error
    if isinstance(error, UNAVAILABLE):
        logger.warning("The database is unavailable: %s", getattr(error, "orig", error))
        return 503, "The database is unavailable. Try again shortly."
    return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), str(error)


def _describe_request(error: RequestValidationError) -> str:
    faults = error.errors()
    if isinstance(error.body, bytes):
        return "body: send JSON, with the header `Content-Type: application/json`"
    if faults[0]["type"] == "json_invalid":
        return f"body: not JSON at character {faults[0]['loc'][1]}: {faults[0]['ctx']['error']}"
    # The first step of a location only says whether it is in the body, query or path.
    return describe_faults({**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in faults)
