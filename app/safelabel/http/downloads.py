"""Answering with a table as JSON, CSV or Parquet, whichever the client asked for."""

from collections.abc import Iterator
from typing import Any

from fastapi import Request
from fastapi.responses import StreamingResponse

from safelabel.schemas import AnswerFormat

MEDIA_TYPES: dict[AnswerFormat, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
_FORMATS = {media_type: kind for kind, media_type in MEDIA_TYPES.items()}

FILE = {"type": "string", "format": "binary"}
"""The OpenAPI schema of raw bytes."""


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
