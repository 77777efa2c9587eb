"""Every failure as an RFC 9457 problem."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app import errors
from app.db.engine import UNAVAILABLE
from app.schemas import describe_faults

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_STATUSES = {
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.InvalidInputError: 422,
    errors.BusyError: 429,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["Row 12, column 'alcohol': 'high' is not a number."])


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = Problem.model_construct(title=HTTPStatus(status).phrase, status=status, detail=detail)
    retry = {"Retry-After": "5"} if status in (429, 503) else {}
    # json.dumps escapes the broken Unicode that a detail may quote from the request.
    return Response(json.dumps(vars(body)), status, {**retry, **(headers or {})}, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    expected = (*_STATUSES, *UNAVAILABLE, RequestValidationError, HTTPException, ClientDisconnect)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return problem(422, _describe_request(error))
    if isinstance(error, ClientDisconnect):
        return problem(400, "The connection closed before the whole body had arrived.")
    if isinstance(error, UNAVAILABLE):
        logger.warning("The database is unavailable: %s", getattr(error, "orig", error))
        return problem(503, "The database is unavailable. Try again shortly.")
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return problem(status, str(error))
    return problem(500, "The service failed. Its log has the cause.")


def _describe_request(error: RequestValidationError) -> str:
    faults = error.errors()
    if isinstance(error.body, bytes):
        return "body: send JSON, with the header `Content-Type: application/json`"
    if faults[0]["type"] == "json_invalid":
        return f"body: not JSON at character {faults[0]['loc'][1]}: {faults[0]['ctx']['error']}"
    # The first step of a location only says whether it is in the body, query or path.
    return describe_faults({**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in faults)
