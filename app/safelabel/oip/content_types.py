"""Text in a tensor, read as the `content_type` that MLServer's codecs mark it with."""

from binascii import a2b_base64
from collections.abc import Callable
from datetime import datetime
from typing import Any

import jiter

from safelabel.errors import InvalidInputError
from safelabel.oip.schemas import InferenceRequest, RequestInput

DATA_FRAME = "pd"
JSON_CELLS = "pd_json"
"""How a DataFrame's column of lists, or of mixed types, is sent: each cell is JSON in a string."""


def content_type(*marked: RequestInput | InferenceRequest) -> str | None:
    """That of the first to have one."""
    stated = ((each.parameters or {}).get("content_type") for each in marked)
    return next((kind for kind in stated if isinstance(kind, str)), None)


def decoded(name: str, values: list[Any], kind: str | None) -> list[Any]:
    """Under `str`, `np`, `pd` and any unknown type, the values already are what they mean."""
    if kind not in _DECODERS:
        return values
    decode, meant = _DECODERS[kind]
    cells: list[Any] = []
    try:
        for value in values:
            cells.append(decode(value) if value and type(value) is str else value)
    except ValueError:
        raise InvalidInputError(
            f"Input {name!r} has the content_type {kind!r}, but its value {len(cells) + 1}, "
            f"{values[len(cells)]!r:.60}, is not {meant}."
        ) from None
    return cells


def _from_base64(text: str) -> str:
    return a2b_base64(text, strict_mode=True).decode()


def _from_iso(text: str) -> str | None:
    # NaT is how pandas writes a missing time.
    return None if text == "NaT" else datetime.fromisoformat(text).isoformat()


def _from_json(text: str) -> Any:
    return jiter.from_json(text.encode())


_DECODERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "base64": (_from_base64, "UTF-8 text in base64"),
    "datetime": (_from_iso, "an ISO 8601 date"),
    JSON_CELLS: (_from_json, "JSON"),
}
