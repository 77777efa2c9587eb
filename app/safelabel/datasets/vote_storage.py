"""Adding votes to a dataset, whether they came on their own or with a batch."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import select
from sqlalchemy.orm import Session

from safelabel.datasets.snapshot import Snapshot
from safelabel.datasets.tables import Annotation, Dataset
from safelabel.db import bulk
from safelabel.db.engine import Database
from safelabel.errors import TooLargeError
from safelabel.tabular.label_spellings import without_stop
from safelabel.tabular.spelling import level_key, quote_some

MOST_VOTES = 200_000
"""In one request. They are stored in one transaction, for which SQLite's other writers wait."""
_RECENT_VOTES = 20_000
"""Those in which an annotator's name is looked for."""


def require_few(n_votes: int) -> None:
    if n_votes > MOST_VOTES:
        raise TooLargeError(f"A request may have {MOST_VOTES:,} votes. Send them in parts.")


def in_one_spelling(
    db: Database, snapshot: Snapshot, votes: pa.Table, warnings: list[str]
) -> pa.Table:
    """An annotator keeps the spelling that they have, and a new one takes their commonest."""
    recent = select(Annotation.annotator).where(
        Annotation.dataset_id == snapshot.dataset_id,
        Annotation.number > snapshot.last_annotation - _RECENT_VOTES,
    )
    with db.read() as session:
        known = set(session.scalars(recent.distinct()))
    tally = pc.value_counts(votes["annotator"])
    given = tally.field("values").take(pc.array_sort_indices(tally.field("counts"), "descending"))
    spellings, firsts = given.to_pylist(), dict[str, str]()
    for name in (*sorted(known), *spellings):
        firsts.setdefault(_key(name), name)
    names = [name if name in known else firsts[_key(name)] for name in spellings]
    if merged := [each for each, name in zip(spellings, names, strict=True) if each != name]:
        warnings.append(
            f"Taken as annotators whose names differ only by case or a stop: {quote_some(merged)}."
        )
    annotators = pa.array(names, pa.string()).take(pc.index_in(votes["annotator"], given))
    return votes.set_column(votes.column_names.index("annotator"), "annotator", annotators)


def store(db: Database, session: Session, dataset: Dataset, votes: pa.Table) -> None:
    rows = votes.append_column("dataset_id", pa.repeat(dataset.id, len(votes)))
    numbers = pa.array(dataset.last_annotation + 1 + np.arange(len(votes)))
    bulk.prepare_insert(db, Annotation, rows.append_column("number", numbers))(session)
    dataset.last_annotation += len(votes)


def _key(name: str) -> str:
    return without_stop(level_key(name))
