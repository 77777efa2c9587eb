"""A model from a file, which answers through the service's own code."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from safelabel import frames
from safelabel.client.base import Predicting, deciding, format_of, refuse_overwriting, warn
from safelabel.errors import InvalidInputError
from safelabel.frames import DataFrame, Rows
from safelabel.models import model_file
from safelabel.models.artifact import Artifact
from safelabel.models.cache import LoadedVersion
from safelabel.predictions import offline
from safelabel.predictions.schemas import Predictions, PredictOptions
from safelabel.schemas import AnswerFormat, describe_faults
from safelabel.sentences.encoder import LocalEncoders


def load(path: str | os.PathLike[str], *, text_encoder: str | Path | None = None) -> "LocalModel":
    """Open a file from `Client.save_model` or `safelabel models export`.

    A model that reads text takes its encoder from the model hub, at the revision that it was
    trained with. `text_encoder` can name a folder, or another model there, with the same files.
    """
    with Path(path).open("rb") as file:
        return LocalModel(*model_file.read(file), text_encoder, Path(path).absolute())


class LocalModel:
    """Takes rows and options as `Client.predict` does. Make one with `safelabel.load`."""

    def __init__(
        self,
        about: model_file.Description,
        artifact: Artifact,
        text_encoder: str | Path | None,
        file: Path,
    ) -> None:
        self._file = file
        self.name, self.version, self.classes = about.model, about.version, about.classes
        self.columns = {column.name: column.type for column in about.columns}
        self.text_encoder = about.text_encoder
        """Its `name`, `revision` and `sha256`, or None if the model needs none."""
        needed = artifact.extra_encoder and artifact.extra_encoder.sentence_encoder
        encoders = LocalEncoders(str(text_encoder or (needed.source if needed else "none")))
        if needed:
            encoders.network(needed)
        self._version = LoadedVersion(about.model, about.version, artifact, encoders)

    def predict(self, rows: Rows, **options: Unpack[Predicting]) -> NDArray[Any]:
        """The label of each row."""
        answer = offline.predict(self._version, rows, _options(options))
        warn(answer.warnings)
        return np.array([label for part in answer.scored for label in part.labels], dtype=object)

    def answers(self, rows: Rows, **options: Unpack[Predicting]) -> DataFrame:
        """What `Client.predict` gives: with probabilities, novelty, warnings and any decision."""
        return frames.from_parquet(b"".join(self._as("parquet", rows, options)), None, rows)

    def predictions(self, rows: Rows, **options: Unpack[Predicting]) -> Predictions:
        """As `answers`, without a DataFrame."""
        return Predictions.model_validate_json(b"".join(self._as("json", rows, options)))

    def save_predictions(self, rows: Rows, file: str | Path, **options: Unpack[Predicting]) -> Path:
        """As `answers`, in a .csv, .parquet or .json file."""
        refuse_overwriting(file, rows, self._file)
        pieces = self._as(format_of(file, "csv", "parquet", "json"), rows, options)
        with Path(file).open("wb") as output:
            output.writelines(pieces)
        return Path(file)

    def _as(self, kind: AnswerFormat, rows: Rows, options: Predicting) -> Iterator[bytes]:
        return offline.predict(self._version, rows, _options(options)).written_as(kind)


def _options(options: Predicting) -> PredictOptions:
    try:
        return PredictOptions.model_validate(
            {**options, **deciding(options.get("precision"), options.get("cost"))}
        )
    except ValidationError as error:
        raise InvalidInputError(describe_faults(error.errors())) from None
