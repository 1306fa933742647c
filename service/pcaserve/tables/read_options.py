"""What a caller can say about how a body is to be read."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from pcaserve.errors import InvalidError
from pcaserve.options import Options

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
    skip_lines: list[Annotated[int, Field(ge=1)]] = Field(
        [], max_length=1000, description="Lines within a text table or sheet to leave out, from 1."
    )
    max_rows: int | None = Field(
        None, ge=1, description="Read this many rows of data, and ignore the rest."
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
    vector: _Text | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="The column or field that holds each row's whole vector: a list, text such as"
        " `[1,2,3]`, or base64 of little-endian float32. The other columns are labels.",
    )
    transpose: bool = Field(False, description="The table has a feature in each row.")
    literal: bool = Field(
        False,
        description="Every number is data as written: no row or column is set aside or doubted for"
        " its values.",
    )

    @property
    def is_matrix(self) -> bool:
        """Whether a fit's `matrix` is given. Then no number is doubted, and rows may be short."""
        return self.if_present("matrix") is not None

    @property
    def fitted_vector(self) -> str | None:
        """The `vector` of the model that the rows are for. Unlike the option, they may lack it."""
        name: str | None = self.if_present("fitted_vector")
        return name

    def beside(self, given: Mapping[str, Any]) -> Self:
        """With those that stood beside a table's data."""
        if given.get("stream") and "stream" in type(self).model_fields:
            raise InvalidError(
                "invalid_option", "stream goes in the query: the body comes too late."
            )
        return self.joined(self.of(given, strict=True))

    def also_missing(self, na_values: Sequence[str]) -> Self:
        """With a model's `na_values` as well."""
        if not na_values:
            return self
        both = dict.fromkeys([*self.na_values, *na_values])
        return self.model_copy(update={"na_values": list(both)})
