"""Text by its embedding and its n-grams, beside any other columns. The labels choose the mix."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.candidate import CandidateKind, Refit
from safelabel.learning.auto.candidates.exact_ridge import (
    BlockKernel,
    ExactProblem,
    Gram,
    RidgeTerm,
)
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import BestSetting, Labeled, best_gain
from safelabel.learning.centres import Centres
from safelabel.threads import Report, in_threads

_SENTENCE_ENCODER, _EMBEDDING = 500 * 2**20, 3 * 4 * 384
"""Of the default one. A row's embedding is held up to three times while they are gathered."""


@dataclass(frozen=True)
class TextSetting:
    shares: dict[str, float]
    """By block."""
    sharpness: float
    ridge: float


@dataclass(frozen=True, eq=False)
class TextKernel:
    setting: TextSetting
    problem: ExactProblem
    gain: float
    """The factor on its scores."""
    held_out: Floats

    name = "text"

    @classmethod
    def fit(cls, labeled: Labeled, seed: int, report: Report) -> Self:
        tried, settings = labeled.head(recipe.TEXT_TRIAL_POINTS), _settings(labeled)
        pose = _poser(tried, settings)
        trials = in_threads(lambda each: _held_out(pose(each))[0], settings, report)
        choice = BestSetting.among(trials, tried)
        setting = settings[choice.best]
        problem = _poser(labeled, [setting])(setting)
        held_out, gain = _held_out(problem)
        tried_all = len(tried.points) == len(labeled.points)
        return cls(setting, problem, gain, choice.held_out if tried_all else held_out)

    def by_name(self) -> dict[str, float]:
        return {block: share for block, share in self.setting.shares.items() if share}

    def without_each_fold(self, rows: ScaledRows) -> Floats:
        problem, labeled = self.problem, self.problem.labeled
        kernel = problem.kernel(rows)
        return np.stack(
            [
                self.gain * problem.scores(problem.solve(hidden=hidden), kernel)
                + labeled.prior_scores(~hidden[labeled.copy_of])
                for hidden in labeled.folds.hidden
            ]
        )

    def refit(self, weights: Floats) -> Refit:
        return self.problem.refit(weights, self.held_out, self.gain)


def _settings(labeled: Labeled) -> list[TextSetting]:
    tables = recipe.TABLE_SHARES if labeled.has_table else (0.0,)
    embeddings = recipe.EMBEDDING_SHARES if labeled.rows.embedding is not None else (0.0,)
    return [
        TextSetting(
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


def _poser(labeled: Labeled, settings: list[TextSetting]) -> Callable[[TextSetting], ExactProblem]:
    """The distances are worked out once for all the settings."""
    centres = Centres.of(labeled.rows[: recipe.EXACT_POINTS])
    distances = centres.mutual_distances(
        {block for each in settings for block in each.shares if each.shares[block]}
    )

    def pose(setting: TextSetting) -> ExactProblem:
        block_kernel = BlockKernel.of(setting.shares, setting.sharpness, distances)
        return ExactProblem(
            labeled, centres, block_kernel, Gram.of(block_kernel(distances)), setting.ridge
        )

    return pose


def _held_out(problem: ExactProblem) -> tuple[Floats, float]:
    """(p, c) scores, and the gain that they have been multiplied by."""
    labeled, raw = problem.labeled, problem.held_out()
    offset = labeled.held_out_prior_scores()
    gain = best_gain(raw, labeled, offset)
    return gain * raw + offset, gain


TEXT = CandidateKind(
    suits=lambda labeled: labeled.rows.has_text,
    fit=TextKernel.fit,
    parts={"ridge_term": RidgeTerm, "block_kernel": BlockKernel},
    memory=lambda size: size.texts and _SENTENCE_ENCODER + size.texts * size.rows * _EMBEDDING,
)
