"""A workbook's size, measured before calamine opens it.

calamine fills the whole rectangle that a sheet's cells span, copies a shared string for each use,
and ends the process if memory runs out. So it gets a new archive, of measured parts only.
"""

import io
import re
import zipfile
from abc import ABC, abstractmethod
from array import array
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple
from xml.parsers import expat

import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from pcaserve.errors import TooLargeError, UnreadableError, UnsupportedError
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import Body

CELL_BYTES = 32  # in calamine
MAX_PARTS = 10_000
_NEEDED = re.compile(
    r"(?i)xl[/\\](?!theme|drawings|charts/|pivot|calcChain).*\.(xml|rels)"
    r"|_rels[/\\]\.rels|\[Content_Types\]\.xml"
).fullmatch
_SHARED = re.compile(rb"[<:]sst\b").search
_DIMENSION = re.compile(rb'<dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,7})"').search
# The start of a tag that is neither a cell, with or without a namespace, nor a comment or CDATA.
_OTHER_TAG = r"[/?]|[\w:]*[a-bd-zA-Z0-9][\s/>]"
_STEP = 1 << 20
_DAMAGE: Any = (
    zipfile.BadZipFile,
    isal_zlib.error,
    expat.ExpatError,
    EOFError,
    OSError,
    ValueError,
    LookupError,
    RuntimeError,
    OverflowError,
)


class Checked(NamedTuple):
    archive: io.BytesIO  # without any sheet that is too large
    too_large: TooLargeError | None  # the error for such a sheet
    has_merged_cells: bool  # looking for them costs calamine a second pass


def checked(body: Body, limits: Limits) -> Checked:
    result, too_large, merged = io.BytesIO(), None, False
    try:
        parts = _parts(body, limits)
        strings = _Strings()
        for name, xml in parts.items():
            if "sharedstrings" in name.lower() or _SHARED(xml, 0, 4096):
                strings.scan(xml)
        with zipfile.ZipFile(result, "w") as archive:
            while parts:
                name, xml = parts.popitem()
                try:
                    if b"sheetData" in xml and not _is_plainly_small(xml, strings.lengths, limits):
                        _Sheet(strings.lengths, limits).scan(xml)
                    archive.writestr(name, xml)
                    merged = merged or xml.find(b"mergeCell", xml.rfind(b"sheetData")) > 0
                except TooLargeError as error:
                    too_large = error
    except _DAMAGE:
        raise unreadable() from None
    result.seek(0)
    return Checked(result, too_large, merged)


def unreadable() -> UnreadableError:
    return UnreadableError(
        "invalid_xlsx",
        "The body isn't a valid xlsx workbook, is cut short or has a password. Save it again as"
        " xlsx or CSV; with curl, send files with --data-binary, not -d.",
    )


def _parts(body: Body, limits: Limits) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        entries = [entry for entry in archive.infolist() if _NEEDED(entry.filename)]
        if not any(entry.filename.lower().endswith("workbook.xml") for entry in entries):
            raise UnsupportedError(
                "unknown_format",
                "The body is a zip archive, but no xlsx workbook. Send the table itself, or save"
                " it as xlsx or CSV.",
            )
        methods = {entry.compress_type for entry in entries}
        if len(entries) > MAX_PARTS or methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise unreadable()
        limits.check_expansion(sum(entry.file_size for entry in entries))
        return {entry.filename: _inflated(archive, entry) for entry in entries}


