"""Submitting a comparison. From then on it is a job like any other."""

from safelabel.comparisons.schemas import NewComparison
from safelabel.errors import InvalidInputError
from safelabel.jobs import methods
from safelabel.jobs.extent import Extent
from safelabel.jobs.submission import Submission
from safelabel.jobs.tables import ComparisonJob, Job
from safelabel.learning.evaluation.comparison import TOO_FEW_LABELS
from safelabel.learning.methods import METHODS


def submit(submission: Submission, new: NewComparison) -> Job:
    """Refuse what can be seen to fail, and queue the rest."""
    chosen = {name: methods.find(name, "methods") for name in new.methods or METHODS}
    given = []
    for name, params in new.params.items():
        method = methods.find(name, "params")
        if name not in chosen:
            raise InvalidInputError(f"params: {name!r} is not among the chosen `methods`.")
        given.append(methods.read_params(method, params, f"params.{name}"))

    def plan(extent: Extent) -> Job:
        limit = submission.memory_limit
        if sum(labels > 1 for labels in extent.counts.classes.values()) < 2:
            raise InvalidInputError(TOO_FEW_LABELS)
        # Only a method that nobody named is passed over.
        for name in new.methods or new.params:
            methods.require_fits(chosen[name], extent, limit)
        for each in given:
            each.require_suited_to(extent.counts.rows)
        reasons = {
            name: methods.why_too_large(method, extent, limit) for name, method in chosen.items()
        }
        left_out = {name: reason for name, reason in reasons.items() if reason}
        if not (fitting := [name for name in chosen if name not in left_out]):
            raise InvalidInputError(" ".join(left_out.values()))
        return ComparisonJob(
            **new.model_dump(exclude={"methods"}), methods=fitting, left_out=left_out
        )

    return submission.enqueue(new, plan)
