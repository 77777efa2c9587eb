"""Telling a caller that their job has ended: a signed call, repeated until it is accepted.

What is owed stands in the job's row, so any worker can send it, after a restart too.
"""

import asyncio
import base64
import hmac
import logging
import time
from datetime import timedelta

import httpx
from sqlalchemy import select, update

from safelabel.errors import InvalidInputError, SetupError
from safelabel.schemas.jobs import JobAnswer
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import TrainingJob, now
from safelabel.settings import Settings, signing_key

logger = logging.getLogger(__name__)

PAUSES = (1, 4, 15, 60, 300, 1_800, 7_200, 21_600, 57_600)
"""In seconds, between attempts: about a day in all."""
_TIMEOUT_SECONDS = 10
_LEASE = timedelta(seconds=4 * _TIMEOUT_SECONDS)
"""If the worker dies while it calls, another takes over after this."""


def require_allowed(address: str, settings: Settings) -> httpx.URL:
    """Parsed by the library that will call it, so that no other reading can slip past the list."""
    try:
        url = httpx.URL(address)
        host = url.host
    except (httpx.InvalidURL, UnicodeError) as error:
        raise InvalidInputError(f"callback_url: it is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or url.userinfo or (url.port or 0) >= 2**16:
        raise InvalidInputError(
            "callback_url: it must look like https://host/path, without a user or password."
        )
    host = f"[{host}]" if ":" in host else host
    with_port = f"{host}:{url.port or (443 if url.scheme == 'https' else 80)}"
    if not {host, with_port} & settings.callback_hosts:
        raise InvalidInputError(
            f"callback_url: {with_port!r} is not among the hosts in SAFELABEL_CALLBACK_HOSTS."
        )
    return url


def send_due(db: Database, settings: Settings) -> None:
    while job := _claim(db):
        error = _call(job, settings)
        pauses = PAUSES[job.callback_attempts - 1 :] if error else ()
        due = now() + timedelta(seconds=pauses[0]) if pauses else None
        with db.write() as session:
            its = update(TrainingJob).filter_by(id=job.id, callback_attempts=job.callback_attempts)
            session.execute(its.values(callback_error=error, callback_due_at=due))
        if error:
            logger.warning("A callback failed", extra={"job": job.id, "why": error})


def _claim(db: Database) -> TrainingJob | None:
    due = select(TrainingJob).where(TrainingJob.callback_due_at <= now())
    due = due.order_by(TrainingJob.callback_due_at).limit(1)
    # Nearly always there is none, and on SQLite a write would hold up the other writers.
    with db.read() as session:
        if session.scalar(due) is None:
            return None
    with db.write() as session:
        if job := session.scalar(due.with_for_update(skip_locked=True)):
            job.callback_attempts += 1
            job.callback_due_at = now() + _LEASE
    return job


def _call(job: TrainingJob, settings: Settings) -> str | None:
    """Why it failed, if it did."""
    body = JobAnswer.model_validate(job).model_dump_json(exclude={"callback"}).encode()
    try:
        # The list may have changed since the job was submitted.
        url = require_allowed(job.callback_url or "", settings)
        answer = asyncio.run(_post(url, body, _signed_headers(job.id, body, settings)))
    except (InvalidInputError, SetupError) as error:
        return str(error)
    except TimeoutError:
        return f"No answer came within {_TIMEOUT_SECONDS} s."
    except (httpx.HTTPError, OSError) as error:
        return f"No answer came ({type(error).__name__})."
    return None if answer.is_success else f"The receiver answered {answer.status_code}."


async def _post(url: httpx.URL, body: bytes, headers: dict[str, str]) -> httpx.Response:
    """Async for one deadline: httpx times each read, and a receiver may send a byte at a time."""
    try:
        # It reads SSL_CERT_FILE, which the client's `trust_env` turns off along with the proxies.
        authorities = httpx.create_ssl_context(trust_env=url.scheme == "https")
    except OSError as error:
        raise SetupError(f"The worker's SSL_CERT_FILE cannot be used: {error.strerror}") from None
    async with (
        asyncio.timeout(_TIMEOUT_SECONDS),
        httpx.AsyncClient(verify=authorities, trust_env=False, timeout=None) as http,
        http.stream("POST", url, content=body, headers=headers, follow_redirects=False) as answer,
    ):
        return answer


def _signed_headers(job_id: str, body: bytes, settings: Settings) -> dict[str, str]:
    """As the Standard Webhooks specification has them."""
    moment, key = str(int(time.time())), signing_key(settings.callback_secret)
    signature = hmac.digest(key, f"{job_id}.{moment}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": job_id,
        "webhook-timestamp": moment,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
