"""Reading format 1, which had an array for each field, named by its path, and no manifest.

It left out the constants that its predictions need. They stand here, and must never change.
"""

import json
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

import numpy as np

from safelabel.arrays import Ints
from safelabel.errors import UnreadableModelError
from safelabel.features.categories import Category
from safelabel.features.cells import ColumnEncoder
from safelabel.features.dates import Date
from safelabel.features.numbers import Numbers, Tails, Vector
from safelabel.features.pipeline import Pipeline
from safelabel.features.text import Text, Tokeniser
from safelabel.learning.auto.candidates.kernel_families import (
    GaussianSum,
    KernelPart,
    KernelTerm,
    Smoother,
)
from safelabel.learning.auto.graph import Neighbourhood, NodeAverage, View
from safelabel.learning.auto.mixing import Mixture
from safelabel.learning.auto.model import AutoModel, Baseline, SemiSupervised
from safelabel.learning.auto.preparation import Scales
from safelabel.learning.evaluation.audit import KeptRows
from safelabel.learning.numerics.neighbours import InvertedFile
from safelabel.learning.paper.kernels import Expansion, Kernel, NearestCorrection
from safelabel.learning.paper.model import Classifier, GraphSystem, KernelModel, LinearInfluence
from safelabel.learning.scaling import ApplicabilityDomain, Scaler
from safelabel.learning.tasks.classification import Classification
from safelabel.learning.tasks.label_noise import TemperedSoftmax
from safelabel.learning.tasks.task import Task
from safelabel.model.artifact import Artifact, Header

T = TypeVar("T")

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKENISER = Tokeniser(
    word=rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+|[{_UNSPACED}]|[!?$€£%]",
    pair=rf"(?=([{_UNSPACED}]{{2}}))",
    most_characters=20_000,
)


@dataclass(frozen=True)
class _Place:
    """A path among the arrays. Reading one removes it, so that any left over can be refused."""

    arrays: dict[str, Any]
    path: str

    def __truediv__(self, name: str | int) -> Self:
        return replace(self, path=f"{self.path}.{name}")

    def __bool__(self) -> bool:
        return self.path in self.arrays

    def value(self) -> Any:
        if not self:
            raise UnreadableModelError(f"{self.path} is missing")
        array = self.arrays.pop(self.path)
        return array.item() if array.ndim == 0 else array

    def optional(self) -> Any:
        return self.value() if self else None

    def items(self) -> list[Self]:
        return [self / position for position in range(self.value())]

    def strings(self) -> tuple[str, ...]:
        return tuple(item.value() for item in self.items())

    def words(self) -> tuple[str, ...]:
        self.value()
        return tuple(json.loads((self / "as_json").value()))

    def part(self, kind: type[T], **given: Any) -> T:
        """Fields that are not given are read under the names that they have today."""
        self.value()
        others = (field.name for field in fields(kind) if field.name not in given)  # type: ignore[arg-type]
        return kind(**given, **{name: (self / name).value() for name in others})


def read(arrays: dict[str, Any]) -> Artifact:
    at, pipeline, predictor, kept_rows = (
        _Place(arrays, f"{name}/root") for name in ("header", "encoder", "predictor", "atlas")
    )
    if (number := (at / "format").value()) != 1:
        raise UnreadableModelError(f"it claims format {number}, but has no manifest")
    task = Classification((at / "classes").strings())
    header = at.part(Header, task=task, table_columns=(at / "table_columns").strings())
    model = _auto(predictor, task) if header.method == "auto" else _paper(predictor, task)
    kept = kept_rows.part(KeptRows, embedding=None)
    artifact = Artifact(header, _pipeline(pipeline), None, model, kept, None)
    if arrays:
        raise UnreadableModelError(f"it has an unknown array, {min(arrays)!r}")
    return artifact


def _pipeline(at: _Place) -> Pipeline:
    numbers = at / "numbers"
    parts: tuple[ColumnEncoder, ...] = (
        numbers.part(
            Numbers, names=(numbers / "names").words(), tails=(numbers / "tails").part(Tails)
        ),
        *(
            each.part(Category, levels=(each / "levels").words())
            for each in (at / "categories").items()
        ),
        *(each.part(Date, amplitude=0.7) for each in (at / "dates").items()),
        *(
            each.part(Text, tokeniser=_TOKENISER, terms=(each / "terms").words(), least_length=1e-3)
            for each in (at / "texts").items()
        ),
        *(each.part(Vector) for each in (at / "vectors").items()),
    )
    return at.part(
        Pipeline,
        parts=parts,
        text=None,
        notation_json=(at / "habits_json").value(),
        single_precision=bool((at / "single_precision").optional()),
        placeholders=(),
        boilerplate=(),
    )


