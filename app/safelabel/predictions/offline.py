"""Predicting in the caller's own process, with no service around it."""

from contextlib import closing

from safelabel import frames
from safelabel.access.schemas import ANONYMOUS
from safelabel.models.cache import LoadedVersion
from safelabel.predictions import service
from safelabel.predictions.answers import Answer
from safelabel.predictions.schemas import PredictOptions
from safelabel.tabular.limits import Limits


def predict(version: LoadedVersion, rows: frames.Rows, options: PredictOptions) -> Answer:
    with closing(frames.opened(rows)) as file:
        return service.predict_file(version, ANONYMOUS, file, options, Limits())
