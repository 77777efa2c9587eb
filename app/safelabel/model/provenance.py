"""How a table's labels came to be, where that was no random draw."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from safelabel.arrays import Bools
from safelabel.model.keys import Keys


@dataclass(frozen=True)
class Provenance:
    """By the rows' ids."""

    gold: Collection[str] = ()

    def gold_labels(self, keys: Keys) -> Bools | None:
        return _labeled_among(keys, self.gold) if self.gold else None


def _labeled_among(keys: Keys, ids: Collection[str]) -> Bools:
    labeled = keys.ids.filter(keys.labels.is_valid())
    return np.asarray(pc.is_in(labeled, pa.array(list(ids), pa.string())))
