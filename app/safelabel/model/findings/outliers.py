"""Rows that lie apart from all the others: by one number, by their words, or as a whole.

A long tail is no fault. So a row is an outlier only beyond a gap that its tail would hardly leave.
"""

from collections.abc import Iterator

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.features.cells import as_days
from safelabel.learning.numerics.distances import squared_distances
from safelabel.learning.scaling import Scaler
from safelabel.model.findings.searched import Searched, Words, counted
from safelabel.schemas.audit import Finding
from safelabel.threads import slices

_TAIL = 20
"""The distances before a gap that show how long the tail is."""
_FALSE_GAPS = 0.2
"""About how many gaps a sound table may have by chance."""
_CELL_GAP, _ROW_GAP = 2.0, 1.3
"""How many times as far as the row before it an outlier is, at least."""
_STEPS = 5
"""Of a column of few values. A gap of fewer is just a value that seldom comes."""

_REFERENCE_ROWS, _ROWS_AT_ONCE = 300, 2_048
_FARTHEST = 1e12
"""Keeps squares finite in single precision."""
_FEWEST_WORDS, _STRANGE_WORDS, _RARE_WORD = 4, 0.9, 0.002

_ADVICE = "If that is an error, upload corrected values, or exclude such rows with a review."


def find(searched: Searched) -> Iterator[Finding]:
    named = np.zeros(len(searched.ids), dtype=bool)
    for column in searched.columns:
        cells = searched.values[column.name]
        if column.type in ("number", "date"):
            numbers = as_days(cells) if column.type == "date" else cells.to_numpy()
            rows = _far_values(numbers, chance := _FALSE_GAPS / len(searched.columns))
            if column.type == "number" and not (numbers <= 0).any():
                # Kilograms among grams are far away only by their ratio.
                rows = np.union1d(rows, _far_values(np.log(numbers), chance))
            fault = f"a {column.type} far beyond all the others, as a slip or a wrong unit gives"
        elif column.type == "text":
            rows = searched.compared[_strange_texts(searched.words(column.name))]
            fault = "words that next to no other row has, as junk or another language gives"
        else:
            continue
        # A row that is far out in many columns is reported once.
        if len(rows := rows[~named[rows]]):
            named[rows] = True
            yield Finding(
                kind="outlier",
                ids=searched.named(rows),
                columns=[column.name],
                summary=f"In {counted(len(rows), 'row')}, {column.name!r} has {fault}. {_ADVICE}",
            )

    rows = searched.compared[_far_rows(searched.blocks)]
    if len(rows := rows[~named[rows]]):
        yield Finding(
            kind="outlier",
            ids=searched.named(rows),
            summary=f"Taken over all columns, nothing else is near {counted(len(rows), 'row')}. "
            + _ADVICE,
        )


def _most_of(n_rows: int) -> int:
    """How many can be outliers in one way. More are a kind of row."""
    return max(n_rows // 50, min(n_rows // 20, 10), 1)


def _far_values(numbers: Floats, chance: float) -> Ints:
    rows = np.flatnonzero(~np.isnan(numbers))
    if len(rows) < _TAIL:
        return rows[:0]
    # Halved, since the difference of two huge numbers would overflow.
    halves = numbers[rows] / 2
    ordered = np.sort(halves)
    distances = np.abs(halves - ordered[len(rows) // 2])
    far = _beyond_a_gap(distances, _CELL_GAP, chance)
    if len(far):
        usual = np.unique(np.delete(halves, far))
        gap = np.maximum(halves[far] - usual[-1], usual[0] - halves[far])
        far = far[gap / _STEPS > np.median(np.diff(usual))]
    return rows[far]


def _beyond_a_gap(distances: Floats, least_ratio: float, chance: float) -> Ints:
    """The places of the distances past the innermost gap that is no chance, the largest first.

    In a Pareto tail, k × the log of the step down from the k-th largest is exponential, with one
    mean for all k (Rényi). Hill's estimate takes that mean from the steps further in.
    """
    most = _most_of(len(distances))
    count = min(most + _TAIL + 1, int(np.count_nonzero(distances)))
    if count <= _TAIL // 2:
        return np.arange(0)
    largest = np.argpartition(-distances, count - 1)[:count]
    largest = largest[np.argsort(-distances[largest], kind="stable")]
    steps = -np.diff(np.log(distances[largest]))
    surprises = steps * np.arange(1, count)
    for k in np.flatnonzero(steps[: min(most, count - _TAIL // 2)] >= np.log(least_ratio))[::-1]:
        if surprises[k] > -np.log(chance) * surprises[k + 1 :][:_TAIL].mean():
            return largest[: k + 1]
    return largest[:0]


def _far_rows(blocks: Blocks) -> Ints:
    """By the distance to a sample's nearest rows, of which a few may be outliers too."""
    if len(blocks) < 2 * _TAIL:
        return np.arange(0)
    sample = np.random.default_rng(0).permutation(len(blocks))[:_REFERENCE_ROWS]
    scaler = Scaler.fit(blocks[sample], "auto", sample[:0])

    def scaled(rows: Ints | slice) -> Floats:
        return scaler.apply(blocks.table[rows]).clip(-_FARTHEST, _FARTHEST).astype(np.float32)

    reference = scaled(sample)
    place, distances = 1 + _most_of(len(blocks)) * len(sample) // len(blocks), np.empty(len(blocks))
    for part in slices(len(blocks), _ROWS_AT_ONCE):
        squared = squared_distances(scaled(part), reference)
        distances[part] = np.sqrt(np.partition(squared, place, axis=1)[:, place])
    # Where most rows have copies, a row is not far merely for having none.
    usual = np.sqrt(2 * reference.var(axis=0).sum())
    return _beyond_a_gap(np.maximum(distances, usual), _ROW_GAP, _FALSE_GAPS)


def _strange_texts(words: Words) -> Ints:
    n_texts = int(np.count_nonzero(words.lengths))
    rare = words.sets @ (words.frequencies <= 1 + _RARE_WORD * n_texts)
    is_strange = (words.lengths >= _FEWEST_WORDS) & (rare >= _STRANGE_WORDS * words.lengths)
    # Where many texts are half strange, as names and titles are, some will be wholly so.
    half_strange = (words.lengths >= _FEWEST_WORDS) & (3 * rare > 2 * words.lengths)
    return np.flatnonzero(is_strange & (half_strange.sum() <= 2 * _most_of(n_texts)))
