"""An index for finding neighbours among many rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.numerics.faiss_loader import load_faiss

_CELLS_PER_ROOT, _ROUNDS, _SEARCHED = 4, 5, 12
"""4√n cells, as faiss advises. Twelve hold over 95% of true neighbours, however rough the cells."""


@dataclass(frozen=True)
class Cells:
    """Many nodes divided up, so that a search for neighbours reads only a few of them."""

    centres: Floats
    sizes: Ints
    """The nodes are kept cell by cell, and no cell is empty."""
    searched: int

    @classmethod
    def divide(cls, nodes: Floats) -> tuple[Self, Ints]:
        """The cells, and the order in which they keep the nodes."""
        faiss = load_faiss()
        count = int(_CELLS_PER_ROOT * np.sqrt(len(nodes)))
        means = faiss.Kmeans(nodes.shape[1], count, niter=_ROUNDS, min_points_per_centroid=1)
        means.train(nodes)
        home = means.assign(nodes)[1]
        occupied, sizes = np.unique(home, return_counts=True)
        cells = cls(np.asarray(means.centroids)[occupied], sizes, _SEARCHED)
        return cells, np.argsort(home, kind="stable")

    def index(self, nodes: Floats, neighbours: int) -> Any:
        """A faiss inverted file that always finds that many."""
        faiss = load_faiss()
        from faiss.contrib.ivf_tools import add_preassigned

        count, width = self.centres.shape
        centres = faiss.IndexFlatL2(width)
        centres.add(self.centres)
        index = faiss.IndexIVFFlat(centres, width, count)
        add_preassigned(index, nodes, np.repeat(np.arange(count), self.sizes))
        index.nprobe = max(self.searched, neighbours)
        return index
