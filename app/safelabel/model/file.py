"""A version as one file, which predicts without the service.

It is a zip archive of `model.json`, for people and other programs, and `model.npz`, the stored
form of a model. Neither holds a pickle.

A model from a file, which answers through the service's own code.

Predicting in the caller's own process, with no service around it.
"""

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Unpack
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from safelabel import frames
from safelabel.client.base import Predicting, deciding, format_of, refuse_overwriting, warn
from safelabel.errors import InvalidInputError, UnreadableModelError
from safelabel.features.sentence_encoder import LocalEncoders
from safelabel.frames import DataFrame, Rows
from safelabel.learning.audit.kept_rows import KeptRows
from safelabel.model import archive
from safelabel.model.answers import Answer
from safelabel.model.trained import Artifact
from safelabel.schemas.common import AnswerFormat, describe_faults
from safelabel.schemas.models import TextEncoder
from safelabel.schemas.predictions import Predictions, PredictOptions
from safelabel.service.access import ANONYMOUS
from safelabel.service.models.cache import LoadedVersion
from safelabel.service.serving import predicting
from safelabel.tables.limits import Limits
from safelabel.tables.schema import Column

FORMAT = 1

_DESCRIPTION, _MODEL = "model.json", "model.npz"
# zipfile raises RuntimeError for a password or an unknown method, and seeks wherever it is told.
_DAMAGE = (BadZipFile, KeyError, EOFError, RuntimeError, OSError, ValueError, zlib.error)


class _Format(BaseModel):
    format: int


class Description(_Format):
    model: str
    version: int
    method: str
    classes: list[str]
    columns: list[Column]
    text_encoder: TextEncoder | None


def write(version: LoadedVersion) -> bytes:
    artifact = version.artifact
    encoder = artifact.extra_encoder and artifact.extra_encoder.sentence_encoder
    description = Description(
        format=FORMAT,
        model=version.model,
        version=version.number,
        method=artifact.header.method,
        classes=list(artifact.header.classes),
        columns=artifact.encoder.columns,
        text_encoder=encoder and TextEncoder.model_validate(encoder),
    )
    with ZipFile(file := io.BytesIO(), "w") as package:
        package.writestr(ZipInfo(_DESCRIPTION), description.model_dump_json(indent=2))
        # Only an audit needs the kept rows.
        package.writestr(
            ZipInfo(_MODEL), archive.write(replace(artifact, kept_rows=KeptRows.none()))
        )
    return file.getvalue()


def read(file: IO[bytes]) -> tuple[Description, Artifact]:
    try:
        with ZipFile(file) as package:
            text = package.read(_DESCRIPTION)
            if (number := _Format.model_validate_json(text).format) > FORMAT:
                fault = f"it has format {number}, and this release reads up to {FORMAT}"
                raise UnreadableModelError(fault)
            return Description.model_validate_json(text), archive.read(
                Artifact, package.read(_MODEL)
            )
    except UnreadableModelError as error:
        raise InvalidInputError(
            f"The model file cannot be read: {error.fault}. If a newer safelabel wrote it, "
            "upgrade. Otherwise it is damaged: export it again."
        ) from None
    except _DAMAGE as error:
        raise InvalidInputError(
            "The file is damaged, or is not a safelabel model. `safelabel models export` makes one."
        ) from error


def load(path: str | os.PathLike[str], *, text_encoder: str | Path | None = None) -> "LocalModel":
    """Open a file from `Client.save_model` or `safelabel models export`.

    A model that reads text takes its encoder from the model hub, at the revision that it was
    trained with. `text_encoder` can name a folder, or another model there, with the same files.
    """
    with Path(path).open("rb") as file:
        return LocalModel(*read(file), text_encoder, Path(path).absolute())


class LocalModel:
    """Takes rows and options as `Client.predict` does. Make one with `safelabel.load`."""

    def __init__(
        self,
        about: Description,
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
        answer = predict(self._version, rows, _options(options))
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
        return predict(self._version, rows, _options(options)).written_as(kind)


def _options(options: Predicting) -> PredictOptions:
    try:
        return PredictOptions.model_validate(
            {**options, **deciding(options.get("precision"), options.get("cost"))}
        )
    except ValidationError as error:
        raise InvalidInputError(describe_faults(error.errors())) from None


def predict(version: LoadedVersion, rows: frames.Rows, options: PredictOptions) -> Answer:
    with closing(frames.opened(rows)) as file:
        return predicting.predict_file(version, ANONYMOUS, file, options, Limits())
