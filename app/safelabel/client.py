"""The command line's client for a running service."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx

from safelabel.errors import SafelabelError

Json = dict[str, Any]

_RETRIES = 5


class ServiceError(SafelabelError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, url: str, api_key: str | None = None) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise ServiceError("The API key has characters that no key has.")
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        try:
            # A proxy named in the environment cannot reach this machine's loopback.
            local = httpx.URL(self.url).host in ("localhost", "127.0.0.1", "::1")
            self._http = httpx.Client(
                base_url=self.url,
                headers=headers,
                timeout=httpx.Timeout(600, connect=10),
                trust_env=not local,
            )
        except httpx.InvalidURL as error:
            raise ServiceError(f"{url!r} is not a URL: {error}") from None

    def get(self, path: str, **query: Any) -> Json:
        return self.json("GET", path, params=query)

    def items(self, path: str, **query: Any) -> Iterator[Json]:
        """Of all pages."""
        cursor = ""
        while cursor is not None:
            page = self.get(path, cursor=cursor, **query)
            yield from page["items"]
            cursor = page["next"]

    def json(self, verb: str, path: str, **options: Any) -> Json:
        answer = self.send(verb, path, **options)
        try:
            body: Json = answer.json()
        except ValueError:
            raise ServiceError(f"What answers at {self.url} is not safelabel.") from None
        return body

    def send(self, verb: str, path: str, **options: Any) -> httpx.Response:
        try:
            answer = self._http.request(verb, path, **options)
        except httpx.TransportError as error:
            raise self._no_answer(error) from None
        if answer.is_error:
            raise ServiceError(_detail(answer), answer.status_code)
        return answer

    def upload(self, path: str, file: Path, on_sent: Callable[[int], None], **options: Any) -> Json:
        return self.json("POST", path, content=file_chunks(file, on_sent), **options)

    def save(self, verb: str, path: str, target: Path, **options: Any) -> None:
        """Stream an answer to a file, which appears only once it is whole."""
        partial = target.with_name(f".{target.name}.partial")
        try:
            with partial.open("wb") as file, self._http.stream(verb, path, **options) as answer:
                if answer.is_error:
                    answer.read()
                    raise ServiceError(_detail(answer), answer.status_code)
                file.writelines(answer.iter_bytes())
            partial.replace(target)
        except httpx.TransportError as error:
            raise self._no_answer(error) from None
        except OSError as error:
            raise ServiceError(f"Cannot write {target}: {error.strerror}") from None
        finally:
            partial.unlink(missing_ok=True)

    def submit(self, route: str, job: Json) -> Json:
        key = {"Idempotency-Key": uuid4().hex}
        return _patiently(lambda: self.json("POST", route, json=job, headers=key))

    def follow(self, route: str, job: Json) -> Iterator[Json]:
        """The job's state now and then, the last being its end."""
        path = f"{route}/{job['id']}"
        while job["status"] in ("queued", "running"):
            job = _patiently(lambda: self.get(path, wait=0.3))
            yield job

    def _no_answer(self, error: httpx.TransportError) -> ServiceError:
        return ServiceError(
            f"No answer from {self.url} ({error}). Is `safelabel serve` running there?"
        )


def file_chunks(file: Path, on_sent: Callable[[int], None]) -> Iterator[bytes]:
    with file.open("rb") as source:
        while chunk := source.read(2**20):
            yield chunk
            on_sent(len(chunk))


def _patiently(call: Callable[[], Json]) -> Json:
    """Ride out a restart of the service, for a call that is safe to repeat."""
    for retry in range(_RETRIES):
        try:
            return call()
        except ServiceError as error:
            if error.status not in (None, 429, 502, 503):
                raise
            time.sleep(2**retry)
    return call()


def _detail(answer: httpx.Response) -> str:
    try:
        return str(answer.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"{answer.url} answered {answer.status_code} {answer.reason_phrase}."
