"""The parameters of the paper's methods, the grids that it searches, and the limits on size.

The estimates of peak memory count matrices of 8-byte numbers.
"""

import os
from typing import Literal

from pydantic import Field

from safelabel.errors import InvalidInputError
from safelabel.learning.method import Params, Size

BASELINE_RIDGE = 0.05
WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)
GAMMAS = (1e-6, 1e-4, 1e-2, 1.0, 10.0, 100.0)
LAMBDAS = (1e-6, 1e-4, 1e-2, 0.1, 0.5, 0.9, 1.0, 5.0, 9.0)
MAX_COST = 1e6
"""Of γ_I and λ."""

MAX_ROWS = 5_000
"""Memory grows with the square of the rows under the kernel, and time with the cube."""

# Past that many rows, the RLS family puts landmarks under the kernel in their place.
LABELED_LANDMARKS, UNLABELED_LANDMARKS = 1_500, 700
SEARCHED_ROWS = 4_000
"""About how many unlabeled rows stand for all in the tether, while settings are compared."""
MAX_NEIGHBORS = 50

SEARCHED = "Chosen by cross-validation when left out."

MAX_THREADS = min(os.cpu_count() or 1, 4)
"""Each thread holds matrices of its own."""


class KernelParams(Params):
    kernel: Literal["rbf", "linear"] = Field("rbf", description="`rbf` is the Gaussian kernel.")
    width: float | None = Field(
        None,
        ge=1e-3,
        le=1e3,
        description="The Gaussian's δ, in mean distances between rows. When left out it is 1 "
        "for up to 10 labels, and otherwise chosen by cross-validating the supervised model.",
    )


class GraphParams(KernelParams):
    neighbors: int = Field(
        5,
        ge=1,
        le=MAX_ROWS,
        description="Neighbours of a row in the graph. "
        f"At most {MAX_NEIGHBORS} with more than {MAX_ROWS:,} rows.",
    )
    gamma_a: float | None = Field(
        None, ge=1e-9, le=1e9, description=f"γ_A, the ridge on the kernel norm. {SEARCHED}"
    )
    gamma_i: float | None = Field(
        None,
        ge=0,
        le=MAX_COST,
        description=f"γ_I, the weight of smoothness on the graph. {SEARCHED}",
    )

    def require_suited_to(self, n_rows: int) -> None:
        if n_rows > MAX_ROWS and self.neighbors > MAX_NEIGHBORS:
            raise InvalidInputError(
                f"With more than {MAX_ROWS:,} rows, `neighbors` can be at most {MAX_NEIGHBORS}, "
                f"not {self.neighbors:,}."
            )


class TetherParams(GraphParams):
    lambda_: float | None = Field(
        None,
        alias="lambda",
        ge=0,
        le=MAX_COST,
        description=f"λ, the pull of unlabeled rows toward the supervised model. {SEARCHED}",
    )


def given_or(value: float | None, grid: tuple[float, ...]) -> tuple[float, ...]:
    return grid if value is None else (value,)


def kernel_over_labels(size: Size) -> int:
    return _with_the_table(size, 5 * size.labels**2)


def kernel_over_rows(size: Size) -> int:
    return _with_the_table(size, (3 + 2 * MAX_THREADS) * size.rows**2)


def grid_over_rows(size: Size, lambdas: int = len(LAMBDAS)) -> int:
    """The search holds an eigendecomposition, and labels × labels for every λ and fold."""
    if size.rows > MAX_ROWS:
        return _grid_over_landmarks(size)
    folds = (20 + 10 * lambdas) * size.labels**2 + 30 * lambdas * size.classes * size.rows
    return _with_the_table(size, 4 * size.rows**2 + MAX_THREADS * (6 * size.rows**2 + folds))


def _grid_over_landmarks(size: Size) -> int:
    """The largest of three stages: the fit, the baseline's, and measuring the kernel's width."""
    rows, labels, classes = size.rows, size.labels, size.classes
    landmarks = min(labels, LABELED_LANDMARKS) + min(rows - labels, UNLABELED_LANDMARKS)
    searched = (SEARCHED_ROWS + labels) * (landmarks + 24 * classes)
    a_thread = 8 * landmarks**2 + searched + 6 * classes * rows
    # Its value at every landmark, in single precision, and the most edges that it may have.
    a_row = landmarks // 2 + 5 * MAX_NEIGHBORS
    fitting = rows * a_row + 6 * landmarks**2 + MAX_THREADS * a_thread + 3 * labels**2
    return _with_the_table(size, max(fitting, 5 * labels**2, 2 * MAX_ROWS**2))


def _with_the_table(size: Size, numbers: int) -> int:
    return 8 * (numbers + size.rows * (5 * size.features + 8 * size.classes))
