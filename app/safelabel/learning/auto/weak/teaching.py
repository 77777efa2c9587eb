"""What weak sources and class names teach, with all of people's labels and without each fold.

The labels shape what the sources are believed to say. So for a label to judge the result, all
teaching is done again without it, and without the weak labels of its group.

Shapes: l labels, m unlabeled rows that are taught from, c classes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax, softmax

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.candidate import Term
from safelabel.learning.auto.candidates.linear import Logistic
from safelabel.learning.auto.candidates.refitted import Learner
from safelabel.learning.auto.candidates.trees import Boosting
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.preparation import Scales
from safelabel.learning.auto.weak.model import rows_of
from safelabel.learning.auto.weak.names import NameTerm, nearest_counts
from safelabel.learning.auto.weak.shares import evened, misses_classes, with_labels
from safelabel.learning.auto.weak.sources import Answers, LabelModel, SourceFit
from safelabel.learning.auto.weak.student import Beliefs, KernelSetting, WeakStudent
from safelabel.learning.holdout import Folds, Holdout
from safelabel.learning.method import TrainingSet
from safelabel.learning.novelty import Novelty
from safelabel.learning.supervision import ABSTAINS
from safelabel.threads import Report, in_threads

_ANSWERS_TO_FIT, _FEWEST_TO_FIT = 400_000, 4_000
"""The label model's rows: as many as have so many answers, or numbers for their classes."""
_MOST_DRAWS, _FEWEST_FOR_LIBRARIES = 5, 200
_BLURRED_BY_NAMES = 1.4
"""The texts that are nearest to a wrong name flatten a skew, and this power restores it."""
_SETTING = -2
"""Of a library's settings, the one before the boldest."""


class Taught(NamedTuple):
    """One model. Its scores are log probabilities, but for a constant."""

    name: str
    term: Term
    usual_share: float
    """In proportion to the share that it has until labels tell."""
    held_out: Floats
    """(l, c)."""
    without_own: Floats
    """(m, c) what to add to a row's scores to take its own weak labels out of them."""


@dataclass(frozen=True)
class Lesson:
    models: list[Taught]
    shares: Floats
    """(c,) of the classes."""
    is_sample: bool
    """False if the labels leave out more classes than chance explains."""
    label_model: LabelModel | None
    held_out_evidence: Floats
    """(l, c) what the sources say of each labeled row, by a label model that did not see it."""
    targets: Floats
    """(m, c) what was believed of each row."""
    drops_names: bool

    @classmethod
    def none(cls, shares: Floats) -> Self:
        nothing = np.zeros((0, len(shares)))
        return cls([], shares, True, None, nothing, nothing, False)


class _Round(NamedTuple):
    """One teaching, for which some labels and rows are hidden."""

    terms: dict[str, Term]
    shares: Floats
    label_model: LabelModel | None
    targets: Floats
    without_own: Floats
    """For the student's centres."""


def taught_rows(training: TrainingSet, seed: int) -> Ints:
    """In random order, except that rows with a weak label are at least every second one."""
    rows = np.random.default_rng(seed).permutation(training.unlabeled)
    if (answers := training.supervision.sources) is None:
        return rows[: recipe.WEAK_CENTRES]
    if (is_voted := (answers != ABSTAINS).any(axis=1)[rows]).mean() < 0.5:
        turns = np.where(is_voted, is_voted.cumsum(), (~is_voted).cumsum() + 0.5)
        rows = rows[turns.argsort()]
    return rows[: recipe.WEAK_ROWS]


