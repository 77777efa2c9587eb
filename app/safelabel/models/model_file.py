"""A version as one file, which predicts without the service.

It is a zip archive of `model.json`, for people and other programs, and `model.npz`, the stored
form of a model. Neither holds a pickle.
"""

import io
import zlib
from dataclasses import replace
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel

from safelabel.errors import InvalidInputError
from safelabel.learning.audit.kept_rows import KeptRows
from safelabel.models.artifact import Artifact
from safelabel.models.cache import LoadedVersion
from safelabel.models.schemas import TextEncoder
from safelabel.models.stored import archive
from safelabel.models.stored.faults import UnreadableModelError
from safelabel.tabular.schema import Column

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
