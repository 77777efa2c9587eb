"""Requests to a running service: repeated where that is safe, and their errors put in words."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from itertools import count
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import quote
from uuid import uuid4

import httpx
from pydantic import BaseModel, ValidationError
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from safelabel import frames, home
from safelabel.errors import ServiceError
from safelabel.schemas.common import Page

Answer = TypeVar("Answer", bound=BaseModel)

_PASSING = (429, 502, 503, 504)
_LONGEST_PAUSE_SECONDS = 300
"""Asked to wait longer, it raises, where it would seem to hang."""
_PIECE_BYTES = 2**20

ShowProgress = Callable[[str, float], None]
"""Told the stage, and the share that is done."""


def path(*steps: object) -> str:
    """Steps of dots alone are escaped too, or an id like `..` would lead up the path."""
    quoted = (quote(str(step), safe="") for step in steps)
    return "/v1/" + "/".join(
        each if each.strip(".") else each.replace(".", "%2E") for each in quoted
    )


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def once() -> dict[str, Any]:
    """The options of a request that the service carries out once, however often it comes."""
    return {"headers": {"Idempotency-Key": uuid4().hex}, "repeatable": True}


class OwnersKey(httpx.Auth):
    """The key in the home folder, for a request to where that home's `serve` listens.

    It looks each time, since that `serve` may have ended, and another user have taken its port.
    """

    def __init__(self) -> None:
        self._home = home.from_environment()

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        asked = request.url
        for ours in map(httpx.URL, home.addresses(self._home)):
            host = ours.host if asked.host == "localhost" else asked.host
            is_ours = (asked.scheme, host, asked.port) == (ours.scheme, ours.host, ours.port)
            if is_ours and (key := home.read_key(self._home)):
                # `localhost` stands for two addresses, and someone else may listen on the other.
                request.url = asked.copy_with(host=ours.host)
                request.headers["Authorization"] = f"Bearer {key}"
                break
        yield request


class Connection:
    def __init__(self, url: str, api_key: str | None, retries: int, progress: bool) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self.shows_progress = progress
        self._retries, self._has_answered = retries, False
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise ServiceError("The API key has characters that no key has.")
        try:
            address = httpx.URL(self.url)
            local = home.is_loopback(address.host)
            self.http = httpx.Client(
                base_url=self.url,
                headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
                auth=OwnersKey() if local and not (api_key or address.userinfo) else None,
                timeout=httpx.Timeout(600, connect=10),
                # A proxy named in the environment cannot reach this machine's loopback.
                trust_env=not local,
                # It reads SSL_CERT_FILE, which `trust_env` would turn off along with the proxies.
                verify=httpx.create_ssl_context(trust_env=not local or address.scheme == "https"),
            )
        except httpx.InvalidURL as error:
            raise ServiceError(f"{url!r} is not a URL: {error}") from None
        except OSError as error:
            raise ServiceError(f"SSL_CERT_FILE cannot be used: {error.strerror}") from None

    def get(self, kind: type[Answer], path: str, **query: Any) -> Answer:
        return self.ask(kind, "GET", path, params=query)

    def ask(self, kind: type[Answer], verb: str, path: str, **options: Any) -> Answer:
        try:
            return kind.model_validate_json(self.read(verb, path, **options))
        except ValidationError:
            raise ServiceError(f"What answers at {self.url} is not this safelabel.") from None

    def query(self, kind: type[Answer], path: str, rows: frames.Rows, **query: Any) -> Answer:
        """Ask about some rows. The service stores nothing, so the request may be repeated."""
        return self.ask(kind, "POST", path, rows=rows, params=query, repeatable=True)

    def items(
        self, kind: type[Answer], path: str, limit: int | None = None, **query: Any
    ) -> list[Answer]:
        """From page after page, up to `limit`."""
        found: list[Answer] = []
        cursor: str | None = ""
        while cursor is not None and len(found) != limit:
            size = 1_000 if limit is None else min(limit - len(found), 1_000)
            page = self.get(Page[kind], path, limit=size, cursor=cursor or None, **query)  # type: ignore[valid-type]
            found += page.items
            cursor = page.next
        return found

    def read(self, verb: str, path: str, **options: Any) -> bytes:
        return self._send(httpx.Response.read, verb, path, **options)

    def save(self, target: str | Path, verb: str, path: str, **options: Any) -> Path:
        """Stream an answer to a file, which appears only once it is whole."""
        partial = (target := Path(target)).with_name(f".{uuid4().hex}.partial")

        def write(answer: httpx.Response) -> bytes:
            file.seek(0)
            file.truncate()
            file.writelines(answer.iter_bytes())
            return b""

        try:
            with partial.open("xb") as file:
                self._send(write, verb, path, **options)
            return partial.replace(target)
        except OSError as error:
            if error.filename not in (None, str(partial)):
                raise
            raise ServiceError(f"Cannot write {target}: {error.strerror}") from None
        finally:
            partial.unlink(missing_ok=True)

    def _send(
        self,
        take: Callable[[httpx.Response], bytes],
        verb: str,
        path: str,
        *,
        rows: frames.Rows = None,
        repeatable: bool = False,
        **options: Any,
    ) -> bytes:
        """A request that may have been carried out is sent again only if it is `repeatable`."""
        options = _encoded(**options)
        with self._body(rows) as content:
            for retry in count():
                pause = min(2**retry / 2, 30)
                try:
                    with self.http.stream(verb, path, **options | content()) as answer:
                        self._has_answered = True
                        if answer.is_success:
                            return take(answer)
                        error, may_pass = _refusal(answer), answer.status_code in _PASSING
                    pause = max(pause, _retry_after(answer))
                    may_pass &= (repeatable or verb == "GET") and pause <= _LONGEST_PAUSE_SECONDS
                except httpx.TransportError as cause:
                    error = ServiceError(
                        f"No answer from {self.url} ({cause}). Is `safelabel serve` running there?"
                    )
                    # An address that has never answered is more likely wrong than restarting.
                    never_left = isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout)
                    may_pass = self._has_answered if never_left else repeatable or verb == "GET"
                if not may_pass or retry >= self._retries:
                    break
                time.sleep(pause)
        raise error

    @contextmanager
    def _body(self, rows: frames.Rows) -> Iterator[Callable[[], dict[str, Any]]]:
        if rows is None:
            yield dict
            return
        with closing(frames.opened(rows)) as file:
            size = file.seek(0, 2)
            with progress_bar(self.shows_progress and size > _PIECE_BYTES) as show:
                yield lambda: {"content": _pieces(file, size, show)}


def _encoded(
    json: Any = None, params: Mapping[str, Any] | None = None, headers: dict[str, str] | None = None
) -> dict[str, Any]:
    """httpx knows neither dates nor NumPy's scalars, and would send None as an empty value."""
    query = frames.plain(given(**params or {}))
    return {"json": frames.plain(json), "params": query, "headers": headers}


