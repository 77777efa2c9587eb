"""Creating and describing datasets."""

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from safelabel.datasets.counting import count
from safelabel.datasets.schemas import DatasetAnswer, NewDataset
from safelabel.datasets.snapshot import Snapshot
from safelabel.datasets.tables import Dataset
from safelabel.db.engine import Database
from safelabel.db.paging import paginate
from safelabel.errors import ConflictError, NotFoundError
from safelabel.schemas import Page, Paging
from safelabel.tabular.schema import Column


def create(db: Database, new: NewDataset) -> DatasetAnswer:
    schema = new.first_schema(new.columns or {})
    try:
        with db.write() as session:
            session.add(dataset := Dataset(name=new.name, schema=schema.model_dump()))
    except IntegrityError:
        raise ConflictError(f"A dataset named {new.name!r} already exists.") from None
    return _describe(db, dataset)


def get(db: Database, name: str) -> DatasetAnswer:
    with db.read() as session:
        dataset = find(session, name)
    return _describe(db, dataset)


def list_all(db: Database, paging: Paging) -> Page[DatasetAnswer]:
    with db.read() as session:
        page = paginate(session, select(Dataset), Dataset.id, paging, lambda dataset: dataset)
    return Page(items=[_describe(db, dataset) for dataset in page.items], next=page.next)


def find(session: Session, name: str, *, lock: bool = False) -> Dataset:
    query = select(Dataset).where(Dataset.name == name)
    # The weaker lock lets a job store a version that refers to the dataset meanwhile.
    dataset = session.scalar(query.with_for_update(key_share=True) if lock else query)
    if dataset is None:
        raise NotFoundError(f"There is no dataset named {name!r}.")
    return dataset


def snapshot_of(db: Database, name: str) -> Snapshot:
    with db.read() as session:
        return Snapshot.of(find(session, name))


def _describe(db: Database, dataset: Dataset) -> DatasetAnswer:
    snapshot = Snapshot.of(dataset)
    schema = snapshot.table_schema
    declared = [Column(name=name, type=kind) for name, kind in schema.declared.items()]
    return DatasetAnswer(
        **count(db, snapshot).model_dump(),
        name=dataset.name,
        id_column=schema.id_column,
        label_column=schema.label_column,
        group_column=schema.group_column,
        time_column=schema.time_column,
        columns=list(schema.columns) or declared,
        batches=dataset.batches,
        annotations=dataset.last_annotation,
        created_at=dataset.created_at,
    )
