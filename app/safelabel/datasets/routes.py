from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from safelabel.datasets import batches, declarations, profile, service
from safelabel.datasets.schemas import (
    BatchAnswer,
    BatchOptions,
    BatchPreview,
    DatasetAnswer,
    Declarations,
    NewDataset,
    Profile,
)
from safelabel.http.dependencies import DatabaseDep, IdempotencyKey, IdPath, LimitsDep, PagingQuery
from safelabel.http.turns import HEAVY
from safelabel.http.uploads import ROWS_BODY, UploadDep
from safelabel.schemas import DatasetName, Page

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"])

Name = Annotated[DatasetName, Path()]


@router.post("", status_code=201)
def create_dataset(db: DatabaseDep, new: NewDataset) -> DatasetAnswer:
    """Make an empty dataset."""
    return service.create(db, new)


@router.get("")
def list_datasets(db: DatabaseDep, paging: PagingQuery) -> Page[DatasetAnswer]:
    """Oldest first."""
    return service.list_all(db, paging)


@router.get("/{name}")
def get_dataset(db: DatabaseDep, name: Name) -> DatasetAnswer:
    """Its columns, and its counts once later rows have replaced earlier ones."""
    return service.get(db, name)


@router.patch("/{name}", dependencies=[HEAVY])
def declare_columns(db: DatabaseDep, name: Name, declared: Declarations) -> DatasetAnswer:
    """Declare the types of columns, or the group and time columns. Refused if a stored cell does
    not fit its new type.
    """
    return declarations.declare(db, name, declared)


@router.get("/{name}/profile", dependencies=[HEAVY])
def get_profile(db: DatabaseDep, name: Name) -> Profile:
    """Missing values, duplicates, conflicting labels, and whether the labeled rows are typical."""
    return profile.describe(db, name)


@router.post(
    "/{name}/batches",
    status_code=201,
    response_model=BatchAnswer,
    responses={200: {"model": BatchPreview, "description": "A dry run."}},
    openapi_extra=ROWS_BODY,
)
def append_batch(
    db: DatabaseDep,
    limits: LimitsDep,
    name: Name,
    upload: UploadDep,
    options: Annotated[BatchOptions, Query()],
    idempotency_key: IdempotencyKey = None,
) -> BatchAnswer | Response:
    """Add rows. A row with a known id replaces the earlier one, and a batch of only ids and
    labels sets the labels of known rows. A refused batch stores nothing.
    """
    if options.dry_run:
        preview = batches.preview(db, name, upload, options, limits)
        return Response(preview.model_dump_json(), media_type="application/json")
    return batches.append(db, name, upload, options, limits, idempotency_key)


@router.get("/{name}/batches")
def list_batches(db: DatabaseDep, name: Name, paging: PagingQuery) -> Page[BatchAnswer]:
    """In the order in which they came."""
    return batches.list_all(db, name, paging)


@router.get("/{name}/batches/{batch_id}")
def get_batch(db: DatabaseDep, name: Name, batch_id: IdPath) -> BatchAnswer:
    """Its counts, warnings and hash."""
    return batches.get(db, name, batch_id)
