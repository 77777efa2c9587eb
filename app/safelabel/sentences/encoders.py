"""What models and fits ask of sentence encoders, wherever their files are kept."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from safelabel.sentences.identity import EncoderId, as_read

Vectors = NDArray[np.float32]
Report = Callable[[float], None]

_TEXTS_PER_STEP = 256
"""Seconds of work, which is all that a cancelled job loses."""


class Encoders(Protocol):
    def chosen(self, report: Report) -> EncoderId | None:
        """The one for a new fit. `report` is told the share that has been downloaded."""

    def embed(self, encoder: EncoderId, texts: Sequence[str]) -> Vectors:
        """A vector of unit length for each text, or zeros for a blank one."""

    def embed_and_keep(self, encoder: EncoderId, texts: Sequence[str], report: Report) -> Vectors:
        """As `embed`, for a fit. Later ones may reuse the work."""


def in_steps(
    encoder: EncoderId,
    texts: Sequence[str],
    embed: Callable[[list[str]], Mapping[str, Vectors]],
    report: Report = lambda _: None,
) -> Vectors:
    """`embed` gets each distinct text once, as the encoder reads it."""
    rows_of = defaultdict(list)
    for row, text in enumerate(texts):
        if cut := as_read(text, encoder.most_characters):
            rows_of[cut].append(row)
    # Texts of like length fill the network's batches.
    ordered = sorted(rows_of, key=len)
    vectors = np.zeros((len(texts), encoder.width), np.float32)
    done, total = 0, sum(map(len, ordered))
    for start in range(0, len(ordered), _TEXTS_PER_STEP):
        step = ordered[start : start + _TEXTS_PER_STEP]
        for text, vector in embed(step).items():
            vectors[rows_of[text]] = vector
        done += sum(map(len, step))
        report(done / total)
    return vectors
