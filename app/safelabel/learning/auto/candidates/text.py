"""Text by its embedding and its n-grams, beside any other columns. The labels choose the mix."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.exact_ridge import BlockKernel, ExactFit, RidgeTerm
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Choice, Labeled, best_gain
from safelabel.learning.centres import Centres
from safelabel.learning.numerics.threads import Report, in_threads


@dataclass(frozen=True)
class Setting:
    shares: dict[str, float]
    """By block."""
    sharpness: float
    ridge: float


class TextKernel:
    name = "text"

    def __init__(self, labeled: Labeled, report: Report) -> None:
        self._labeled, tried = labeled, labeled.head(recipe.TEXT_TRIAL_POINTS)
        settings = _settings(labeled.rows)
        fit_at = _fitter(tried, settings)
        held_out = in_threads(lambda each: _held_out(fit_at(each))[0], settings, report)
        choice = Choice.among(held_out, tried)
        self.setting = settings[choice.best]
        self._fit = _fitter(labeled, [self.setting])(self.setting)
        self.held_out, self._gain = _held_out(self._fit)
        if len(tried.points) == len(labeled.points):
            self.held_out = choice.held_out

    def by_name(self) -> dict[str, float]:
        return {block: share for block, share in self.setting.shares.items() if share}

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        labeled, fit, kernel = self._labeled, self._fit, self._fit.kernel(rows)
        return np.stack(
            [
                self._gain * fit.scores(fit.solve(hidden=hidden), kernel)
                + labeled.prior_scores(~hidden[labeled.copy_of])
                for hidden in labeled.folds.hidden
            ]
        )

    def weigh(self, trust: Floats) -> tuple[Floats, float]:
        self._trust, self._solved = trust, self._fit.solve(trust)
        return self._fit.misfit(self._solved, self.held_out)

    def term(self) -> RidgeTerm:
        return self._fit.term(self._solved, self._gain, self._trust)


def _settings(rows: ScaledRows) -> list[Setting]:
    tables = recipe.TABLE_SHARES if np.ptp(rows.table, axis=0).any() else (0.0,)
    embeddings = recipe.EMBEDDING_SHARES if rows.embedding is not None else (0.0,)
    return [
        Setting(
            {
                "table": table,
                "embedding": (1 - table) * embedding,
                "ngrams": (1 - table) * (1 - embedding),
            },
            sharpness,
            ridge,
        )
        for table, embedding, sharpness, ridge in product(
            tables, embeddings, recipe.TEXT_SHARPNESS, recipe.TEXT_RIDGES
        )
    ]


def _fitter(labeled: Labeled, settings: list[Setting]) -> Callable[[Setting], ExactFit]:
    """The distances are worked out once for all the settings."""
    centres = Centres.of(labeled.rows[: recipe.EXACT_POINTS])
    distances = centres.mutual_distances(
        {block for each in settings for block in each.shares if each.shares[block]}
    )

    def fit_at(setting: Setting) -> ExactFit:
        block_kernel = BlockKernel.of(setting.shares, setting.sharpness, distances)
        return ExactFit(labeled, centres, block_kernel, distances, setting.ridge)

    return fit_at


def _held_out(fit: ExactFit) -> tuple[Floats, float]:
    """(p, c) scores, and the gain that they have been multiplied by."""
    labeled, raw = fit.labeled, fit.held_out()
    offset = labeled.held_out_prior_scores()
    gain = best_gain(raw, labeled, offset)
    return gain * raw + offset, gain
