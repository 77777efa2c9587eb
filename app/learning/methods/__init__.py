"""Every method that a job can name."""

from typing import Any

from app.learning.contract import Method
from app.learning.methods import (
    auto,
    l1,
    laprls,
    lead,
    lssvm,
    rls,
    rslaprls,
    s3vm_us,
    s4vm,
    sa_ssccm,
    ssccm,
    svm,
    tsvm,
)

_MODULES = (auto, l1, rslaprls, laprls, rls, s4vm, s3vm_us, lead, tsvm, svm, sa_ssccm, ssccm, lssvm)

METHODS: dict[str, Method[Any]] = {module.METHOD.name: module.METHOD for module in _MODULES}