def _scales(at: _Place) -> dict[str, Any]:
    return {
        "scaler": (at / "scaler").part(Scaler),
        "domain": (at / "familiarity").part(
            ApplicabilityDomain, prior=(at / "familiarity.class_shares").value(), fade_from=3.0
        ),
    }


def _paper(at: _Place, task: Task) -> KernelModel:
    influence, graph, semi_supervised = at / "lineage", at / "lineage.graph", at / "semi_supervised"
    system = graph.part(GraphSystem) if graph else None
    return at.part(
        KernelModel,
        task=task,
        **_scales(at),
        linear_influence=influence.part(LinearInfluence, graph=system) if influence else None,
        novelty=None,
        baseline=_classifier(at / "twin"),
        semi_supervised=_classifier(semi_supervised) if semi_supervised else None,
    )


def _calibration(at: _Place) -> TemperedSoftmax:
    (at / "noise_rate").value()  # No prediction reads it.
    return at.part(TemperedSoftmax, gentle_share=0.0, gentleness=1.0)


def _classifier(at: _Place) -> Classifier:
    function, correction = at / "function", at / "overruling"
    kernel = (function / "kernel").part(Kernel, delta=(function / "kernel.delta").optional())
    return at.part(
        Classifier,
        function=function.part(
            Expansion, kernel=kernel, intercept=(function / "intercept").optional()
        ),
        calibration=_calibration(at / "calibration"),
        correction=correction.part(NearestCorrection) if correction else None,
    )


def _auto(at: _Place, task: Task) -> AutoModel:
    labels = (at / "attribution.labels").value()
    baseline, *untethered = _mixtures(at / "function", at / "attribution")
    semi_supervised, islands = None, at / "departure.islands"
    if untethered:
        semi_supervised = (at / "departure").part(
            SemiSupervised,
            baseline_factor=0.0,
            slack=(at / "departure.freedom").value(),
            student=Mixture((), ()),
            shaped=untethered[0],
            calibration=_calibration(at / "departure.calibration"),
            islands=_average(islands) if islands else None,
        )
    # The baseline had the scales of all rows.
    scales, calibration = Scales(**_scales(at)), _calibration(at / "twin_calibration")
    return at.part(
        AutoModel,
        scales=scales,
        task=task,
        labels=labels,
        baseline=Baseline(scales, baseline, calibration),
        semi_supervised=semi_supervised,
        novelty=None,
    )


def _mixtures(function: _Place, attribution: _Place) -> list[Mixture]:
    """One function gave the baseline's scores and then any others, side by side."""
    function.value()
    attribution.value()
    intercept = (function / "intercept").value()
    gaussians = [
        each.part(GaussianSum, view=(each / "view").part(View))
        for each in (function / "gaussians").items()
    ]
    averages = [_average(each) for each in (function / "averages").items()]
    points, copy_of = (attribution / "points").value(), (attribution / "copy_of").value()
    places, mixtures = (attribution / "mixtures").items(), []
    for at, own in zip(places, np.split(np.arange(len(intercept)), len(places)), strict=True):
        smoothers = [_smoother(each) for each in (at / "smoothers").items()]
        used = sorted({part.sum for smoother in smoothers for part in smoother.parts})
        term = at.part(
            KernelTerm,
            intercept=intercept[own],
            gaussians=tuple(
                _some_outputs(each, own) for place, each in enumerate(gaussians) if place in used
            ),
            averages=tuple(
                replace(each, values=each.values.take(own, axis=1))
                for place, each in enumerate(averages, len(gaussians))
                if place in used
            ),
            points=points,
            copy_of=copy_of,
            smoothers=tuple(_renumbered(smoother, used) for smoother in smoothers),
            self_loop=0.01,
        )
        mixtures.append(Mixture((term,), (1.0,)))
    return mixtures


def _some_outputs(whole: GaussianSum, outputs: Ints) -> GaussianSum:
    coefficients = whole.coefficients.take(outputs, axis=2)
    used = coefficients.any(axis=(1, 2))
    return replace(whole, rates=whole.rates[used], coefficients=coefficients[used])


def _smoother(at: _Place) -> Smoother:
    parts = (each.part(KernelPart, sum=(each / "term").value()) for each in (at / "parts").items())
    return at.part(Smoother, parts=tuple(parts))


def _renumbered(smoother: Smoother, sums: list[int]) -> Smoother:
    return replace(smoother, parts=tuple(replace(p, sum=sums.index(p.sum)) for p in smoother.parts))


def _average(at: _Place) -> NodeAverage:
    place, cells = at / "neighbourhood", at / "neighbourhood.cells"
    neighbourhood = place.part(
        Neighbourhood,
        view=(place / "view").part(View),
        inverted_file=cells.part(InvertedFile, searched=12) if cells else None,
        decay=3.0,
        taper=200.0,
        least_weight=1e-6,
    )
    return at.part(NodeAverage, neighbourhood=neighbourhood)
