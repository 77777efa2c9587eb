"""The default learner with weak sources, class names or pairs.

Sources and names teach models of their own, which are mixed with the model of the labels alone.
Pairs correct that mix. Only people's labels judge the result.
docs/method/supervision.md has the same steps.

Shapes: l labels, m unlabeled rows that are taught from, c classes.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.learning.auto import recipe
from safelabel.learning.auto.fit import AutoParams, Learned, learn
from safelabel.learning.auto.mixing import Mixture, readable
from safelabel.learning.auto.model import AutoModel
from safelabel.learning.auto.preparation import Scales
from safelabel.learning.auto.weak.jury import Jury
from safelabel.learning.auto.weak.model import (
    FromLabels,
    Posterior,
    WeakModel,
    aligned,
    joined,
    score_all,
    widened,
)
from safelabel.learning.auto.weak.pair_fit import PairTerm
from safelabel.learning.auto.weak.pairs import PairLesson, PairTeaching
from safelabel.learning.auto.weak.sources import score_sources
from safelabel.learning.auto.weak.teaching import Lesson, Teaching
from safelabel.learning.holdout import Holdout
from safelabel.learning.method import Fit, HeldOut, Progress, RowScores, TrainingSet, stage
from safelabel.learning.novelty import Novelty
from safelabel.learning.numerics.reweighting import Convergence
from safelabel.learning.supervision import ABSTAINS
from safelabel.learning.tasks.classification import Classification
from safelabel.learning.tasks.label_noise import TemperedSoftmax
from safelabel.learning.tasks.task import Calibration, HeldOutScores, LabelAudit, Safety

_NO_GOOD = (
    "On held-out labels the weak supervision did no good, so it has no part in the predictions "
    "for new rows."
)
_PAIRS_NO_GOOD = (
    "Held-out pairs and labels do not show that the pairs help, so they have no part in the "
    "predictions for new rows."
)
_NAMES_DROPPED = "The labels do not agree with what the classes' names say, so those were not used."


def fit(training: TrainingSet, params: AutoParams, seed: int, progress: Progress) -> Fit:
    # 1. The model of the labels alone, for the classes that have any.
    own = _from_labels(training, params, seed, lambda name, done: progress(name, 0.7 * done))
    supervision, n_labels = training.supervision, len(training.labels)
    weights = own.weights if own else np.zeros(len(training.table))
    if not own:
        weights[training.labeled] = supervision.weights / params.epsilon
    holdout = own.held_out.holdout if own else Holdout.separate(n_labels)
    can_judge = own is not None and bool(holdout.checkable(training.labels).any())
    jury = Jury(
        training.task, training.labels, holdout, supervision.weights * holdout.scored * can_judge
    )

    # 2. What the sources and names teach.
    report = stage(progress, "learning from weak supervision", 0.55, 0.7)
    scales = own.model.scales if own else Scales.fit(training, params.scaling)
    mu = weights[training.labeled] * n_labels / (weights[training.labeled].sum() or 1)
    teaching, lesson = None, Lesson.none(training.task.prior(training.labels))
    if supervision.has_weak and len(training.unlabeled):
        teaching = Teaching.of(training, scales, mu, seed)
        # One fewer, so that they and the final teaching share the cores evenly.
        n_folds = (recipe.FOLDS_ON_TEXT if teaching.centres.has_text else recipe.FOLDS) - 1
        lesson = teaching.lesson(holdout.folds(n_folds) if can_judge else None, report)
    scales = replace(scales, domain=replace(scales.domain, prior=lesson.shares))

    # 3. The mix of all these, unless the labels show that it hurts.
    def judge(blend: _Blend) -> _Judged:
        return _Judged.of(blend, own, training, jury, can_judge and lesson.is_sample)

    judged = judge(blend := _Blend.of(lesson, own, jury))
    if own and lesson.models and (judged.safety.verdict == "hurt" or not blend.shares):
        judged = judge(blend := blend.of_labels_alone())

    # 4. What pairs make of that, on the same terms.
    novelty, of_centres = (
        teaching.fit_novelty(lesson.targets) if teaching and not own else (None, None)
    )
    paired: PairLesson | None = None
    if supervision.pairs:
        report = stage(progress, "learning from pairs", 0.7, 0.8)
        unpaired = blend.model(scales, training, judged.calibration, novelty)
        pairs = PairTeaching.of(
            training, scales, jury, mu, lambda rows: unpaired.score(rows)[1], blend.held_out, seed
        )
        paired = pairs.lesson(params.epsilon, report)
        corrected = replace(blend, pairs=paired.term, held_out=paired.held_out)
        if (found := judge(corrected)).safety.verdict == "hurt":
            paired = pairs.lesson(params.epsilon, report, may_teach=False)
        elif paired.term:
            blend, judged = corrected, found

    # 5. Every row's scores, and every weak label's risk.
    posterior = _posterior(lesson, blend.held_out, judged.calibration.slope, jury, training)
    model = replace(blend.model(scales, training, judged.calibration, novelty), posterior=posterior)
    places = training.places_in_scored(teaching.rows if teaching else np.arange(0))
    by_pairs = (training.places_in_scored(paired.rows), paired.beliefs) if paired else None
    report = stage(progress, "scoring every row", 0.8, 1)
    scores = score_all(model, training.to_score, report, (places, blend.without_own), by_pairs)
    row_novelty = np.asarray(scores.prediction.novelty)
    if of_centres is not None:
        row_novelty[places[: len(of_centres)]] = of_centres
    if teaching and blend.shares:
        weights[teaching.rows] = _weights(lesson, scores, places, len(teaching.centres), blend)

    notes = [_NAMES_DROPPED] * lesson.drops_names + [_NO_GOOD] * bool(
        own and teaching and not blend.shares
    )
    notes += [_PAIRS_NO_GOOD] * bool(paired and not blend.pairs)
    if own and not (blend.shares or blend.pairs):
        notes += own.notes
    learned = Learned(
        model=model,
        params=(own.params if own else params.model_dump())
        | ({"weak": readable(blend.shares)} if teaching else {}),
        weights=weights,
        held_out_logs=blend.held_out,
        scale=1,
        held_out=HeldOut(
            judged.probabilities,
            own.held_out.novelty if own else row_novelty[training.to_score.labeled],
            holdout,
            training.task.answer(judged.probabilities),
            judged.baseline_answers,
        ),
        audit=judged.audit,
        safety=judged.safety,
        convergence=own.convergence if own else Convergence((), "closed_form"),
        notes=tuple(notes),
    )
    judges = supervision.is_random & lesson.is_sample
    label_model = model.posterior.label_model if model.posterior else None
    sources = score_sources(training, judges, label_model, scores.weak)
    return replace(
        learned.with_scores(training, scores),
        sources=sources,
        pairs=paired.scores if paired else None,
    )


def _from_labels(
    training: TrainingSet, params: AutoParams, seed: int, progress: Progress
) -> Learned[AutoModel] | None:
    classes, labels = np.unique(training.labels, return_inverse=True)
    if len(classes) < 2:
        return None
    votes = training.supervision.votes
    votes = votes and type(votes)(votes.support[:, classes], votes.voted[:, classes])
    task = Classification(tuple(training.task.classes[each] for each in classes))
    alone = replace(training, task=task).with_supervision(labels=labels, votes=votes)
    return learn(alone, params, seed, progress)


@dataclass(frozen=True)
class _Blend:
    shares: dict[str, float]
    """Of the weakly taught models, in the whole."""
    taught: Mixture
    intercept: Floats
    from_labels: FromLabels | None
    held_out: Floats
    """(l, c)."""
    own_held_out: Floats
    """The same with the labels' own model alone, where that knows the class."""
    without_own: Floats
    """(m, c) as in `Taught`."""
    pairs: PairTerm | None = None

    @classmethod
    def of(cls, lesson: Lesson, own: Learned[AutoModel] | None, jury: Jury) -> Self:
        prior, models = np.log(lesson.shares), lesson.models
        if own and not models:
            whole = FromLabels(own.model, np.arange(len(prior)), own.scale, 1.0)
            return cls(
                {},
                Mixture((), ()),
                prior,
                whole,
                own.held_out_logs,
                own.held_out_logs,
                lesson.targets,
            )
        # Labels for only some classes say nothing of how well the others are told from them.
        for_taught = replace(jury, weights=jury.weights * lesson.is_sample)
        lifts = np.array([each.held_out - prior for each in models])
        gains = np.array([_gain(for_taught, lift, prior) for lift in lifts])
        lifts *= gains[:, None, None]
        usual = np.array([each.usual_share for each in models])
        shares, without = for_taught.shares(prior + lifts, usual / usual.sum())
        held_out = alone = prior + np.einsum("lk,klc->lc", without, lifts)

        from_labels, factors = None, shares * gains
        if own:
            classes = np.unique(jury.labels)
            logs = widened(own.held_out_logs, classes, len(prior))
            is_known = jury.holdout.outside(np.eye(len(prior))[jury.labels]) > 0.5
            is_known |= ~is_known.any(axis=1, keepdims=True)
            (gain,) = jury.factors(lambda factor: aligned(factor * logs, is_known, held_out), [1])
            alone = aligned(gain * logs, is_known, held_out)
            usual = np.array([recipe.FROM_LABELS_PRIOR, 1 - recipe.FROM_LABELS_PRIOR])
            (share, _), without = jury.shares(np.array([alone, held_out]), usual)
            held_out = held_out + without[:, :1] * (alone - held_out)
            from_labels, shares = (
                FromLabels(own.model, classes, gain * own.scale, share),
                shares * (1 - share),
            )

        kept = np.flatnonzero(factors).tolist()
        return cls(
            {models[at].name: float(shares[at]) for at in kept if shares[at]},
            Mixture(tuple(models[at].term for at in kept), tuple(factors[kept].tolist())),
            (1 - factors.sum()) * prior,
            from_labels,
            held_out,
            alone,
            np.tensordot(factors, [each.without_own for each in models], 1),
        )

    def model(
        self,
        scales: Scales,
        training: TrainingSet,
        calibration: Calibration,
        novelty: Novelty | None,
    ) -> WeakModel:
        parts = self.taught, self.intercept, self.from_labels
        return WeakModel(
            scales, training.task, training.labels, *parts, calibration, novelty, None, self.pairs
        )

    def of_labels_alone(self) -> Self:
        """Only a class without any label still needs the weakly taught models."""
        assert self.from_labels
        blend = replace(
            self,
            shares={},
            from_labels=replace(self.from_labels, share=1.0),
            held_out=self.own_held_out,
        )
        if len(self.from_labels.classes) < len(self.intercept):
            return blend
        return replace(blend, taught=Mixture((), ()))


