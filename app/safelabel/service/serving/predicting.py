"""The one entrance to prediction. Whatever route the rows came by, they are scored here."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate, pairwise
from typing import IO

import numpy as np

from safelabel.features.cells import Cells
from safelabel.learning.extras import Extras
from safelabel.model.answers import Answer, Policy, Scored
from safelabel.model.inputs import Input, Part, Sent, from_file
from safelabel.schemas.common import Scope
from safelabel.schemas.predictions import PredictOptions
from safelabel.service.access import Caller
from safelabel.service.db.tables import now
from safelabel.service.models.cache import LoadedVersion
from safelabel.tables.limits import Limits

logger = logging.getLogger(__name__)

UNFAMILIAR = "This row is far from all training rows, so the prediction is a guess."
_LIKELIEST = Policy()


@dataclass(frozen=True)
class Served:
    """Some rows of a live request, and their answers."""

    version: LoadedVersion
    caller: str
    request_id: str
    at: datetime
    cells: Cells
    sent: Sent
    scored: Scored


@dataclass(frozen=True)
class Live:
    """A request that counts as traffic, as an evaluation does not."""

    request_id: str
    record: Callable[[Served], None]


def predict(
    version: LoadedVersion,
    caller: Caller,
    rows: Input,
    policy: Policy = _LIKELIEST,
    live: Live | None = None,
) -> Iterator[Scored]:
    """Any refusal comes now. The rows are then scored a part at a time, as they are asked for."""
    caller.require(Scope.PREDICT)
    logger.debug(
        "Predicting",
        extra={"model": version.model, "version": version.number, "caller": caller.name},
    )

    def serve(part: Part) -> Scored:
        scored = _score(version, part, policy)
        if live:
            who = caller.name, live.request_id
            live.record(Served(version, *who, now(), part.cells, part.sent, scored))
        return scored

    return map(serve, rows.parts)


def predict_file(
    version: LoadedVersion,
    caller: Caller,
    file: IO[bytes],
    options: PredictOptions,
    limits: Limits,
    live: Live | None = None,
) -> Answer:
    """`file` is done with on return."""
    policy = Policy.of(version, options)
    rows = from_file(version.artifact, file, options, limits)
    scored = predict(version, caller, rows, policy, live)
    warnings = rows.warnings + policy.warnings
    return Answer(version, policy, scored, warnings, is_short=isinstance(rows.parts, list))


def scored_together(version: LoadedVersion, parts: Sequence[Part]) -> list[Part]:
    """For a model without text. One call for a few rows costs little more than for one."""
    if len(parts) < 2:
        return list(parts)
    features = np.concatenate([part.encoded.features for part in parts])
    twins = [extras.twin_features for part in parts if (extras := version.extras(part.cells))]
    extras = Extras(np.concatenate(twins)) if twins else None
    prediction = version.artifact.predictor.predict(features, extras)
    bounds = pairwise(accumulate((len(part.ids) for part in parts), initial=0))
    return [replace(part, prediction=prediction[slice(*next(bounds))]) for part in parts]


def _score(version: LoadedVersion, part: Part, policy: Policy) -> Scored:
    artifact = version.artifact
    prediction = part.prediction or artifact.predictor.predict(
        part.encoded.features, version.extras(part.cells)
    )
    warnings = dict(part.encoded.warnings)
    for row in prediction.unfamiliar.nonzero()[0].tolist():
        warnings[row] = [*warnings.get(row, ()), UNFAMILIAR]
    return Scored(artifact.header.classes, part.ids, prediction, warnings, policy)
