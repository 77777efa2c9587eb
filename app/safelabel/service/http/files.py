"""Tables in requests and answers, streamed so that no large file is held in memory."""

import hashlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import UploadFile

from safelabel.errors import InvalidInputError
from safelabel.schemas.common import AnswerFormat
from safelabel.settings import MEGABYTE
from safelabel.tables.reader import Upload

_ROW = {"id": "w001", "alcohol": 14.23, "magnesium": 127, "label": "barolo"}

FILE = {"type": "string", "format": "binary"}
"""The OpenAPI schema of raw bytes."""

_FORM = {"type": "object", "required": ["file"], "properties": {"file": FILE}}
ROWS_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "The format is told from the content, whatever type is claimed. "
        "A file may be in gzip or zip.",
        "content": {
            "application/json": {
                "schema": {"$ref": "#/components/schemas/Rows"},
                "example": {"rows": [_ROW, {"id": "w002", "alcohol": 13.2, "magnesium": None}]},
            },
            "text/csv": {
                "schema": FILE,
                "example": "id,alcohol,magnesium,label\nw001,14.23,127,barolo\nw002,13.2,,\n",
            },
            "application/x-ndjson": {"schema": FILE},
            "application/vnd.apache.parquet": {"schema": FILE},
            "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": {"schema": FILE},
            "application/octet-stream": {"schema": FILE},
            "multipart/form-data": {"schema": _FORM},
        },
    }
}

MEDIA_TYPES: dict[AnswerFormat, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
_FORMATS = {media_type: kind for kind, media_type in MEDIA_TYPES.items()}


class Row(BaseModel):
    """Values by the names of their columns."""

    model_config = ConfigDict(extra="allow")


class Rows(BaseModel):
    """The bare list, or a single row, is accepted too."""

    # Only documents the body. As a union of the three forms, generated clients could send none.
    rows: list[Row] = Field(min_length=1)


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[IO[bytes]]:
    """The whole table as a file. If the client hangs up first, nothing reads any of it."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=1) as form:
            if not isinstance(part := form.get("file"), UploadFile):
                raise InvalidInputError(
                    "A multipart body needs a file in its field `file`, with a file name."
                )
            # An option sent here would otherwise be passed over, and the file misread.
            if others := [field for field in form if field != "file"]:
                raise InvalidInputError(
                    f"A multipart body has only the field `file`, not {others[0]!r:.60}. "
                    "Options go in the query string."
                )
            yield part.file
        return
    with SpooledTemporaryFile(max_size=MEGABYTE) as file:
        async for chunk in request.stream():
            file.write(chunk)
        file.seek(0)
        yield file


async def _upload(request: Request) -> AsyncIterator[Upload]:
    async with received(request) as file:
        digest = await run_in_threadpool(hashlib.file_digest, file, "sha256")  # type: ignore[arg-type]
        yield Upload(file, digest.hexdigest())


UploadDep = Annotated[Upload, Depends(_upload)]


def also_as_files(csv_example: str) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {
        MEDIA_TYPES["csv"]: {"schema": {"type": "string"}, "example": csv_example},
        MEDIA_TYPES["parquet"]: {"schema": FILE},
    }
    return {200: {"content": content}}


def wanted_format(request: Request, stated: AnswerFormat | None) -> AnswerFormat:
    """`format` if it is given, or else what the Accept header likes best, or else JSON."""
    if stated:
        return stated
    liked: dict[AnswerFormat, float] = {"json": 0}
    for offer in request.headers.get("accept", "").lower().split(","):
        media_type, _, weight = offer.replace(" ", "").partition(";q=")
        if kind := _FORMATS.get(media_type.partition(";")[0]):
            liked[kind] = _quality(weight)
    return max(liked, key=liked.__getitem__)


def download(pieces: Iterator[bytes], kind: AnswerFormat, name: str) -> StreamingResponse:
    headers = {"Vary": "Accept"}
    if kind != "json":
        headers["Content-Disposition"] = f'attachment; filename="{name}.{kind}"'
    return StreamingResponse(pieces, media_type=MEDIA_TYPES[kind], headers=headers)


def _quality(weight: str) -> float:
    try:
        return float(weight or 1)
    except ValueError:
        return 0
