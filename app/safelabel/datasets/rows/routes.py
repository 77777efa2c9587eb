from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from safelabel.datasets.rows import service
from safelabel.datasets.rows.schemas import RowFilter, RowPage
from safelabel.http.dependencies import DatabaseDep
from safelabel.http.downloads import also_as_files, download, wanted_format
from safelabel.http.turns import HEAVY
from safelabel.schemas import DatasetName

router = APIRouter(prefix="/v1/datasets/{name}/rows", tags=["Datasets"])


@router.get(
    "",
    response_model=RowPage,
    responses=also_as_files("id,alcohol,label\nw001,14.23,barolo\n"),
    dependencies=[HEAVY],
)
def list_rows(
    request: Request,
    db: DatabaseDep,
    name: Annotated[DatasetName, Path()],
    wanted: Annotated[RowFilter, Query()],
) -> RowPage | Response:
    """The rows that a job would train on now, with later batches, votes and reviews applied."""
    if (kind := wanted_format(request, wanted.format)) == "json":
        return service.page(db, name, wanted)
    return download(service.as_file(db, name, wanted, kind), kind, name)
