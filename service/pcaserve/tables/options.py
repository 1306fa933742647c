"""What a caller can say about how a body is to be read, and what a reader says back."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from pcaserve.engine.options import Options

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|"}


def _named_delimiter(value: Any) -> Any:
    return (_DELIMITER_NAMES | {"space": " "}).get(value, value) if type(value) is str else value


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


_Delimiter = Annotated[
    str,
    Field(pattern=r"^([\t !#-,/:-@\[-`{-~]|comma|semicolon|tab|pipe|space)$"),
    BeforeValidator(_named_delimiter),
]
_Text = Annotated[str, BeforeValidator(_number_as_text, json_schema_input_type=str | float)]


class ReadOptions(Options):
    """Overrides for what a reader detects."""

    delimiter: _Delimiter | None = Field(
        None,
        description="What separates the cells of a text table: a punctuation mark, or `comma`,"
        " `semicolon`, `tab`, `pipe` or `space` (any run of spaces). Detected by default.",
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark of numbers written as text. Detected by default."
    )
    header: bool | None = Field(
        None,
        description="Whether a text table or sheet starts with column names. Detected by default.",
    )
    skip_rows: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="How many lines stand above a text table or sheet, blank ones included."
        " By default, titles are detected.",
    )
    na_values: list[_Text] = Field(
        [],
        max_length=100,
        description="Cells that count as missing, such as `-200`, besides the usual spellings.",
    )
    encoding: str | None = Field(
        None,
        max_length=40,
        description="A text table's encoding, such as `shift_jis`. UTF-8, UTF-16 and"
        " Windows-1252 are detected.",
    )
    sheet: _Text | None = Field(
        None,
        description="A workbook's sheet: its name, or its position from 0. By default, the first"
        " visible one that has rows of numbers.",
    )


class Reading(BaseModel):
    """How a text table or a sheet was read."""

    encoding: str | None = Field(None, description="The text's encoding.")
    delimiter: str | None = Field(None, description="The separator; a space means any run of them.")
    decimal: str | None = Field(None, description="The decimal mark.")
    header: bool | None = Field(None, description="Whether a row gave the columns' names.")
    skipped_lines: list[int] | None = Field(
        None,
        description="Lines, from 1, taken as titles, units, comments or totals. Cut if long.",
    )
    blank_lines: list[int] | None = Field(
        None, description="Lines of a text table that had only separators, and so gave no row."
    )
    empty_columns: list[int] | None = Field(
        None, description="Places in the file, from 0, of columns with no name and no cells."
    )
    sheet: str | None = Field(None, description="The sheet that was read.")
    other_sheets: list[str] | None = Field(None, description="The sheets that weren't.")
