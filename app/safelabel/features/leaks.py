"""Columns that give the label away: a copy of it, its one-hot columns, or the score behind it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.linear_model import RidgeClassifierCV

from safelabel.arrays import Ints
from safelabel.features.cells import Doubles
from safelabel.features.duplicates import cell_codes
from safelabel.features.pipeline import Pipeline
from safelabel.features.screening import Screened, usable_columns
from safelabel.tables.names import name_key, quote_some
from safelabel.tables.schema import Column, Schema

_NEARLY_ALL = 0.95
_LEAST_SURPRISE = 6
"""Labels beyond the first of each class. With fewer, a column may match them by chance."""
_SCORE_WORDS = {"score", "prob", "proba", "probability", "logit", "rating", "stars", "grade"}
_LEAST_DOUBT, _LEAST_DOUBT_IF_NAMED = 20, 8
"""Labels outside the commonest class. With fewer, a good measurement may part them by luck."""
_WIDEST_CUT = 1 / 3
"""Of a score's range, the part that the fifth of the rows around a cut may span."""
_MOST_LABELS = 1_000
_MOST_ERRORS = 0.7
"""Of those that always naming the commonest class makes."""


def without_leaks(screened: Screened, schema: Schema, labeled: Ints, classes: pa.Array) -> Screened:
    """`classes` are the labels of the labeled rows.

    A column that was made from the labels agrees with the wrong ones too, and would hide them.
    """
    if not (len(labeled) and screened.columns):
        return screened
    coded, columns = classes.dictionary_encode(), screened.columns
    labels = coded.indices.to_numpy().astype(np.intp)
    rows = screened.values.select([column.name for column in columns]).take(labeled)
    one_hot = _one_hot(rows, columns, labels, coded.dictionary.to_pylist(), schema.label_column)
    scores = _scores(rows, columns, labels, schema.label_column) if columns[1:] else []
    leaks, declared = one_hot + scores, schema.declared_by_key
    others = [column for column in columns if column.name not in leaks]
    # Where nothing else tells the class, a cut in one column is simply the rule to learn.
    doomed = leaks if scores and _tell_the_class(rows, others, labels, schema) else one_hot
    dropped = [name for name in doomed if others and name_key(name) not in declared]
    notes = leak_notes(rows, others, labels)
    if dropped:
        notes.append(
            "Columns ignored because they give the label away, a leak, as its one-hot columns or "
            f"the score that it was cut from: {quote_some(dropped, 20)}. If new rows really have "
            "one, declare its type to keep it."
        )
    if kept := [name for name in leaks if name not in dropped]:
        notes.append(
            f"The label can be read off {quote_some(kept, 20)}. If one was made from the other, "
            "that is a leak: scores will be too good, and wrong labels will go unnoticed. Unless "
            "new rows really have such a column, declare it `ignore`."
        )
    return replace(
        screened,
        columns=[column for column in columns if column.name not in dropped],
        misleading=screened.misleading.union(dropped),
        leaks=dropped,
        notes=screened.notes + notes,
    )


def leak_notes(rows: pa.Table, columns: Sequence[Column], labels: Ints) -> list[str]:
    """For columns whose values stand one to one for the classes, under whatever names."""
    candidates = [column for column in columns if column.type in ("number", "category", "text")]
    return [
        f"Column {column.name!r} looks like a copy of the label, a leak: scores will be too good, "
        "and wrong labels will go unnoticed. Unless new rows really have it, declare it `ignore`."
        for column in candidates
        if _is_copy(column, rows[column.name], labels)
    ]


def _is_copy(column: Column, cells: pa.ChunkedArray, labels: Ints) -> bool:
    n_classes = len(np.unique(labels))
    # Twice, since the copy may spell its values as carelessly as the labels were.
    if n_classes < 2 or pc.count_distinct(cells).as_py() > 2 * n_classes + 10:
        return False
    _, value = np.unique(cell_codes(column, cells), return_inverse=True)
    pairs, counts = np.unique(np.column_stack([value, labels]), axis=0, return_counts=True)

    def explains(given: int) -> bool:
        """Whether one side of the pairs removes nearly all doubt about the other."""
        best = np.zeros(pairs[:, given].max() + 1)
        np.maximum.at(best, pairs[:, given], counts)
        doubt = len(labels) - np.bincount(pairs[:, 1 - given], counts).max()
        return bool(len(labels) - best.sum() < (1 - _NEARLY_ALL) * doubt)

    return len(labels) - n_classes >= _LEAST_SURPRISE and explains(0) and explains(1)


