"""Every method that a job can name."""

from typing import Any

from safelabel.learning.auto import fit as auto
from safelabel.learning.method import Method
from safelabel.learning.paper.methods import l1, rls, safe_svm, ssccm, svm

_IN_ORDER = (
    auto.METHOD,
    *(l1.L1, rls.RSLAPRLS, rls.LAPRLS, rls.RLS),
    *(ssccm.LSSVM, ssccm.SSCCM, ssccm.SA_SSCCM),
    *(svm.SVM, svm.TSVM, safe_svm.S3VM_US, safe_svm.LEAD, safe_svm.S4VM),
)
"""A comparison runs them in this order, so the slowest is last."""

METHODS: dict[str, Method[Any]] = {method.name: method for method in _IN_ORDER}
