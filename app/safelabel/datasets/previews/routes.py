from typing import Annotated

from fastapi import APIRouter, Query

from safelabel.datasets.previews import service
from safelabel.datasets.previews.schemas import PreviewOptions, TablePreview
from safelabel.http.dependencies import LimitsDep
from safelabel.http.uploads import ROWS_BODY, UploadDep

router = APIRouter(prefix="/v1/previews", tags=["Datasets"])


@router.post("", openapi_extra=ROWS_BODY)
def preview_table(
    limits: LimitsDep, upload: UploadDep, options: Annotated[PreviewOptions, Query()]
) -> TablePreview:
    """Read and check a table as the first batch of a new dataset, and store nothing. If the table
    can be read but not with these columns, the problem has `header` and the candidates too.
    """
    return service.preview(upload, options, limits)
