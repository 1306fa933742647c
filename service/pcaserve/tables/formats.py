"""The formats, and which of them a body is in. A format's module is imported on first use."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from typing import BinaryIO, Protocol, cast

from pcaserve.errors import UnreadableError, UnsupportedError, quoted
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body, count_byte
from pcaserve.tables.table import Frame, Table

Chunks = Iterable[bytes | memoryview]

QUICK_CELLS = 1 << 18
QUICK_OBJECT_BYTES = 1 << 16  # of JSON that may have to become Python objects
PLAIN_HEAD_BYTES = len('{"data"')


class Codec(Protocol):
    """What a format's module offers: `write` if it is in `WRITABLE`, and the rest unless it is
    typed by hand.
    """

    def read(self, body: Body, options: ReadOptions, limits: Limits) -> Table: ...

    def read_batches(
        self, file: BinaryIO, options: ReadOptions, limits: Limits
    ) -> Iterator[Table]: ...

    def declared_bytes(self, body: Body) -> int:
        """Of a format that is compressed: about what its table takes in memory."""

    def write(self, frame: Frame) -> Chunks: ...


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    media_types: tuple[str, ...]
    matches: Callable[[Body], object]  # whether the first bytes show this format
    # The longest body that takes a millisecond or a few, once any compression is undone.
    quick_bytes: float = 0
    quick_columns: float = 0  # the same for a reply, since writers spend time on each column
    is_columnar: bool = False  # so it may be compressed, and its library is slow to import
    is_typed_by_hand: bool = False  # so that `reading` has a grid of text to judge

    def reads_quickly(self, body: Body) -> bool:
        if not 0 < len(body) < self.quick_bytes:
            return False
        if self.is_columnar:
            return self._is_imported and self.codec.declared_bytes(body) < 4 * self.quick_bytes
        if self is not JSON:
            return not _is_foreign(body)
        if body.rfind(b'"') < PLAIN_HEAD_BYTES and body.rfind(b"{") < 1:  # nothing but numbers
            return True
        return len(body) <= QUICK_OBJECT_BYTES and not (may_expand(body) or may_be_sparse(body))

    def writes_quickly(self, columns: int) -> bool:
        return columns < self.quick_columns and (self._is_imported or not self.is_columnar)

    @property
    def _is_imported(self) -> bool:
        return "codec" in self.__dict__

    @cached_property
    def codec(self) -> Codec:
        return cast(Codec, import_module(f"pcaserve.tables.{self.module}"))


_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{|\[\s*([\[\]{"\d.+-]|null|true|false|NaN|Inf|$))')
# Not JSON, but the JSON readers' error is the one that helps.
_FENCED_JSON = re.compile(rb'(```|//|/\*|#)[^\n]{0,200}\n\s*(\[\s*[\[{]|\{\s*")')
_ROWS_FIRST = re.compile(rb'\s*(\{\s*"data"\s*:\s*)?\[')
_CHARSET = re.compile(r'(?i);\s*charset="?(?!binary)([\w.:-]{1,40})')
_QUALITY = re.compile(r"(?i);\s*q=([^;]*)")
# What people may well post, by its first bytes, and how to get a table out of it.
_FOREIGN = {
    rb"\$FL[23]": "an SPSS file. Export it as CSV or xlsx",
    rb"MATLAB \d\.\d MAT": "a MATLAB file. Export it as CSV, with writematrix or writetable",
    rb"\x89HDF|CDF[\x01\x02\x05]": "an HDF5 or NetCDF file. Export it as npy, Parquet or CSV",
    rb"RD[ABX][23]\n|X\n\0\0\0": "an R file (RDS or RData). Export it as CSV, with write.csv",
    rb"<stata_dta>|[nqrs][\x01\x02]\x01\0": "a Stata file. Export it as CSV or xlsx",
    rb"\0{12}\xc2\xea\x81|HEADER RECORD\*{7}": "a SAS file. Export it as CSV",
    rb"SQLite format 3": "an SQLite database. Export a table as CSV",
    rb"\x80[\x02-\x05]": "a Python pickle, which isn't safe to open. Export it as npy or Parquet",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc": "compressed, but not by gzip. Unpack it",
}
_is_foreign = re.compile(b"|".join(_FOREIGN)).match
_NEXT_VALUE = re.compile(rb"\s*[\[{]")
_MARKUP = re.compile(rb"(?i)\s*<(\?xml|!doctype|html|[a-z][^,;\t\n]*>\r?(\n|$))|%PDF")
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]|\x00\x00\x00|\A[^\n]*\x00")


def _is_json(body: Body) -> object:
    return _JSON.match(body) or _FENCED_JSON.match(body)


def _is_json_lines(body: Body) -> bool:
    """Within one document, a comma stands between a closing and an opening bracket."""
    if not (opening := _JSON.match(body)):
        return False
    start = opening.start(2)
    if (end := body.find(b"\n", start)) < 0 and (end := body.find(b"\r", start)) < 0:
        return False
    closes = body[max(end - 64, 0) : end].rstrip().endswith((b"]", b"}"))
    return closes and _NEXT_VALUE.match(body, end) is not None


def _is_text(body: Body) -> bool:
    head = body[:512]
    return head[:2] in (b"\xff\xfe", b"\xfe\xff") or not (
        _CONTROL.search(head) or _MARKUP.match(head)
    )


JSON = Format("json", "json", ("application/json", "text/json"), _is_json, math.inf)
NPY = Format(
    "npy", "npy", ("application/x-npy",), re.compile(rb"\x93NUMPY").match, math.inf, math.inf
)
JSON_LINES = Format(
    "jsonl",
    "jsonl",
    (
        "application/x-ndjson",
        "application/ndjson",
        "application/jsonl",
        "application/x-jsonl",
        "application/jsonlines",
        "application/x-jsonlines",
    ),
    _is_json_lines,
)
ARROW = Format(
    "arrow",
    "arrow",
    (
        "application/vnd.apache.arrow.stream",
        "application/vnd.apache.arrow.file",
        "application/x-arrow",
        "application/x-feather",
    ),
    re.compile(rb"\xff\xff\xff\xff|ARROW1\x00").match,
    quick_columns=200,
    quick_bytes=1 << 16,
    is_columnar=True,
)
PARQUET = Format(
    "parquet",
    "parquet",
    ("application/vnd.apache.parquet", "application/x-parquet", "application/parquet"),
    re.compile(rb"PAR1[\x00-\x08\x0e-\x1f]").match,  # PAR1 alone could be a column's name
    quick_columns=500,
    quick_bytes=1 << 16,
    is_columnar=True,
)
SPARSE = Format(
    "sparse",
    "sparse",
    ("application/x-npz", "text/x-matrix-market", "application/x-matrix-market"),
    re.compile(rb"(?is)PK\x03\x04.{26}\w{1,40}\.npy|(\xef\xbb\xbf)?%%MatrixMarket").match,
)
WORKBOOK = Format(
    "workbook",
    "text.sheet",
    (
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "application/vnd.ms-excel.sheet.macroenabled.12",
        "application/vnd.oasis.opendocument.spreadsheet",
    ),
    re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0").match,
    is_typed_by_hand=True,
)
CSV = Format(
    "csv",
    "csv",
    (
        "text/csv",
        "text/tab-separated-values",
        "text/tsv",
        "text/x-csv",
        "text/comma-separated-values",
        "application/csv",
        "application/x-csv",
        "text/arff",
        "text/x-arff",
    ),
    _is_text,
    quick_bytes=12 << 10,  # a few bytes can be a column, and each is judged in Python
    quick_columns=200,
    is_typed_by_hand=True,
)

FORMATS = (JSON, CSV, JSON_LINES, NPY, ARROW, PARQUET, SPARSE, WORKBOOK)
WRITABLE = {format.name: format for format in (CSV, NPY, ARROW, PARQUET)}
# The loosest signature comes last.
_SNIFFED = (JSON_LINES, JSON, NPY, ARROW, PARQUET, SPARSE, WORKBOOK, CSV)
_BY_MEDIA_TYPE = {media_type: format for format in FORMATS for media_type in format.media_types}
# What clients send when they don't know. Windows calls a CSV file an Excel workbook.
_UNDECLARED = {
    "",
    "application/x-www-form-urlencoded",
    "application/octet-stream",
    "binary/octet-stream",
    "text/plain",
    "application/vnd.ms-excel",
}


def media_type_in(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


@lru_cache(maxsize=64)
def type_and_charset(content_type: str) -> tuple[str, str | None]:
    charset = _CHARSET.search(content_type)
    return media_type_in(content_type), charset[1] if charset else None


def media_type_of(file_name: str) -> str:
    """The bytes tell every format but JSON Lines of one line."""
    is_lines = file_name.removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return JSON_LINES.media_types[0] if is_lines else ""


def identify(body: Body, media_type: str) -> Format:
    """The format that `media_type` names or, where it says nothing, that the first bytes show."""
    if not body:
        raise UnreadableError("empty_body", "The body is empty. Post a table, such as [[1, 2]].")
    if _is_foreign(body):
        what = next(what for start, what in _FOREIGN.items() if re.match(start, body))
        raise UnsupportedError("unknown_format", f"The body is {what}.")
    return _BY_MEDIA_TYPE.get(media_type) or _sniffed(body, media_type)


def if_quick(body: Body, media_type: str) -> Format | None:
    """A small body's format, if it is certain to be read in a moment."""
    format = _BY_MEDIA_TYPE.get(media_type)
    if format is None and media_type in _UNDECLARED:
        format = _by_first_bytes(body)
    return format if format and format.reads_quickly(body) else None


