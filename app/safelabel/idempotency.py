"""A retried request gets its first answer again, and changes nothing."""

from dataclasses import dataclass

from safelabel.errors import ConflictError


@dataclass(frozen=True)
class Idempotency:
    key: str | None
    fingerprint: str
    """A hash of what the request asks for."""

    def require_same(self, earlier_fingerprint: str) -> None:
        if earlier_fingerprint != self.fingerprint:
            raise reused(self.key)


def reused(key: str | None) -> ConflictError:
    return ConflictError(f"The Idempotency-Key {key!r} was already used for a different request.")
