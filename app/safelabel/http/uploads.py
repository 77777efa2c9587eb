"""Receiving rows, as a raw body or a multipart field, without holding a large file in memory."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import UploadFile

from safelabel.errors import InvalidInputError
from safelabel.http.downloads import FILE
from safelabel.settings import MEGABYTE
from safelabel.tabular.reader import Upload


class Row(BaseModel):
    """Values by the names of their columns."""

    model_config = ConfigDict(extra="allow")


class Rows(BaseModel):
    """The bare list, or a single row, is accepted too."""

    # Only documents the body. As a union of the three forms, generated clients could send none.
    rows: list[Row] = Field(min_length=1)


_ROW = {"id": "w001", "alcohol": 14.23, "magnesium": 127, "label": "barolo"}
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