def _gain(jury: Jury, lift: Floats, prior: Floats) -> float:
    return float(jury.factors(lambda factor: prior + factor * lift, [1])[0])


@dataclass(frozen=True)
class _Judged:
    """What people's labels say of a blend."""

    calibration: TemperedSoftmax
    probabilities: Floats
    """(l, c) held out."""
    baseline_answers: Ints
    audit: LabelAudit
    safety: Safety

    @classmethod
    def of(
        cls,
        blend: _Blend,
        own: Learned[AutoModel] | None,
        training: TrainingSet,
        jury: Jury,
        is_fair: bool,
    ) -> Self:
        """Unless the labels are a fair sample, they give neither a calibration nor a verdict."""
        supervision, task, labels = training.supervision, training.task, training.labels
        calibration, scale = TemperedSoftmax(1.0, 0.0), task.scale(len(labels))
        held_out = HeldOutScores(
            blend.held_out / scale,
            supervision,
            jury.holdout,
            training.table[training.labeled],
            scale,
        )
        if is_fair:
            found, _ = task.calibrate(held_out)
            assert isinstance(found, TemperedSoftmax)
            calibration = replace(found, slope=found.slope / scale)
        probabilities = calibration.probabilities(blend.held_out)
        answers, n_classes = task.answer(probabilities), len(task.classes)
        baseline = np.unique(labels)[own.held_out.baseline_answers] if own else answers
        audit, safety = LabelAudit.none(n_classes), Safety.none(n_classes)
        if len(labels):
            audit = task.audit(held_out)
        if is_fair:
            safety = task.judge(answers, baseline, labels, jury.holdout)
        if is_fair and own and not (blend.taught.terms or blend.pairs):
            safety = replace(
                safety, verdict=own.safety.verdict, gain_interval=own.safety.gain_interval
            )
        return cls(calibration, probabilities, baseline, audit, safety)


def _posterior(
    lesson: Lesson, held_out: Floats, slope: float, jury: Jury, training: TrainingSet
) -> Posterior | None:
    if not lesson.label_model:
        return None
    evidence, shares = lesson.held_out_evidence, lesson.shares
    fair = replace(jury, weights=jury.weights * training.supervision.is_random * lesson.is_sample)
    slope, factor = fair.factors(
        lambda each: joined(held_out, each[1] * evidence, shares, each[0]),
        [recipe.FEATURE_POWER * slope, 1],
    )
    return Posterior(lesson.label_model.times(factor), float(slope))


def _weights(
    lesson: Lesson, scores: RowScores, places: Ints, n_centres: int, blend: _Blend
) -> Floats:
    """(m,) the part of each row's target that is on its weak label, or else on its likeliest class.

    A soft target is a term for each class, with that class's chance as its weight.
    """
    labels = lesson.targets.argmax(axis=1)
    if scores.weak:
        labels = np.where((weak := scores.weak.labels[places]) == ABSTAINS, labels, weak)
    weights = lesson.targets[np.arange(len(labels)), labels]
    if blend.shares.keys() <= {"weak labels", "class names"}:
        weights[n_centres:] = 0
    return np.asarray(weights)
