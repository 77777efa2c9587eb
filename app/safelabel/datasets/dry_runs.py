"""What a batch would bring, with nothing stored."""

from collections.abc import Callable
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from safelabel.datasets.schemas import BatchPreview
from safelabel.datasets.snapshot import count_classes
from safelabel.datasets.votes import with_majorities
from safelabel.tabular.batch import ParsedBatch
from safelabel.tabular.source import Source
from safelabel.tabular.values import as_json_rows

_ROWS_PREVIEWED = 5


def dry_run(
    source: Source, parse: Callable[[Callable[[pa.Table], None]], ParsedBatch]
) -> BatchPreview:
    """`parse` hands the typed values to its argument, a chunk at a time."""
    first: list[pa.Table] = []

    def keep_first(values: pa.Table) -> None:
        if (wanted := _ROWS_PREVIEWED - sum(map(len, first))) > 0:
            first.append(values[:wanted])

    parsed = parse(keep_first)
    labels = _with_majorities(parsed)
    keys = {parsed.schema.id_column: parsed.ids.values, parsed.schema.label_column: labels}
    shown = pa.table(keys)[:_ROWS_PREVIEWED].to_pylist()
    for row, values in zip(shown, chain(*map(as_json_rows, first)), strict=False):
        row |= values
    return BatchPreview(
        rows=source.n_rows,
        labeled=source.n_rows - labels.null_count,
        unlabeled=labels.null_count,
        classes=count_classes(labels),
        columns=list(parsed.schema.columns),
        first_rows=shown,
        warnings=parsed.warnings,
    )


def _with_majorities(parsed: ParsedBatch) -> pa.Array:
    if not parsed.votes:
        return parsed.labels
    votes = parsed.votes.append_column("row", pc.index_in(parsed.votes["id"], parsed.ids.values))
    return with_majorities(votes, parsed.labels, np.zeros(len(parsed.labels), bool))
