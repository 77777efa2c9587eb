from typing import Annotated

from fastapi import APIRouter, Query, Request

from safelabel.http.dependencies import DatabaseDep, IdPath, ResourcesDep
from safelabel.http.guard import CallerDep
from safelabel.jobs import methods, service
from safelabel.jobs.dependencies import SubmissionDep, Wait, await_end
from safelabel.jobs.schemas import JobAnswer, MethodAnswer, NewJob, TrainingFilter
from safelabel.jobs.tables import TrainingJob
from safelabel.schemas import Page

router = APIRouter(prefix="/v1", tags=["Jobs"])


@router.post("/jobs", status_code=202)
def submit_job(
    resources: ResourcesDep, submission: SubmissionDep, caller: CallerDep, new: NewJob
) -> JobAnswer:
    """Train a new version of a model on the dataset as it is now."""
    job = service.submit(submission, new, resources.settings, caller.name)
    return JobAnswer.model_validate(job)


@router.get("/jobs")
def list_jobs(db: DatabaseDep, wanted: Annotated[TrainingFilter, Query()]) -> Page[JobAnswer]:
    """Training jobs, newest first."""
    return service.list_all(db, TrainingJob, wanted, JobAnswer.model_validate)


@router.get("/jobs/{job_id}")
async def get_job(request: Request, job_id: IdPath, wait: Wait = 0) -> JobAnswer:
    """Its status, stage and progress."""
    return JobAnswer.model_validate(await await_end(request, TrainingJob, job_id, wait))


@router.post("/jobs/{job_id}/cancel")
def cancel_job(db: DatabaseDep, job_id: IdPath) -> JobAnswer:
    """Stop it. A job that has already ended stays as it is."""
    return JobAnswer.model_validate(service.cancel(db, TrainingJob, job_id))


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(db: DatabaseDep, job_id: IdPath) -> None:
    """Forget a job that has ended. The version that it made stays."""
    service.delete(db, TrainingJob, job_id)


@router.get("/methods")
def list_methods() -> Page[MethodAnswer]:
    """Each method, with its supervised twin, the schema of its parameters and its limits."""
    return methods.list_all()
