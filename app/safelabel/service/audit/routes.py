"""The routes that audit a version."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Path, Query
from fastapi.responses import HTMLResponse
from starlette.convertors import PathConvertor, register_url_convertor

from safelabel.model.inputs import expected_by
from safelabel.schemas.audit import (
    ColumnImportance,
    Curves,
    Evaluation,
    Evidence,
    Explanations,
    Finding,
    Intervals,
    RowMap,
    Suggestion,
    VersionDiff,
)
from safelabel.schemas.common import NAME_PATTERN, PRINTABLE, Page, Scope
from safelabel.schemas.predictions import Coverage, Deciding
from safelabel.schemas.reviews import (
    Discovery,
    Naming,
    NewSpotCheck,
    SpotCheckAnswer,
    StoredReviews,
)
from safelabel.service.audit import evaluation, evidence, figures, report, suggestions
from safelabel.service.audit.evidence import AuditedVersion
from safelabel.service.db.queries import page_of
from safelabel.service.http.dependencies import (
    CallerDep,
    DatabaseDep,
    Guard,
    LimitsDep,
    ModelPath,
    PagingQuery,
    VersionPath,
)
from safelabel.service.http.files import ROWS_BODY, UploadDep
from safelabel.service.http.limits import HEAVY
from safelabel.service.models.routes import CacheDep
from safelabel.service.models.versions import load_version
from safelabel.service.serving.routes import UP_TO_DATE
from safelabel.tables.options import LabeledReadOptions, ReadOptions
from safelabel.tables.reader import read_table
from safelabel.tables.source import Expected

reading_router = APIRouter(prefix="/v1", tags=["Audit"])
audit_router = APIRouter(prefix="/v1", tags=["Audit"])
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


@reading_router.get("/models/{name}/versions/{version}/samples/{sample_id:text}")
def get_sample(
    audited: AuditedDep, sample_id: Annotated[str, Path(pattern=PRINTABLE, examples=["w009"])]
) -> Evidence:
    """One training row, by your own id for it, with the evidence for and against its label."""
    return evidence.evidence_on(audited, sample_id)


@reading_router.post(
    "/models/{name}/versions/{version}/explain",
    openapi_extra=ROWS_BODY,
    dependencies=_ALSO_PREDICTS,
)
def explain(
    limits: LimitsDep,
    caller: CallerDep,
    audited: AuditedDep,
    upload: UploadDep,
    options: Annotated[ReadOptions, Query()],
) -> Explanations:
    """Predict up to 20 rows, each with the labeled rows that moved its prediction most."""
    source = read_table(upload.file, options, limits, expected_by(audited.artifact))
    return evidence.explain(audited, caller, source, options)


@reading_router.post(
    "/models/{name}/versions/{version}/evaluate",
    openapi_extra=ROWS_BODY,
    dependencies=_ALSO_PREDICTS,
)
def evaluate(
    limits: LimitsDep,
    caller: CallerDep,
    audited: AuditedDep,
    upload: UploadDep,
    options: Annotated[LabeledReadOptions, Query()],
) -> Evaluation:
    """Score the version and its baseline on a labeled test file."""
    source = read_table(upload.file, options, limits, Expected.of(audited.snapshot.table_schema))
    return evaluation.evaluate(audited, caller, source, options)


@reading_router.get("/models/{name}/versions/{version}/label-next", dependencies=[HEAVY])
def label_next(
    audited: AuditedDep, limit: Annotated[int, Query(ge=1, le=1_000)] = 20
) -> Page[Suggestion]:
    """A varied batch of the unlabeled rows whose labels would help most, the best first."""
    return suggestions.label_next(audited, limit)


@reading_router.get("/models/{name}/versions/{version}/coverage")
def get_coverage(
    db: DatabaseDep,
    cache: CacheDep,
    name: ModelPath,
    version: VersionPath,
    asked: Annotated[Deciding, Query()],
) -> Coverage:
    """The share of rows that each precision would accept, and each class's precision and recall."""
    return load_version(db, cache, name, version).coverage(asked)


@reading_router.get("/models/{name}/versions/{version}/findings")
def list_findings(
    db: DatabaseDep, name: ModelPath, version: VersionPath, paging: PagingQuery
) -> Page[Finding]:
    """What is wrong with the dataset as the version saw it, and what to do about it."""
    return figures.list_findings(db, name, version, paging)


