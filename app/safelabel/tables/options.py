"""What the reader guesses, for a user to state instead."""

import codecs
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from safelabel.tables.names import MAX_NAME_LENGTH

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]

# Python lists these among its text encodings, but no file is saved in one.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "utf-7")


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    separator: str | None = Field(
        None,
        pattern=r'^(tab|space|[^"\r\n\x00])$',
        description="Between the cells of a CSV file: one character, `tab` or `space`.",
        examples=[","],
    )
    decimal: DecimalMark | None = Field(
        None, description="The decimal mark of numbers written as text.", examples=["."]
    )
    encoding: str | None = Field(
        None, max_length=40, description="Of a text file.", examples=["utf-8", "windows-1251"]
    )
    date_order: DateOrder | None = Field(
        None, description="Of day, month and year in a date like 03/04/24.", examples=["dmy"]
    )
    sheet: str | None = Field(
        None, max_length=100, description="The name of a workbook's sheet.", examples=["Sheet1"]
    )
    header_row: int | None = Field(
        None,
        ge=0,
        le=1_000,
        description="The row of a CSV file or sheet that names the columns, from 1. With 0 there "
        "is none, and the columns are `column_1`, `column_2` and so on.",
        examples=[1],
    )
    quoted: bool | None = Field(
        None,
        description="Whether quotes enclose the cells of a CSV file, or are just text.",
        examples=[True],
    )

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        return {"tab": "\t", "space": " "}.get(separator or "", separator)

    @field_validator("encoding")
    @classmethod
    def _known_charset(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            "a".encode(encoding)
            if codecs.lookup(encoding).name not in _NOT_CHARSETS:
                return encoding
        except (LookupError, ValueError):
            pass
        raise ValueError("not a known encoding, such as utf-8, windows-1252 or shift_jis")


class LabeledReadOptions(ReadOptions):
    unlabeled: str | None = Field(
        None,
        max_length=MAX_NAME_LENGTH,
        description="A label that stands for no label, as an empty cell does.",
        examples=["?"],
    )
    exact_labels: bool = Field(
        False,
        description="Take labels as they are written: `['a']`, `low.`, `250.0` beside `250.00`, "
        "and a `-1` that most rows have are all classes.",
    )
