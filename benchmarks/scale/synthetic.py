"""Large tables whose classes are curved, overlapping clusters, with some labels wrong."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from safelabel.arrays import Floats, Ints

WRONG_SHARE = 0.1
_CLUSTERS_PER_CLASS = 4
_LATENT, _HIDDEN = 10, 64
_NOISE = 0.3
"""Of each feature, whose signal has a deviation of about 1."""


@dataclass(frozen=True)
class Rows:
    features: Floats
    truth: Ints

    def __getitem__(self, part: slice) -> "Rows":
        return Rows(self.features[part], self.truth[part])


def draw(n_rows: int, n_features: int, n_classes: int) -> Rows:
    """Stretched Gaussian clusters of unequal size in ten dimensions, bent by a random network."""
    rng = np.random.default_rng(0)
    n_clusters = _CLUSTERS_PER_CLASS * n_classes
    centres = rng.normal(size=(n_clusters, _LATENT))
    shapes = rng.normal(size=(n_clusters, _LATENT, _LATENT)) * 0.7 / _LATENT**0.5
    inner = rng.normal(size=(_LATENT, _HIDDEN)) / _LATENT**0.5
    outer = rng.normal(size=(_HIDDEN, n_features)) * (2 / _HIDDEN) ** 0.5
    phases = rng.uniform(0, 2 * np.pi, _HIDDEN)
    clusters = rng.choice(n_clusters, n_rows, p=rng.dirichlet(np.full(n_clusters, 4)))

    features = _NOISE * rng.standard_normal((n_rows, n_features), np.float32)
    for cluster in range(n_clusters):
        members = np.flatnonzero(clusters == cluster)
        latent = centres[cluster] + rng.normal(size=(len(members), _LATENT)) @ shapes[cluster]
        features[members] += np.sin(latent @ inner + phases) @ outer
    return Rows(features, clusters % n_classes)


def short_texts(n_rows: int, n_labels: int) -> bytes:
    """Parquet. Each is a labeled example request, followed by the last words of any other."""
    rng = np.random.default_rng(0)
    requests = pd.read_csv(Path(__file__).parents[2] / "examples" / "requests.csv")
    table = requests.dropna().sample(2 * n_rows, replace=True, random_state=rng)
    others = requests.text.sample(2 * n_rows, replace=True, random_state=rng)
    table["text"] += [" " + " ".join(text.split()[-rng.integers(2, 5) :]) for text in others]
    table = table.drop_duplicates("text", ignore_index=True)[:n_rows].drop(columns="id")
    table.loc[n_labels:, "label"] = None
    return table.to_parquet()


def spoil(truth: Ints) -> Ints:
    """With `WRONG_SHARE` of the labels moved to another class at random."""
    rng, n_classes = np.random.default_rng(1), truth.max() + 1
    is_wrong = rng.random(len(truth)) < WRONG_SHARE
    return (truth + is_wrong * rng.integers(1, n_classes, len(truth))) % n_classes


def row_ids(n_rows: int) -> list[str]:
    """In no order, as hashes or UUIDs are, which is the hard case for an index."""
    numbers = np.random.default_rng(2).choice(2**48, n_rows, replace=False)
    return [f"{number:012x}" for number in numbers.tolist()]


def as_parquet(features: Floats, labels: Ints | None = None, *, as_vectors: bool = False) -> bytes:
    """`labels` are those of the first rows."""
    n_rows, n_features = features.shape
    columns = {"id": row_ids(n_rows)}
    if labels is not None:
        columns["label"] = [*map(str, labels.tolist()), *[None] * (n_rows - len(labels))]
    if as_vectors:
        columns["embedding"] = pa.FixedSizeListArray.from_arrays(features.ravel(), n_features)
    else:
        columns |= {f"x{number}": values for number, values in enumerate(features.T)}
    pq.write_table(pa.table(columns), file := io.BytesIO(), use_dictionary=False)
    return file.getvalue()
