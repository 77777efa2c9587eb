from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from safelabel.datasets.annotations import service
from safelabel.datasets.annotations.schemas import (
    AnnotationAnswer,
    AnnotationFilter,
    AnnotationOptions,
    AnnotationPreview,
    StoredAnnotations,
)
from safelabel.http.dependencies import DatabaseDep, LimitsDep
from safelabel.http.uploads import ROWS_BODY, UploadDep
from safelabel.schemas import DatasetName, Page

router = APIRouter(prefix="/v1/datasets/{name}/annotations", tags=["Datasets"])

Name = Annotated[DatasetName, Path()]


@router.post(
    "",
    status_code=201,
    response_model=StoredAnnotations,
    responses={200: {"model": AnnotationPreview, "description": "A dry run."}},
    openapi_extra=ROWS_BODY,
)
def append_annotations(
    db: DatabaseDep,
    limits: LimitsDep,
    name: Name,
    upload: UploadDep,
    options: Annotated[AnnotationOptions, Query()],
) -> StoredAnnotations | Response:
    """Add votes, all or none: a table of `id`, `annotator` and `label`. An annotator's later vote
    on a row replaces their earlier one, and an empty label takes it back.
    """
    if options.dry_run:
        preview = service.preview(db, name, upload, options, limits)
        return Response(preview.model_dump_json(), media_type="application/json")
    return service.append(db, name, upload, options, limits)


@router.get("")
def list_annotations(
    db: DatabaseDep, name: Name, wanted: Annotated[AnnotationFilter, Query()]
) -> Page[AnnotationAnswer]:
    """Newest first, replaced ones too."""
    return service.list_all(db, name, wanted)
