from dataclasses import dataclass
from enum import StrEnum

from safelabel.errors import ForbiddenError


class Scope(StrEnum):
    PREDICT = "predict"
    READ = "read"
    WRITE = "write"


@dataclass(frozen=True)
class Caller:
    name: str
    scopes: frozenset[str]

    def require(self, *any_of: Scope) -> None:
        if self.scopes.isdisjoint(any_of):
            lacking = " or ".join(f"`{scope}`" for scope in any_of)
            raise ForbiddenError(f"The API key {self.name!r} lacks the scope {lacking}.")


ANONYMOUS = Caller("anonymous", frozenset(Scope))
