"""A sum of decision trees, kept as plain arrays and run by ONNX Runtime.

For one row or many, that is several times as quick as the libraries that grow the trees.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from safelabel.learning.numerics.arrays import Floats, Ints
from safelabel.onnx_runtime import open_session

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

    def __call__(self, features: Floats) -> Floats:
        if not (len(features) and self.outputs.nnz):
            return np.zeros((len(features), self.outputs.shape[1]))
        return np.asarray(self._session.run(None, {"rows": features})[0], np.float64)

    def __getstate__(self) -> dict[str, Any]:
        """The estimator can be pickled and copied, which a session cannot."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @cached_property
    def _session(self) -> Any:
        return open_session(self._as_onnx(), threads=1)

    def _as_onnx(self) -> bytes:
        from onnx import AttributeProto, TensorProto, helper, numpy_helper  # Slow to import.

        tree = np.repeat(np.arange(len(self.sizes)), self.sizes)
        node = np.arange(len(tree)) - (np.cumsum(self.sizes) - self.sizes)[tree]
        outputs = self.outputs.tocoo()
        # The newer TreeEnsemble allows a leaf only one output.
        operator = helper.make_node(
            "TreeEnsembleRegressor",
            ["rows"],
            ["sums"],
            domain="ai.onnx.ml",
            n_targets=outputs.shape[1],
            nodes_values_as_tensor=numpy_helper.from_array(self.bounds),
            target_weights_as_tensor=numpy_helper.from_array(outputs.data),
        )
        # The helper would check the type of every item, which takes seconds on a large forest.
        modes = np.where(self.children[:, 0] == NO_CHILD, b"LEAF", b"BRANCH_LEQ").tolist()
        operator.attribute.add(name="nodes_modes", type=AttributeProto.STRINGS, strings=modes)
        for name, numbers in {
            "nodes_treeids": tree,
            "nodes_nodeids": node,
            "nodes_featureids": self.columns,
            "nodes_truenodeids": self.children[:, 0],
            "nodes_falsenodeids": self.children[:, 1],
            "target_treeids": tree[outputs.row],
            "target_nodeids": node[outputs.row],
            "target_ids": outputs.col,
        }.items():
            operator.attribute.add(name=name, type=AttributeProto.INTS, ints=numbers.tolist())
        rows = helper.make_tensor_value_info("rows", TensorProto.DOUBLE, [None, None])
        sums = helper.make_tensor_value_info("sums", TensorProto.FLOAT, [None, None])
        model = helper.make_model_gen_version(
            helper.make_graph([operator], "trees", [rows], [sums]),
            opset_imports=[helper.make_opsetid("ai.onnx.ml", 3)],
        )
        return bytes(model.SerializeToString())