def _one_hot(
    rows: pa.Table, columns: Sequence[Column], labels: Ints, classes: list[str], label_column: str
) -> list[str]:
    """Columns that each mark one class, and are named for it or together mark all but one."""
    sizes, marked = np.bincount(labels), dict[str, list[int]]()
    if len(sizes) < 2 or len(labels) - len(sizes) < _LEAST_SURPRISE:
        return []
    for column in columns:
        cells = rows[column.name]
        if column.type in ("number", "category") and len(cells.unique()) == 2:
            codes = cell_codes(column, cells)
            counts = np.bincount(labels[codes == codes[0]], minlength=len(sizes))
            # Either value may be the mark.
            for hits in (counts, sizes - counts):
                overlaps = hits / (sizes + hits.sum() - hits)
                if overlaps.max() >= _NEARLY_ALL:
                    marked.setdefault(column.name, []).append(int(overlaps.argmax()))
    if len(sizes) > 2 and len({each[0] for each in marked.values()}) >= len(sizes) - 1:
        return list(marked)
    # A mark that only one row has may match its class by chance.
    return [
        name
        for name, own in marked.items()
        if any(sizes[code] > 1 and _is_named_for(name, classes[code], label_column) for code in own)
    ]


def _is_named_for(name: str, label: str, label_column: str) -> bool:
    """As `is_red` is, or `label_2`. But `x2` is not."""
    words = _words(label) | (_words(label_column) if label[:1].isdigit() else set())
    return bool(words) and words <= _words(name)


def _words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name)}


def _scores(
    rows: pa.Table, columns: Sequence[Column], labels: Ints, label_column: str
) -> list[str]:
    """Number columns in which each class has a range to itself."""
    doubt, found = len(labels) - np.bincount(labels).max(), []
    for name in (column.name for column in columns if column.type == "number"):
        is_named = not _words(name).isdisjoint(_SCORE_WORDS | _words(label_column))
        if doubt < (_LEAST_DOUBT_IF_NAMED if is_named else _LEAST_DOUBT):
            continue
        numbers = rows[name].to_numpy()
        known = np.flatnonzero(~np.isnan(numbers))
        order = known[np.argsort(numbers[known], kind="stable")]
        ordered, cuts = numbers[order], np.flatnonzero(np.diff(labels[order])) + 1
        if (
            len(known) >= _NEARLY_ALL * len(labels)
            and 0 < len(cuts) < len(np.unique(labels[known]))
            and (ordered[cuts - 1] < ordered[cuts]).all()
            and len(np.unique(ordered)) > len(cuts) + 2
            and (is_named or _are_close(ordered, cuts))
        ):
            found.append(name)
    return found


def _are_close(ordered: Doubles, cuts: Ints) -> bool:
    """Classes that are simply far apart have a gap between them, where a cut goes through rows."""
    reach = len(ordered) // 10 // len(cuts)
    spans = ordered.take(cuts + reach, mode="clip") - ordered.take(cuts - reach - 1, mode="clip")
    return bool(spans.sum() <= _WIDEST_CUT * np.ptp(np.quantile(ordered, [0.02, 0.98])))


def _tell_the_class(
    rows: pa.Table, columns: Sequence[Column], labels: Ints, schema: Schema
) -> bool:
    """By a linear model, trained on each half of some labels and tried on the other."""
    some = np.random.default_rng(0).permutation(len(labels))[:_MOST_LABELS]
    rows, labels = rows.take(some), labels[some]
    if not (columns := usable_columns(rows, columns)[0]):
        return False
    features = Pipeline.fit(rows, columns, schema.notation).encode(rows).features
    features = features / (features.std(axis=0) + 1e-12)
    halves = np.array_split(np.arange(len(labels)), 2)
    errors = 0
    for seen, tried in (halves, halves[::-1]):
        model = RidgeClassifierCV(np.logspace(-1, 4, 6)).fit(features[seen], labels[seen])
        errors += (model.predict(features[tried]) != labels[tried]).sum()
    return bool(errors <= _MOST_ERRORS * (len(labels) - np.bincount(labels).max()))
