"""A labeling tool's export, with a row for each annotation, as tasks and their votes."""

from collections.abc import Iterable
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables.names import name_key, quote_some, tidy
from safelabel.tables.source import Source

ANNOTATOR = "annotator"
LABEL_COLUMN = "(label column)"
"""Where a dataset has votes, the labels of its batches are this annotator's."""

_LABEL_STUDIO_COLUMNS = ("annotation_id", "lead_time")
"""With an annotator, either shows Label Studio's CSV."""
_BOOKKEEPING = (ANNOTATOR, *_LABEL_STUDIO_COLUMNS, "created_at", "updated_at", "agreement")


def is_annotated(source: Source) -> bool:
    """Unless the dataset has all such columns, and so reads each annotation as a row."""
    if source.has_annotators:
        return True
    present = [name for name in _LABEL_STUDIO_COLUMNS if name in source]
    is_export = ANNOTATOR in source and bool(present)
    return is_export and not all(name in source.expected for name in (ANNOTATOR, *present))


def as_tasks(source: Source) -> Source:
    """Each task once. If any has several annotations, its label is left to their votes."""
    expected, label = source.expected, name_key(source.expected.label_column or "")
    own = (ANNOTATOR,) if source.has_annotators else _BOOKKEEPING
    dropped = [key for key in own if key in source and key not in expected]
    tasks = source.emptied()
    tasks.annotations = source
    if not source.has_annotators:
        tasks.warnings.append(left_out(source.names[key] for key in dropped))
    ids = source.whole_column(expected.id_column).values
    is_first = np.asarray(pc.index_in(ids, ids)) == np.arange(len(ids))
    is_first |= np.asarray(ids.is_null())
    start = 0
    for chunk in source:
        kept = is_first[start : (start := start + len(chunk.rows))]
        columns = {key: cells for key, cells in chunk.columns.items() if key not in dropped}
        if label in columns and not is_first.all():
            columns[label] = pa.nulls(len(kept))
        if kept.any():
            cells = [column.filter(kept) for column in columns.values()]
            tasks.add([source.names[key] for key in columns], cells, chunk.rows[kept])
    return tasks


def left_out(names: Iterable[str]) -> str:
    return (
        "Left out as a labeling tool's own columns, which new rows will not have: "
        f"{quote_some(names, 6)}. Declaring a column's type keeps it."
    )


def read_annotators(source: Source, is_vote: pa.Array) -> pa.Array:
    cells = source.whole_column(ANNOTATOR)
    cells.require_short("a name")
    names = cells.parse_each(cells.values, tidy, pa.string())
    is_empty = pc.equal(names.fill_null(""), "")
    cells.refuse(pc.and_(is_empty, is_vote), "is empty. Every vote needs an annotator")
    cells.refuse(pc.equal(names, LABEL_COLUMN), "is the name that stands for the batches' labels")
    return names


def by_annotator(files: Iterable[tuple[str, Source]], joined: Source) -> bool:
    """Join doccano's files, each named for its annotator. False if they are not such files."""
    joined.has_annotators = True
    for path, source in files:
        if not all(name in source for name in ("id", "label", "Comments")) or ANNOTATOR in source:
            return False
        joined.separator = source.separator
        joined.warnings += [each for each in source.warnings if each not in joined.warnings]
        for chunk in source:
            names = [source.names[key] for key in chunk.columns]
            who = pa.repeat(PurePosixPath(path).stem, len(chunk.rows))
            joined.add([*names, ANNOTATOR], [*chunk.columns.values(), who], chunk.rows)
    return True
