"""A sum of decision trees, kept as plain arrays and run by ONNX Runtime.

For one row or many, that is several times as quick as the libraries that grow the trees.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from safelabel import onnx_runtime as onnx
from safelabel.arrays import Floats, Ints

NO_CHILD = -1


class Tree(NamedTuple):
    """Node 0 is the root. A row goes to a node's first child if its value is at most the bound."""

    columns: Ints
    bounds: Floats
    children: Ints
    """(nodes, 2)."""
    outputs: Floats
    """(nodes, c), of which only the leaves' count."""


@dataclass(frozen=True)
class TreeSum:
    """The nodes of all trees, one tree after another."""

    sizes: Ints
    columns: Ints
    bounds: Floats
    children: Ints
    outputs: sparse.csr_array

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Self:
        columns, bounds, children, outputs = map(np.concatenate, zip(*trees, strict=True))
        is_leaf = children[:, 0] == NO_CHILD
        return cls(
            np.array([len(tree.bounds) for tree in trees]),
            np.where(is_leaf, 0, columns).astype(np.int32),
            bounds,
            children.astype(np.int32),
            sparse.csr_array(outputs * is_leaf[:, None]),
        )

    @classmethod
    def of_forest(cls, forest: Any) -> Self:
        """The mean of the trees of one from scikit-learn."""
        trees = [each.tree_ for each in forest.estimators_]
        return cls.of(
            [
                Tree(
                    tree.feature,
                    tree.threshold,
                    np.c_[tree.children_left, tree.children_right],
                    tree.value.reshape(tree.node_count, -1) / len(trees),
                )
                for tree in trees
            ]
        )

    def __call__(self, features: Floats) -> Floats:
        if not (len(features) and self.outputs.nnz):
            return np.zeros((len(features), self.outputs.shape[1]))
        return np.asarray(self._session.run(None, {"rows": features})[0], np.float64)

    def __getstate__(self) -> dict[str, Any]:
        """The estimator can be pickled and copied, which a session cannot."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @cached_property
    def _session(self) -> Any:
        return onnx.open_session(self._as_onnx())

    def _as_onnx(self) -> bytes:
        tree = np.repeat(np.arange(len(self.sizes)), self.sizes)
        node = np.arange(len(tree)) - (np.cumsum(self.sizes) - self.sizes)[tree]
        outputs = self.outputs.tocoo()
        is_leaf = self.children[:, 0] == NO_CHILD
        modes = np.where(is_leaf, b"LEAF", b"BRANCH_LEQ").tolist()
        attributes = {
            "n_targets": {"type": onnx.INT, "i": outputs.shape[1]},
            "nodes_modes": {"type": onnx.STRINGS, "strings": modes},
            # With one output, onnxruntime gives a leaf that has no weight its bound instead.
            "nodes_values_as_tensor": _doubles(np.where(is_leaf, 0, self.bounds)),
            "nodes_treeids": _ints(tree),
            "nodes_nodeids": _ints(node),
            "nodes_featureids": _ints(self.columns),
            "nodes_truenodeids": _ints(self.children[:, 0]),
            "nodes_falsenodeids": _ints(self.children[:, 1]),
            "target_weights_as_tensor": _doubles(outputs.data),
            "target_treeids": _ints(tree[outputs.row]),
            "target_nodeids": _ints(node[outputs.row]),
            "target_ids": _ints(outputs.col),
        }
        # The newer TreeEnsemble allows a leaf only one output.
        operator = {
            "domain": "ai.onnx.ml",
            "op_type": "TreeEnsembleRegressor",
            "input": ["rows"],
            "output": ["sums"],
            "attribute": [{"name": name, **value} for name, value in attributes.items()],
        }
        graph = {
            "name": "trees",
            "node": [operator],
            "input": [_matrix("rows", onnx.DOUBLE)],
            "output": [_matrix("sums", onnx.FLOAT)],
        }
        opset = {"domain": "ai.onnx.ml", "version": 3}
        model = onnx.model_message()(ir_version=8, opset_import=[opset], graph=graph)
        return bytes(model.SerializeToString())


def _ints(numbers: Ints) -> dict[str, Any]:
    return {"type": onnx.INTS, "ints": numbers.tolist()}


def _doubles(numbers: Floats) -> dict[str, Any]:
    raw = numbers.astype("<f8").tobytes()
    tensor = {"dims": numbers.shape, "data_type": onnx.DOUBLE, "raw_data": raw}
    return {"type": onnx.TENSOR, "t": tensor}


def _matrix(name: str, element: int) -> dict[str, Any]:
    of_any_size = {"elem_type": element, "shape": {"dim": [{}, {}]}}
    return {"name": name, "type": {"tensor_type": of_any_size}}
