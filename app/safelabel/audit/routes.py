from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query
from fastapi.responses import HTMLResponse
from starlette.convertors import PathConvertor, register_url_convertor

from safelabel.access.schemas import Scope
from safelabel.audit import (
    comparison,
    evaluation,
    evidence,
    explanation,
    report,
    row_map,
    suggestions,
)
from safelabel.audit.audited_version import AuditedVersion
from safelabel.audit.schemas import (
    Comparison,
    Evaluation,
    Evidence,
    Explanations,
    RowMap,
    Suggestion,
)
from safelabel.http.dependencies import DatabaseDep, LimitsDep, ModelPath, VersionPath
from safelabel.http.guard import CallerDep, Guard
from safelabel.http.turns import HEAVY
from safelabel.http.uploads import ROWS_BODY, UploadDep
from safelabel.models.dependencies import CacheDep
from safelabel.models.service import load_version
from safelabel.monitoring.dependencies import UP_TO_DATE
from safelabel.predictions import coverage
from safelabel.predictions.inputs import expected_by
from safelabel.predictions.schemas import Coverage, Deciding
from safelabel.schemas import NAME_PATTERN, PRINTABLE, Page
from safelabel.tabular.expected import Expected
from safelabel.tabular.options import LabeledReadOptions, ReadOptions
from safelabel.tabular.reader import read_table

router = APIRouter(prefix="/v1/models/{name}/versions/{version}", tags=["Audit"])

_ALSO_PREDICTS = [Depends(Guard(Scope.PREDICT))]
_HTML: dict[str, Any] = {"content": {"text/html": {"example": "<!doctype html>…"}}}


def _audited(
    db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath
) -> AuditedVersion:
    return AuditedVersion.load(db, cache, name, version)


AuditedDep = Annotated[AuditedVersion, Depends(_audited)]


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # An id may hold slashes, and line breaks too.


register_url_convertor("text", _AnyText())


@router.get("/samples/{sample_id:text}")
def get_sample(
    audited: AuditedDep, sample_id: Annotated[str, Path(pattern=PRINTABLE, examples=["w009"])]
) -> Evidence:
    """One training row, by your own id for it, with the evidence for and against its label."""
    return evidence.gather(audited, sample_id)


@router.post("/explain", openapi_extra=ROWS_BODY, dependencies=_ALSO_PREDICTS)
def explain(
    limits: LimitsDep,
    caller: CallerDep,
    audited: AuditedDep,
    upload: UploadDep,
    options: Annotated[ReadOptions, Query()],
) -> Explanations:
    """Predict up to 20 rows, each with the labeled rows that moved its prediction most."""
    source = read_table(upload.file, options, limits, expected_by(audited.artifact))
    return explanation.explain(audited, caller, source, options)


@router.post("/evaluate", openapi_extra=ROWS_BODY, dependencies=_ALSO_PREDICTS)
def evaluate(
    limits: LimitsDep,
    caller: CallerDep,
    audited: AuditedDep,
    upload: UploadDep,
    options: Annotated[LabeledReadOptions, Query()],
) -> Evaluation:
    """Score the version and its twin on a labeled test file."""
    source = read_table(upload.file, options, limits, Expected.of(audited.snapshot.table_schema))
    return evaluation.evaluate(audited, caller, source, options)


@router.get("/label-next", dependencies=[HEAVY])
def label_next(
    audited: AuditedDep, limit: Annotated[int, Query(ge=1, le=1_000)] = 20
) -> Page[Suggestion]:
    """A varied batch of the unlabeled rows whose labels would help most, the best first."""
    return suggestions.label_next(audited, limit)


@router.get("/coverage")
def get_coverage(
    db: DatabaseDep,
    cache: CacheDep,
    name: ModelPath,
    version: VersionPath,
    asked: Annotated[Deciding, Query()],
) -> Coverage:
    """The share of rows that each precision would accept, and each class's precision and recall."""
    return coverage.of_version(load_version(db, cache, name, version), asked)


@router.get("/map", dependencies=[HEAVY])
def get_map(audited: AuditedDep) -> RowMap:
    """Up to 1,500 labeled and 1,500 unlabeled rows on their first two principal axes."""
    return row_map.draw(audited)


@router.get("/comparison", dependencies=[HEAVY])
def compare(
    db: DatabaseDep,
    name: ModelPath,
    version: VersionPath,
    base: Annotated[
        str, Query(pattern=NAME_PATTERN, description="The version to compare with.", examples=["1"])
    ],
    limit: Annotated[int, Query(ge=1, le=10_000, description="Of each list of changes.")] = 100,
) -> Comparison:
    """The rows, labels, predictions and risks that changed: their totals, and the first of each."""
    return comparison.compare(db, name, version, base, limit)


@router.get(
    "/report", response_class=HTMLResponse, responses={200: _HTML}, dependencies=[HEAVY, UP_TO_DATE]
)
def get_report(
    db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath
) -> HTMLResponse:
    """A self-contained audit report: how the version came to be, and how it is doing."""
    number, html = report.render(db, cache, name, version)
    disposition = f'inline; filename="{name}-v{number}-audit.html"'
    return HTMLResponse(html, headers={"Content-Disposition": disposition})
