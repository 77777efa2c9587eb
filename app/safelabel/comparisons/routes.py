from typing import Annotated

from fastapi import APIRouter, Query, Request

from safelabel.comparisons import service
from safelabel.comparisons.schemas import MethodComparison, NewComparison
from safelabel.http.dependencies import DatabaseDep, IdPath
from safelabel.jobs import service as jobs
from safelabel.jobs.dependencies import SubmissionDep, Wait, await_end
from safelabel.jobs.schemas import JobFilter
from safelabel.jobs.tables import ComparisonJob
from safelabel.schemas import Page

router = APIRouter(prefix="/v1/comparisons", tags=["Comparing methods"])


@router.post("", status_code=202)
def compare_methods(submission: SubmissionDep, new: NewComparison) -> MethodComparison:
    """Try methods on the same held-out folds of the dataset's labels. It makes no model."""
    return MethodComparison.model_validate(service.submit(submission, new))


@router.get("")
def list_comparisons(
    db: DatabaseDep, wanted: Annotated[JobFilter, Query()]
) -> Page[MethodComparison]:
    """Newest first."""
    return jobs.list_all(db, ComparisonJob, wanted, MethodComparison.model_validate)


@router.get("/{job_id}")
async def get_comparison(request: Request, job_id: IdPath, wait: Wait = 0) -> MethodComparison:
    """Its progress, and the results of the methods that have ended."""
    return MethodComparison.model_validate(await await_end(request, ComparisonJob, job_id, wait))


@router.post("/{job_id}/cancel")
def cancel_comparison(db: DatabaseDep, job_id: IdPath) -> MethodComparison:
    """Stop it, and keep the results so far. One that has already ended stays as it is."""
    return MethodComparison.model_validate(jobs.cancel(db, ComparisonJob, job_id))


@router.delete("/{job_id}", status_code=204)
def delete_comparison(db: DatabaseDep, job_id: IdPath) -> None:
    """Forget a comparison that has ended, with its results."""
    jobs.delete(db, ComparisonJob, job_id)
