from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query
from fastapi.responses import HTMLResponse
from starlette.convertors import PathConvertor, register_url_convertor

from app.access.schemas import Scope
from app.audit import comparison, evaluation, evidence, explanation, report, survey
from app.audit.schemas import (
    Comparison,
    Evaluation,
    Evidence,
    Explanations,
    RowMap,
    Suggestion,
)
from app.audit.subject import Subject
from app.schemas import NAME_PATTERN, PRINTABLE, Page
from app.tabular.limits import Limits
from app.tabular.options import LabeledReadOptions, ReadOptions
from app.tabular.reader import Upload, read_table
from app.tabular.source import Source
from app.web.dependencies import DatabaseDep, ModelPath, Resources, ResourcesDep, VersionPath
from app.web.guard import Guard
from app.web.uploads import ROWS_BODY, UploadDep

router = APIRouter(prefix="/v1/models/{name}/versions/{version}", tags=["Audit"])

_ALSO_PREDICTS = [Depends(Guard(Scope.PREDICT))]
_HTML: dict[str, Any] = {"content": {"text/html": {"example": "<!doctype html>…"}}}


def _subject(resources: ResourcesDep, name: ModelPath, version: VersionPath) -> Subject:
    return Subject.load(resources.db, resources.models, name, version)


SubjectDep = Annotated[Subject, Depends(_subject)]


def _read(resources: Resources, subject: Subject, upload: Upload, options: ReadOptions) -> Source:
    expected = subject.snapshot.table_schema.names
    return read_table(upload.file, options, Limits.of(resources.settings), expected)


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # An id may hold slashes, and line breaks too.


register_url_convertor("text", _AnyText())


@router.get("/samples/{sample_id:text}")
def get_sample(
    subject: SubjectDep, sample_id: Annotated[str, Path(pattern=PRINTABLE, examples=["w009"])]
) -> Evidence:
    """One training row, by your own id for it, with the evidence for and against its label."""
    return evidence.gather(subject, sample_id)


@router.post("/explain", openapi_extra=ROWS_BODY, dependencies=_ALSO_PREDICTS)
def explain(
    resources: ResourcesDep,
    subject: SubjectDep,
    upload: UploadDep,
    options: Annotated[ReadOptions, Query()],
) -> Explanations:
    """Predict up to 20 rows, each with the labeled rows that moved its prediction most."""
    return explanation.explain(subject, _read(resources, subject, upload, options), options)


@router.post("/evaluate", openapi_extra=ROWS_BODY, dependencies=_ALSO_PREDICTS)
def evaluate(
    resources: ResourcesDep,
    subject: SubjectDep,
    upload: UploadDep,
    options: Annotated[LabeledReadOptions, Query()],
) -> Evaluation:
    """Score the version and its twin on a labeled test file."""
    source = _read(resources, subject, upload, options)
    return evaluation.evaluate(subject, source, options)


@router.get("/label-next")
def label_next(
    subject: SubjectDep, limit: Annotated[int, Query(ge=1, le=1_000)] = 20
) -> Page[Suggestion]:
    """A varied batch of the unlabeled rows whose labels would help most, the best first."""
    return survey.label_next(subject, limit)


@router.get("/map")
def get_map(subject: SubjectDep) -> RowMap:
    """Up to 1,500 labeled and 1,500 unlabeled rows on their first two principal axes."""
    return survey.row_map(subject)


@router.get("/comparison")
def compare(
    db: DatabaseDep,
    name: ModelPath,
    version: VersionPath,
    base: Annotated[
        str, Query(pattern=NAME_PATTERN, description="The version to compare with.", examples=["1"])
    ],
    limit: Annotated[int, Query(ge=1, le=10_000, description="Of each list of changes.")] = 100,
) -> Comparison:
    """The predictions and risks that changed on the rows that two versions share."""
    return comparison.compare(db, name, version, base, limit)


@router.get("/report", response_class=HTMLResponse, responses={200: _HTML})
def get_report(db: DatabaseDep, name: ModelPath, version: VersionPath) -> HTMLResponse:
    """A self-contained audit report: hashes, settings, verdict, flags, reviews and aliases."""
    number, html = report.render(db, name, version)
    disposition = f'inline; filename="{name}-v{number}-audit.html"'
    return HTMLResponse(html, headers={"Content-Disposition": disposition})
