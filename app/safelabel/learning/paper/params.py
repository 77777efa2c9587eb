"""The parameters of the paper's methods, and the grids that it searches for those left out."""

from typing import Literal

from pydantic import Field

from safelabel.errors import InvalidInputError
from safelabel.learning.contract import Params

TWIN_RIDGE = 0.05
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
