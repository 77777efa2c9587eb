"""Receiving rows, as a raw body or a multipart field, without holding a large file in memory."""

import hashlib
from collections.abc import AsyncIterator
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from app.errors import InvalidInputError, TooLargeError
from app.settings import MEGABYTE
from app.tabular.reader import Upload
from app.web.dependencies import ResourcesDep

_FILE = {"type": "string", "format": "binary"}
_ROW = {"id": "w001", "alcohol": 14.23, "magnesium": 127, "label": "barolo"}

ROWS_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {
                "schema": {
                    "type": "object",
                    "required": ["rows"],
                    "properties": {"rows": {"type": "array", "items": {"type": "object"}}},
                },
                "example": {"rows": [_ROW, {"id": "w002", "alcohol": 13.2, "magnesium": None}]},
            },
            "text/csv": {
                "schema": {"type": "string"},
                "example": "id,alcohol,magnesium,label\nw001,14.23,127,barolo\nw002,13.2,,\n",
            },
            "application/x-ndjson": {
                "schema": {"type": "string"},
                "example": '{"id": "w001", "alcohol": 14.23, "magnesium": 127}\n',
            },
            "application/vnd.apache.parquet": {"schema": _FILE},
            "multipart/form-data": {
                "schema": {"type": "object", "required": ["file"], "properties": {"file": _FILE}}
            },
        },
    }
}


async def _upload(request: Request, resources: ResourcesDep) -> AsyncIterator[Upload]:
    request = _limited(request, resources.settings.max_upload_mb)
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=1) as form:
            if not isinstance(part := form.get("file"), UploadFile):
                raise InvalidInputError("A multipart body needs a file in its field `file`.")
            digest = await run_in_threadpool(hashlib.file_digest, part.file, "sha256")  # type: ignore[arg-type]
            part.file.seek(0)
            yield Upload(part.file, digest.hexdigest())
        return
    with SpooledTemporaryFile(max_size=MEGABYTE) as file:
        digest = hashlib.sha256()
        async for chunk in request.stream():
            digest.update(chunk)
            file.write(chunk)
        file.seek(0)
        yield Upload(file, digest.hexdigest())


def _limited(request: Request, max_mb: int) -> Request:
    """The same request, refused as soon as its declared or actual size passes the limit."""
    received = 0

    def check(size: int) -> None:
        if size > max_mb * MEGABYTE:
            raise TooLargeError(f"The body is over {max_mb:,} MB (SAFELABEL_MAX_UPLOAD_MB).")

    async def receive() -> Any:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


UploadDep = Annotated[Upload, Depends(_upload)]
