"""The web page: static files that hold no data, and call the API like any other client."""

import base64
import hashlib
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.responses import Response
from starlette.types import Scope

_FOLDER = Path(__file__).parent / "static"
_INDEX = _FOLDER / "index.html"
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


class _Files(StaticFiles):
    def __init__(self, headers: dict[str, str]) -> None:
        super().__init__(directory=_FOLDER)
        self._headers = headers

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(self._headers)
        return response


def install(app: FastAPI) -> None:
    headers = {
        "Content-Security-Policy": f"{_POLICY}; script-src 'self' '{_import_map_hash()}'",
        # Without this a browser may mix the modules of two releases.
        "Cache-Control": "no-cache",
    }

    @app.get("/", include_in_schema=False)
    async def index() -> FileResponse:
        return FileResponse(_INDEX, headers=headers)

    app.mount("/static", _Files(headers))


def _import_map_hash() -> str:
    """Browsers take an import map only inline, so the policy has to name it."""
    after_tag = _INDEX.read_text(encoding="utf-8").partition('<script type="importmap">')[2]
    digest = hashlib.sha256(after_tag.partition("</script>")[0].encode()).digest()
    return f"sha256-{base64.b64encode(digest).decode()}"