def _pieces(file: IO[bytes], size: int, show: ShowProgress) -> Iterator[bytes]:
    file.seek(0)
    while piece := file.read(_PIECE_BYTES):
        yield piece
        show("sending", file.tell() / size)


def _retry_after(answer: httpx.Response) -> float:
    """In seconds. The header has either those or a date."""
    value = answer.headers.get("retry-after", "")
    if value.isdecimal():
        return float(value)
    with suppress(ValueError, OverflowError):
        if moment := parsedate_tz(value):
            return mktime_tz(moment) - time.time()
    return 0


def _refusal(answer: httpx.Response) -> ServiceError:
    answer.read()
    try:
        problem = answer.json()
        return ServiceError(str(problem["detail"]), answer.status_code, problem)
    except (ValueError, KeyError, TypeError):
        message = f"{answer.url} answered {answer.status_code} {answer.reason_phrase}."
        return ServiceError(message, answer.status_code)


@contextmanager
def progress_bar(is_shown: bool) -> Iterator[ShowProgress]:
    if not is_shown:
        yield lambda _stage, _done: None
        return
    columns = (
        TextColumn("{task.description:<30}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
    )
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True)) as progress:
        task = progress.add_task("", total=1)
        yield lambda stage, done: progress.update(task, description=stage, completed=done)
