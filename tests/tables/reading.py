"""Reading tables as a dataset would, without a database."""

import io
import json
import zipfile
from dataclasses import dataclass

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from safelabel.errors import InvalidInputError
from safelabel.features.pipeline import Pipeline
from safelabel.features.screening import usable_columns
from safelabel.tables.batch import parse_batch
from safelabel.tables.limits import Limits
from safelabel.tables.options import LabeledReadOptions
from safelabel.tables.reader import read_table
from safelabel.tables.schema import Schema
from safelabel.tables.source import Expected

NEW = Schema(id_column="id", label_column="label")


@dataclass
class Read:
    schema: Schema
    ids: list
    labels: list
    values: pa.Table
    warnings: str

    @property
    def types(self):
        return {column.name: column.type for column in self.schema.columns}

    @property
    def content(self):
        return self.types, self.ids, self.labels, self.values.to_pydict()

    def __getitem__(self, name):
        return self.values[name].to_pylist()

    def encoder(self, **options):
        columns, _ = usable_columns(self.values, self.schema.columns)
        return Pipeline.fit(self.values, columns, self.schema.notation, **options)


def read(table, schema=NEW, limits=None, unlabeled=None, **options):
    """`table` is a file's bytes or text, a list of rows, or an Arrow table to send as Parquet."""
    if isinstance(table, list):
        table = json.dumps({"rows": table})
    if isinstance(table, pa.Table):
        table = as_parquet(table)
    file = io.BytesIO(table.encode() if isinstance(table, str) else table)
    options, pieces = LabeledReadOptions(**options), []
    source = read_table(file, options, Limits(**limits or {}), Expected.of(schema))
    batch = parse_batch(source, schema, options, unlabeled, pieces.append)
    values = pa.concat_tables(pieces) if pieces else pa.table({})
    ids, labels = batch.ids.values.to_pylist(), batch.labels.to_pylist()
    return Read(batch.schema, ids, labels, values, " ".join(batch.warnings))


def refused(table, *arguments, **options):
    with pytest.raises(InvalidInputError) as refusal:
        read(table, *arguments, **options)
    return str(refusal.value)


def column(*cells, separator=";"):
    """A CSV file with these cells in its column `x`."""
    return f"id{separator}x\n" + "".join(f'r{i}{separator}"{c}"\n' for i, c in enumerate(cells))


def as_parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def as_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()