def may_be_sparse(json: Body) -> bool:
    return not _ROWS_FIRST.match(json) and json.find(b'"indptr"') >= 0


def may_expand(json: Body) -> bool:
    """Records that each have other keys make a table of far more cells than bytes."""
    if json.find(b"{", 1) < 0:
        return False
    return count_byte(json, b"{") * count_byte(json, b":") > QUICK_CELLS


@lru_cache(maxsize=64)
def for_reply(name: str | None, accept: bytes) -> Format | None:
    """The format that the option names, or else that `Accept` prefers. None means JSON."""
    if name:
        return WRITABLE.get(name)
    ranges = _media_ranges(accept.decode("latin-1"))
    best = max((JSON, *WRITABLE.values()), key=lambda format: _preference(format, ranges))
    return None if best is JSON else best


def _media_ranges(accept: str) -> dict[str, float]:
    """Each range with its quality, in the order given. One with a senseless quality is left out."""
    ranges = {}
    for item in accept.split(","):
        given = _QUALITY.search(item)
        with suppress(ValueError):
            quality = float(given[1]) if given else 1.0
            if quality >= 0:
                ranges[media_type_in(item)] = quality
    return ranges


def _preference(format: Format, ranges: dict[str, float]) -> tuple[float, ...]:
    """The most exact range gives the quality. A tie goes to the more exact, then the first."""
    media_type = format.media_types[0]
    family = media_type.partition("/")[0]
    for looseness, name in enumerate((media_type, f"{family}/*", "*/*")):
        if name in ranges:
            quality, position = ranges[name], list(ranges).index(name)
            return (quality, -looseness, -position) if quality else ()
    return ()


def _by_first_bytes(body: Body) -> Format | None:
    for format in _SNIFFED:
        if format.matches(body):
            return format
    return None


def _sniffed(body: Body, media_type: str) -> Format:
    what = f"The content type {quoted(media_type)} isn't known"
    if media_type in _UNDECLARED:
        if format := _by_first_bytes(body):
            return format
        what = "The body's first bytes match no known format"
    known = ", ".join(format.media_types[0] for format in FORMATS)
    raise UnsupportedError("unknown_format", f"{what}. Send one of: {known}.")
