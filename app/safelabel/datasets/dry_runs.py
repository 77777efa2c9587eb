"""What a batch would bring, with nothing stored."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from safelabel.datasets.schemas import BatchPreview
from safelabel.datasets.snapshot import count_classes
from safelabel.datasets.votes import with_majorities
from safelabel.tabular.batch import ParsedBatch
from safelabel.tabular.source import Source
from safelabel.tabular.values import as_json_rows

_ROWS_SHOWN = 5


def dry_run(parsed: ParsedBatch, source: Source, replaced: int = 0) -> BatchPreview:
    first = parsed.values_at(source, np.arange(min(source.n_rows, _ROWS_SHOWN)))
    labels = _with_majorities(parsed)
    keys = {parsed.schema.id_column: parsed.ids.values, parsed.schema.label_column: labels}
    shown = pa.table(keys)[:_ROWS_SHOWN].to_pylist()
    for row, values in zip(shown, as_json_rows(first), strict=False):
        row |= values
    return BatchPreview(
        rows=source.n_rows,
        labeled=source.n_rows - labels.null_count,
        unlabeled=labels.null_count,
        added=source.n_rows - replaced,
        replaced=replaced,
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
