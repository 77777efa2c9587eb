"""The functions f = Σ_j α_j k(·, z_j) of m landmark rows z, with the paper's penalty on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.linalg import eigh
from scipy.sparse import csr_matrix, triu

from safelabel.arrays import Floats
from safelabel.learning.numerics.threads import Report, no_report, part_of
from safelabel.learning.paper.kernels import Kernel, principal_roots
from safelabel.learning.paper.landmarks.products import fill_rows, sum_over_rows

RESOLUTION = 1e-13
"""Of a symmetric matrix's largest entry. What is smaller is lost to rounding."""


@dataclass(frozen=True)
class LandmarkSpace:
    """With f = Uw on all n rows, the penalty is γ_A Σ_k norms_k w_k² + γ_I wᵀ roughness w."""

    landmarks: Floats
    """(m, d)."""
    basis: Floats
    """U, (n, r). Its columns are orthonormal, which is why single precision is enough."""
    norms: Floats
    """(r,) squared, in the kernel's norm. The columns are orthogonal in that too."""
    roughness: Floats
    """(r, r) UᵀLU."""
    to_alpha: Floats
    """(m, r), such that α = to_alpha · w."""

    @classmethod
    def build(
        cls,
        kernel: Kernel,
        features: Floats,
        landmarks: Floats,
        laplacian: csr_matrix,
        report: Report = no_report,
    ) -> Self:
        root, vectors = principal_roots(kernel(landmarks, landmarks))
        to_unit_norm, n_rows = vectors / root, len(features)

        def overlap(rows: slice) -> Floats:
            values = kernel(features[rows], landmarks) @ to_unit_norm
            return values.T @ values

        spread, rotation = eigh(sum_over_rows(overlap, n_rows, part_of(report, 0, 0.4)))
        spread = np.maximum(spread, RESOLUTION * spread[-1] or 1.0)
        to_alpha = to_unit_norm @ (rotation / np.sqrt(spread))
        basis = fill_rows(
            np.empty((n_rows, len(spread)), dtype=np.float32),
            lambda rows: kernel(features[rows], landmarks) @ to_alpha,
            part_of(report, 0.4, 0.7),
        )
        roughness = _roughness(basis, laplacian, part_of(report, 0.7, 1))
        return cls(landmarks, basis, 1 / spread, roughness, to_alpha)

    def outputs(self, coefficients: Floats) -> Floats:
        """Uw."""
        outputs = np.empty((len(self.basis), coefficients.shape[1]))
        return fill_rows(outputs, lambda rows: self.basis[rows] @ coefficients)

    def project(self, values: Floats) -> Floats:
        """Uᵀ · values."""
        return sum_over_rows(lambda rows: values[rows].T @ self.basis[rows], len(values)).T


def _roughness(basis: Floats, laplacian: csr_matrix, report: Report) -> Floats:
    """Edge by edge, as LU would lose the small differences between close rows to rounding."""
    starts, ends = triu(laplacian, 1).nonzero()

    def along(edges: slice) -> Floats:
        steps = basis[starts[edges]] - basis[ends[edges]]
        gram: Floats = steps.T @ steps
        return gram

    # Nor must rounding make any function's roughness negative.
    spectrum, vectors = eigh(sum_over_rows(along, len(starts), report))
    factor = vectors * np.sqrt(spectrum.clip(min=0))
    roughness: Floats = factor @ factor.T
    return roughness
