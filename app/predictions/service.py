"""Scoring rows with a stored version."""

from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from app.db.engine import Database
from app.models.artifact import Artifact
from app.models.cache import ModelCache
from app.models.service import load_version
from app.predictions import answers
from app.predictions.answers import Scored
from app.predictions.schemas import Predictions, RowPrediction
from app.schemas import AnswerFormat
from app.tabular import shortcut
from app.tabular.limits import Limits
from app.tabular.options import ReadOptions
from app.tabular.reader import read_rows, read_table
from app.tabular.source import Source
from app.tabular.values import ValueReader

_VALUES_AT_ONCE = 2**20
"""Features and probabilities, of the rows that are scored together."""


def predict(
    db: Database,
    cache: ModelCache,
    name: str,
    reference: str,
    file: IO[bytes],
    options: ReadOptions,
    limits: Limits,
    kind: AnswerFormat,
) -> bytes | Iterator[bytes]:
    """A short answer in JSON whole, and any other in pieces. `file` is done with on return."""
    number, artifact = load_version(db, cache, name, reference)
    if kind == "json" and not options.encoding:
        rows = shortcut.plain_rows(file.read(shortcut.MOST_BYTES + 1), limits)
        if rows and (answer := answer_plain(artifact, name, number, rows, limits)):
            return answer
    expected = [artifact.header.id_column, *artifact.header.table_columns]
    scored, warnings = score_table(artifact, read_table(file, options, limits, expected), options)
    if kind != "json":
        return answers.as_file(artifact.header.classes, scored, warnings, kind)
    empty = Predictions(model=name, version=number, predictions=[], warnings=warnings)
    return answers.as_json(empty, scored)


def answer_plain(
    artifact: Artifact, name: str, number: int, rows: Sequence[Mapping[str, Any]], limits: Limits
) -> bytes | None:
    """The JSON answer, unless the rows need the general reader."""
    if (plain := _score_plain(artifact, rows, limits)) is None:
        return None
    answer = Predictions(model=name, version=number, predictions=plain.rows(), warnings=[])
    return answer.model_dump_json().encode()


def score_rows(
    artifact: Artifact, rows: Sequence[Mapping[str, Any]], limits: Limits
) -> list[RowPrediction]:
    """Score rows of plain Python values, under the rules for JSON."""
    if plain := _score_plain(artifact, rows, limits):
        return plain.rows()
    scored, _ = score_table(artifact, read_rows(rows, limits), ReadOptions())
    return [row for part in scored for row in part.rows()]


def score_table(
    artifact: Artifact, source: Source, options: ReadOptions
) -> tuple[Iterator[Scored], list[str]]:
    """Rows are scored as they are asked for, but any refusal comes now, before the first."""
    encoder, id_column = artifact.encoder, artifact.header.id_column
    reader = ValueReader(source, encoder.columns, encoder.habits, options)
    for chunk in source:
        last_read = chunk.cells(id_column).checked_text(), reader.read(chunk)
    step = 1 + _VALUES_AT_ONCE // (len(encoder.blocks) + len(artifact.header.classes))

    def scored() -> Iterator[Scored]:
        again = ((chunk.cells(id_column).text, reader.read(chunk)) for chunk in source)
        for ids, values in [last_read] if source.is_one_chunk else again:
            for start in range(0, len(values), step):
                part = slice(start, start + step)
                yield Scored.by(artifact, ids[part].to_pylist(), encoder.encode(values[part]))

    return scored(), source.warnings + reader.warnings


def _score_plain(
    artifact: Artifact, rows: Sequence[Mapping[str, Any]], limits: Limits
) -> Scored | None:
    if len(rows) * len(artifact.encoder.blocks) > _VALUES_AT_ONCE:
        return None
    plain = shortcut.encode_plain(artifact.encoder, rows, artifact.header.id_column, limits)
    return Scored.by(artifact, *plain) if plain else None