@reading_router.get("/models/{name}/versions/{version}/curves", dependencies=[HEAVY])
def get_curves(db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath) -> Curves:
    """For each class, held-out precision and recall at each threshold on its probability."""
    return figures.curves(load_version(db, cache, name, version))


@reading_router.get("/models/{name}/versions/{version}/intervals", dependencies=[HEAVY])
def get_intervals(
    db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath
) -> Intervals:
    """For numbers: labels beside the value and interval that they got when held out."""
    return figures.intervals(load_version(db, cache, name, version))


@reading_router.get("/models/{name}/versions/{version}/importance", dependencies=[HEAVY])
def list_importance(audited: AuditedDep, paging: PagingQuery) -> Page[ColumnImportance]:
    """How much the version relies on each column, the most important first."""
    return page_of(figures.importance(audited), paging)


@reading_router.get("/models/{name}/versions/{version}/map", dependencies=[HEAVY])
def get_map(audited: AuditedDep) -> RowMap:
    """Up to 1,500 labeled and 1,500 unlabeled rows on their first two principal axes."""
    return evidence.draw_map(audited)


@reading_router.get("/models/{name}/versions/{version}/comparison", dependencies=[HEAVY])
def compare(
    db: DatabaseDep,
    name: ModelPath,
    version: VersionPath,
    base: Annotated[
        str, Query(pattern=NAME_PATTERN, description="The version to compare with.", examples=["1"])
    ],
    limit: Annotated[int, Query(ge=1, le=10_000, description="Of each list of changes.")] = 100,
) -> VersionDiff:
    """The rows, labels, predictions and risks that changed: their totals, and the first of each."""
    return evaluation.diff_versions(db, name, version, base, limit)


@reading_router.get(
    "/models/{name}/versions/{version}/report",
    response_class=HTMLResponse,
    responses={200: _HTML},
    dependencies=[HEAVY, UP_TO_DATE],
)
def get_report(
    db: DatabaseDep, cache: CacheDep, name: ModelPath, version: VersionPath
) -> HTMLResponse:
    """A self-contained audit report: how the version came to be, and how it is doing."""
    number, html = report.render(db, cache, name, version)
    disposition = f'inline; filename="{name}-v{number}-audit.html"'
    return HTMLResponse(html, headers={"Content-Disposition": disposition})


@audit_router.get("/models/{name}/versions/{version}/discoveries")
def list_discoveries(
    db: DatabaseDep, name: ModelPath, version: VersionPath, paging: PagingQuery
) -> Page[Discovery]:
    """Groups of unlabeled rows that no class explains, the largest first."""
    return suggestions.list_discoveries(db, name, version, paging)


@audit_router.post("/models/{name}/versions/{version}/discoveries/{number}/review", status_code=201)
def name_discovery(
    db: DatabaseDep,
    limits: LimitsDep,
    caller: CallerDep,
    name: ModelPath,
    version: VersionPath,
    number: Annotated[int, Path(ge=1, examples=[1])],
    naming: Naming,
) -> StoredReviews:
    """Give a whole group one label. Unlike other reviewed labels, these can still be flagged.

    Naming it again renames the rows that were named, and leaves the skipped ones alone.
    """
    return suggestions.name_group(db, name, version, number, naming, caller.name, limits)


@audit_router.post("/models/{name}/versions/{version}/spot-check")
def draw_spot_check(
    db: DatabaseDep,
    name: ModelPath,
    version: VersionPath,
    new: Annotated[NewSpotCheck, Body(default_factory=NewSpotCheck)],
) -> SpotCheckAnswer:
    """Draw unconfirmed labels at random. Reviews of them narrow `noise_interval`, for this version
    at once and for later ones too. Asking again gives the same draw, lengthened if need be.
    """
    return suggestions.draw_spot_check(db, name, version, new.size)


@audit_router.get("/models/{name}/versions/{version}/spot-check")
def get_spot_check(db: DatabaseDep, name: ModelPath, version: VersionPath) -> SpotCheckAnswer:
    """The labels drawn, and what their reviews have found so far."""
    return suggestions.spot_check(db, name, version)
