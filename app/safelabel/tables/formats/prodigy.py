"""Prodigy's export, in which a label is only a suggestion until its `answer` accepts it."""

import pyarrow as pa
import pyarrow.compute as pc

from safelabel.tables.annotations import ANNOTATOR, left_out
from safelabel.tables.names import name_key
from safelabel.tables.source import Chunk, Source

_ANSWERS = {"accept", "reject", "ignore"}
_SIGNS = ("_input_hash", "_task_hash", "_view_id", "_session_id", "_annotator_id")
_SUGGESTED = ("accept", "label")
"""The options that were chosen, or else the one label that was shown."""
_BOOKKEEPING = {
    *_SIGNS,
    *_SUGGESTED,
    *("_timestamp", "_is_binary", "answer", "options", "tokens", "spans", "flagged"),
    *("score", "priority", "meta.score", "meta.pattern"),
}


def is_export(source: Source) -> bool:
    """By its own columns or, where those were dropped, by having just its three answers."""
    label = name_key(source.expected.label_column or "")
    if "answer" not in source or (label in source and label not in (*_SUGGESTED, "answer")):
        return False
    if any(name in source for name in _SIGNS):
        return True
    if label == "answer" or "answer" in source.expected:
        return False
    return set(next(iter(source)).cells("answer").written.unique().to_pylist()) == _ANSWERS


def accepted(source: Source) -> Source:
    """A row for each annotation, with a label only if that was accepted."""
    expected, rows = source.expected, source.emptied()
    label_column = expected.label_column or ""
    rows.has_annotators = True
    dropped = [
        key
        for key in source.names
        if (key in _BOOKKEEPING or key.startswith("config.")) and key not in expected
    ]
    replaced, n_declined = {*dropped, name_key(label_column), ANNOTATOR}, 0
    for chunk in source:
        answers = _first_of(chunk, "answer")
        if name_key(label_column) == "answer":
            suggested, is_declined = answers, pc.equal(answers, "ignore")
        else:
            suggested, is_declined = _first_of(chunk, *_SUGGESTED), pc.not_equal(answers, "accept")
        n_declined += is_declined.true_count
        columns = {source.names[k]: v for k, v in chunk.columns.items() if k not in replaced}
        columns[label_column] = pc.if_else(is_declined, None, suggested)
        who = _first_of(chunk, ANNOTATOR, "_annotator_id", "_session_id")
        columns[ANNOTATOR] = who.fill_null("unknown")
        rows.add(list(columns), list(columns.values()), chunk.rows)
    if dropped:
        rows.warnings.append(left_out(source.names[key] for key in dropped))
    if n_declined:
        rows.warnings.append(
            f"{n_declined:,} rows are unlabeled, since Prodigy's `answer` says that they were "
            "rejected or ignored. To learn accept from reject, make `answer` the `label_column`."
        )
    return rows


def _first_of(chunk: Chunk, *names: str) -> pa.Array:
    return pc.coalesce(*(chunk.cells(name).as_keys().checked_text() for name in names))
