"""Failures that a user can act on. Each message names the cause; none knows about HTTP."""

import warnings
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any


class SafelabelError(Exception):
    """Base of the errors whose message is written for the user."""

    facts: Mapping[str, Any] = MappingProxyType({})
    """What a program can use of it, beside the message."""


class SafelabelWarning(UserWarning):
    """Something was left out, merged or guessed."""


class InvalidInputError(SafelabelError, ValueError):
    """The data or the parameters cannot be used as they are."""


class TooLargeError(InvalidInputError):
    """The input is past a stated limit."""


class NotFoundError(SafelabelError):
    """Nothing has that name or id."""


class ConflictError(SafelabelError):
    """The request contradicts what is already stored."""


class NotBetterError(ConflictError):
    """A version did not beat the one that it was to replace."""

    def __init__(self, message: str, comparison: dict[str, Any]) -> None:
        super().__init__(message)
        self.comparison = comparison
        self.facts = {"comparison": comparison}


class BusyError(SafelabelError):
    """The service has too much waiting. The same request may succeed later."""


class SetupError(SafelabelError):
    """A setting or the database keeps the service from starting."""


class ServiceError(SafelabelError):
    """A running service refused a request, could not be reached, or reported a failed job."""

    def __init__(
        self, message: str, status: int | None = None, problem: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        """Of HTTP, if it answered with an error."""
        self.problem = problem or {}
        """All of that answer."""


class UnauthenticatedError(SafelabelError):
    """The request needs a valid API key."""


class ForbiddenError(SafelabelError):
    """This caller may not make this request."""


class UnreadableModelError(ConflictError):
    def __init__(self, fault: str) -> None:
        super().__init__(
            f"The stored model cannot be read: {fault}. If a newer safelabel stored it, upgrade. "
            "Otherwise it is damaged: restore it from a backup, or train it again."
        )
        self.fault = fault


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, SafelabelWarning, stacklevel=3)
