"""Every method that a job can name."""

from typing import Any

from app.learning.contract import Method
from app.learning.methods import auto, l1, laprls, rls, rslaprls

METHODS: dict[str, Method[Any]] = {
    method.name: method
    for method in (auto.METHOD, l1.METHOD, rslaprls.METHOD, laprls.METHOD, rls.METHOD)
}