def _inflated(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """By ISA-L, which is twice as fast as zipfile's zlib. It stops at the declared size."""
    packed = zipfile.ZipInfo(entry.orig_filename)  # stored as it is, and without a checksum
    packed.header_offset, packed.flag_bits = entry.header_offset, entry.flag_bits
    packed.file_size = packed.compress_size = min(entry.compress_size, 2 * entry.file_size + 1024)
    content = archive.read(packed)
    if entry.compress_type == zipfile.ZIP_DEFLATED:
        content = isal_zlib.decompressobj(-15).decompress(content, entry.file_size + 1)
    if (len(content), isal_zlib.crc32(content)) != (entry.file_size, entry.CRC):
        raise unreadable()
    return content


def _is_plainly_small(xml: bytes, lengths: list[int], limits: Limits) -> bool:
    """Whether each cell is spelled as Excel does, within a declared range that the limits allow.

    One pass of RE2 settles that, far sooner than following each cell does.
    """
    if not (corner := _DIMENSION(xml, 0, 4096)):
        return False
    letters, digits = corner[1].decode(), corner[2].decode()
    most_columns = _column_number(letters[0] + "Z" * (len(letters) - 1))
    most_rows = int(digits[0] + "9" * (len(digits) - 1))
    most_text = xml.count(b't="s"') * max(lengths) if lengths else 0
    if max(most_rows * most_columns * CELL_BYTES, most_text) > limits.max_bytes:
        return False
    place = _up_to(letters, "A-Z") + _up_to(digits, "0-9")
    cell = rf'c r="{place}"(?: (?:s|t|cm|vm)="\w+")* ?/?>'
    buffers = [None, pa.py_buffer(array("q", [0, len(xml)])), pa.py_buffer(xml)]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
    found = pc.match_substring_regex(whole, rf"\A(?:[^<]|<(?:{cell}|{_OTHER_TAG}))*\z")
    return bool(found[0].as_py())


def _up_to(last: str, alphabet: str) -> str:
    """A pattern for what is shorter than `last`, or as long and doesn't start later."""
    return f"[{alphabet[0]}-{last[0]}]?[{alphabet}]{{0,{len(last) - 1}}}"


class _Scanner(ABC):
    def scan(self, xml: bytes) -> None:
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self.start
        parser.StartDoctypeDeclHandler = self._refuse  # entities expand, and no workbook has any
        for at in range(0, len(xml), _STEP):
            parser.Parse(xml[at : at + _STEP], at + _STEP >= len(xml))

    @abstractmethod
    def start(self, tag: str, attributes: dict[str, str]) -> None: ...

    def _refuse(self, *_: object) -> None:
        raise unreadable()


class _Strings(_Scanner):
    """The size of each shared string, with its markup."""

    def __init__(self) -> None:
        self.lengths: list[int] = []

    def scan(self, xml: bytes) -> None:
        self._starts: list[int] = []
        self._size = len(xml)
        super().scan(xml)
        self.lengths += [end - start for start, end in pairwise([*self._starts, len(xml)])]

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag.rpartition(":")[2] == "si":
            self._starts.append(self.parser.CurrentByteIndex)
        elif int(attributes.get("uniqueCount", 0)) > self._size:  # calamine reserves that many
            raise unreadable()


class _Sheet(_Scanner):
    """Follows the rectangle of cells that have values, and the text that they share."""

    def __init__(self, lengths: list[int], limits: Limits) -> None:
        self._lengths, self._limits = lengths, limits
        self._line = self._row = self._column = self._rows = self._columns = self._text = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "c":
            self._row, self._column = self._line, self._column + 1
            if place := attributes.get("r"):
                letters = place.rstrip("0123456789")
                self._row, self._column = int(place[len(letters) :]), _column_number(letters)
            self.parser.CharacterDataHandler = self._use if attributes.get("t") == "s" else None
        elif tag == "row":
            self._line, self._column = int(attributes.get("r", self._line + 1)), 0
        elif tag in ("v", "is") and (self._row > self._rows or self._column > self._columns):
            self._rows, self._columns = max(self._rows, self._row), max(self._columns, self._column)
            if self._rows * self._columns * CELL_BYTES > self._limits.max_bytes:
                raise TooLargeError(
                    "too_many_cells",
                    f"A sheet spans {self._rows:,} × {self._columns:,} cells; the limit is"
                    f" {self._limits.max_bytes // CELL_BYTES:,}. Delete any stray cell far from"
                    " the table, send CSV, or raise --max-body-mb.",
                )

    def _use(self, text: str) -> None:
        if text.strip().isdigit():
            self._text += self._lengths[int(text)]
            self._limits.check_text(self._text)


@lru_cache(maxsize=1 << 14)
def _column_number(letters: str) -> int:
    if not (letters.isascii() and letters.isalpha() and len(letters) <= 3):
        raise unreadable()
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters.upper())))
