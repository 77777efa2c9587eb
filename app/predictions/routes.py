from fastapi import APIRouter

from app.predictions import service
from app.predictions.schemas import Predictions
from app.web.dependencies import ModelPath, ResourcesDep, VersionPath
from app.web.uploads import ROWS_BODY, UploadDep

router = APIRouter(prefix="/v1/models", tags=["Predictions"])


@router.post("/{name}/versions/{version}/predict", openapi_extra=ROWS_BODY)
def predict(
    resources: ResourcesDep, name: ModelPath, version: VersionPath, upload: UploadDep
) -> Predictions:
    """Score rows. Columns are matched by name, and extra ones are passed over."""
    return service.predict(resources.db, resources.models, name, version, upload)