@dataclass(frozen=True)
class Teaching:
    training: TrainingSet
    scales: Scales
    weights: Floats
    """(l,) the labels' μ, with a mean of 1."""
    seed: int
    rows: Ints
    """(m,) the first of which are the student's centres."""
    centres: ScaledRows
    has_table: bool

    @classmethod
    def of(cls, training: TrainingSet, scales: Scales, weights: Floats, seed: int) -> Self:
        """There must be an unlabeled row."""
        rows = taught_rows(training, seed)
        has_text = training.features[rows[:1]].baseline().has_text
        features = training.features[rows[: recipe.WEAK_CENTRES // (1 if has_text else 2)]]
        text = features.baseline()
        has_table = not has_text or bool(np.ptp(text.table, axis=0).any())
        centres = rows_of(features.blocks, text, scales)
        return cls(training, scales, weights, seed, rows, centres, has_table)

    def lesson(self, folds: Folds | None, report: Report) -> Lesson:
        """Without `folds`, no label judges, and all held-out scores are those of the prior."""
        training, n_labels = self.training, len(self.training.labels)
        if folds is None:  # The libraries still need folds, to score rows that they did not see.
            nobody = np.zeros((2 * bool(self._libraries), n_labels), bool)
            folds = Folds(nobody, nobody)
        turns = np.arange(len(self.rows)) % max(len(folds), 1)
        hidden = [*folds.hidden, np.zeros(n_labels, bool)]
        self._prepare()
        *rounds, final = in_threads(
            lambda at: self._teach(hidden[at], turns == at), range(len(hidden)), report
        )

        n_classes = len(final.shares)
        models, evidence = [], np.zeros((n_labels, n_classes))
        for name, term in final.terms.items():
            held_out = np.tile(np.log(final.shares), (n_labels, 1))
            without_own = np.zeros((len(self.rows), n_classes))
            for at, (scored, each) in enumerate(zip(folds.scored, rounds, strict=True)):
                if (its := each.terms.get(name)) and scored.any():
                    held_out[scored] = its(self._labeled[scored])
                if its and any(name == learner.name for learner in self._libraries):
                    unseen = self._scaled[turns == at]
                    without_own[turns == at] = its(unseen) - term(unseen)
            if name == WeakStudent.name:
                without_own[: len(self.centres)] = final.without_own
            usual: float = recipe.WEAK_PRIORS[name]
            if name == NameTerm.untraced:
                usual += (
                    recipe.NAMES_WORTH
                    / (float(np.median(final.shares)) * (len(self.centres) + n_labels))
                ) ** 2
            models.append(Taught(name, term, usual, held_out, without_own))
        for scored, each in zip(folds.scored, rounds, strict=True):
            if each.label_model:
                evidence[scored] = each.label_model.evidence(
                    self._answers(training.labeled[scored])
                )
        drops_names = self._names is not None and NameTerm.untraced not in final.terms
        return Lesson(
            models,
            final.shares,
            self._is_sample,
            final.label_model,
            evidence,
            final.targets,
            drops_names,
        )

    def fit_novelty(self, targets: Floats) -> tuple[Novelty, Floats]:
        """For a model without labels of its own. With that of the centres, each without itself."""
        count, shares = len(self.centres), self._kernel.shares
        strata = targets[:count].argmax(axis=1)
        return Novelty.fit(self.centres, strata, Holdout.separate(count), None, shares)

    def _prepare(self) -> None:
        """What the rounds share, before they run side by side."""
        _ = self._student.inverse, self._sample and self._sample[1].together, self._is_sample
        _ = self._libraries and self._scaled

    def _teach(self, hidden: Bools, kept_from_libraries: Bools) -> _Round:
        training, n_centres = self.training, len(self.centres)
        is_gone = training.supervision.goes_with(hidden, self.rows)

        anchors = self._is_anchor & ~hidden
        labels, shares = training.labels[anchors], self._shares(anchors, self._names)
        terms: dict[str, Term] = {}
        if self._names is not None:
            name_term = NameTerm.fit(self._names, self.centres, shares, self._stands_for)
            some = np.flatnonzero(anchors)[: recipe.WEAK_LABELS]
            if not len(some) or name_term.agrees_with(
                self._labeled[some], training.labels[some], shares
            ):
                terms[name_term.untraced] = name_term
            else:
                shares = self._shares(anchors, None)
        by_name = next((log_softmax(term(self.centres), axis=1) for term in terms.values()), None)

        label_model = None
        evidence: Floats = np.zeros((len(self.rows), len(shares)))
        if self._sample:
            rows, answers = self._sample
            places = rows.searchsorted(training.labeled[anchors])
            label_model = SourceFit.fit(answers, shares, places, labels, self._is_sample).model
            evidence = label_model.evidence(self._answers(self.rows))

        beliefs = Beliefs(evidence[:n_centres], by_name, shares, self._stands_for)
        student = self._student.teach(beliefs, np.r_[hidden[self._chosen], is_gone[:n_centres]])
        terms[WeakStudent.name] = student.term
        targets = softmax(evidence + np.log(shares), axis=1)
        for learner in self._libraries:
            if len(seen := np.flatnonzero(~(is_gone | kept_from_libraries))):
                terms[learner.name] = self._fit_library(learner, seen, targets[seen])
        targets[:n_centres] = student.targets
        return _Round(terms, shares, label_model, targets, student.without_own)

    def _fit_library(self, learner: Learner, seen: Ints, targets: Floats) -> Term:
        """It takes only whole labels, so each row gets a few, drawn evenly from its target."""
        n_draws = min(recipe.WEAK_ROWS // len(self.rows), _MOST_DRAWS)
        lots = np.random.default_rng(self.seed).random((len(targets), 1))
        counts = np.diff(
            np.floor(n_draws * targets.cumsum(axis=1) + lots).clip(max=n_draws), prepend=0
        )
        counts[0] += 1e-3  # So that it has met every class.
        rows, labels = np.nonzero(counts)
        return learner.final(
            self._scaled[seen[rows]],
            labels,
            counts[rows, labels] / n_draws,
            _SETTING,
            self.training.task,
            1,
        )

    def _shares(self, anchors: Bools, names: Floats | None) -> Floats:
        """Each kind of supervision guesses them, and the labels correct that."""
        guesses = [evened(self._sample[1].guessed_counts())] if self._sample else []
        if names is not None:
            counts = nearest_counts(names, self.centres, self._stands_for, self.training.labels)
            guesses.append(evened(counts, _BLURRED_BY_NAMES))
        guessed = np.mean(guesses or [evened(np.ones(len(self.training.task.classes)))], axis=0)
        return with_labels(guessed, self.training.labels[anchors])

    @cached_property
    def _is_sample(self) -> bool:
        labels = self.training.labels
        return not misses_classes(labels, self._shares(labels < 0, self._names))

    @property
    def _is_anchor(self) -> Bools:
        """Labels that were picked because the sources seemed wrong would make them look worse."""
        return self.training.supervision.is_random

    @cached_property
    def _names(self) -> Floats | None:
        names = self.training.supervision.names
        return names if names is not None and names.any() else None

    @cached_property
    def _sample(self) -> tuple[Ints, Answers] | None:
        """The ascending rows that the label model is fitted to, with their answers."""
        training, n_classes = self.training, len(self.training.task.classes)
        if (
            answers := training.supervision.sources
        ) is None or not training.supervision.has_answers:
            return None
        is_answer = answers != ABSTAINS
        size = max(
            _ANSWERS_TO_FIT // max(is_answer.sum() // len(answers), n_classes), _FEWEST_TO_FIT
        )
        drawn = np.random.default_rng(self.seed).permutation(len(answers))[:size]
        rows = np.unique(np.r_[drawn, training.labeled, is_answer.any(axis=1).argmax()])
        return rows, Answers.of(answers[rows], n_classes)

    def _answers(self, rows: Ints) -> Ints:
        assert self.training.supervision.sources is not None
        return self.training.supervision.sources[rows]

    @cached_property
    def _stands_for(self) -> Floats:
        """Of each centre, since rows with a weak label may be more than their share of those."""
        if (answers := self.training.supervision.sources) is None:
            return np.ones(len(self.centres))
        kinds = 1 * (answers != ABSTAINS).any(axis=1)
        ours = kinds[self.rows[: len(self.centres)]]
        return np.asarray(
            np.bincount(kinds[self.training.unlabeled])[ours] / np.bincount(ours)[ours]
        )

    @cached_property
    def _chosen(self) -> Ints:
        """The labels that are centres. With more, the labels' own model has the most to say."""
        shuffled = np.random.default_rng(self.seed).permutation(len(self.training.labels))
        return shuffled[: recipe.WEAK_LABELS]

    @property
    def _kernel(self) -> KernelSetting:
        return KernelSetting.of(self.centres, self.has_table, self.training.supervision.has_answers)

    @cached_property
    def _student(self) -> WeakStudent:
        chosen = self._chosen
        rows = Blocks.stack([self._labeled[chosen], self.centres]) if len(chosen) else self.centres
        return WeakStudent.pose(rows, self._kernel, self.training.labels, self.weights, chosen)

    @cached_property
    def _libraries(self) -> list[Learner]:
        """Trees follow rules on a table best, and a linear model can take more text."""
        if not self._sample or len(self.rows) < _FEWEST_FOR_LIBRARIES:
            return []
        n_classes = len(self.training.task.classes)
        n_values = recipe.WEAK_ROWS * self.centres.table.shape[1] * n_classes
        learners: list[Learner] = []
        if self.has_table and n_values <= 4 * recipe.MOST_BOOSTED_VALUES:
            learners += [Boosting(self.seed)] * (n_classes <= recipe.MOST_TREE_CLASSES)
        if self.centres.embedding is not None and len(self.rows) > 2 * len(self.centres):
            learners.append(Logistic())
        return learners

    @cached_property
    def _scaled(self) -> ScaledRows:
        """For the libraries, which read no n-grams."""
        features = self.training.features[self.rows]
        text = features.baseline() if self.centres.embedding is not None else features.blocks
        rows = rows_of(features.blocks, text, self.scales)
        return ScaledRows(rows.table, rows.origins, (), rows.embedding)

    @cached_property
    def _labeled(self) -> ScaledRows:
        features = self.training.features[self.training.labeled]
        return rows_of(features.blocks, features.baseline(), self.scales)
