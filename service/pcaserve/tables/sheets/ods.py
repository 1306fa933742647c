"""What calamine doesn't tell of an ods file: its merged cells, and that a sheet is too large."""

import io
import zipfile
from dataclasses import dataclass, field
from xml.parsers import expat

from pcaserve.tables.sheets.merges import Merge


@dataclass
class Outline:
    lines: int = 0  # down to the last cell that has a value
    columns: int = 0
    merges: list[Merge] = field(default_factory=list)


def outlines(body: bytes) -> dict[str, Outline]:
    """By the sheets' names."""
    scanner = _Scanner()
    parser = expat.ParserCreate()
    parser.StartElementHandler = scanner.start
    with zipfile.ZipFile(io.BytesIO(body)) as archive, archive.open("content.xml") as content:
        parser.ParseFile(content)
    return scanner.outlines


class _Scanner:
    """A cell has no address in ods, so rows and cells are counted, each with its repeats."""

    def __init__(self) -> None:
        self.outlines: dict[str, Outline] = {}
        self._sheet = Outline()
        self._first_line = self._last_line = self._column = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._sheet = self.outlines.setdefault(attributes.get("table:name", ""), Outline())
            self._last_line = 0
        elif tag == "table:table-row":
            self._first_line = self._last_line + 1
            self._last_line += int(attributes.get("table:number-rows-repeated", 1))
            self._column = 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._cell(attributes)

    def _cell(self, attributes: dict[str, str]) -> None:
        rows = int(attributes.get("table:number-rows-spanned", 1))
        if rows > 1:
            last_line = self._first_line + rows - 1
            self._sheet.merges.append(Merge(self._first_line, last_line, self._column))
        self._column += int(attributes.get("table:number-columns-repeated", 1))
        if "office:value-type" in attributes:
            self._sheet.lines = self._last_line
            self._sheet.columns = max(self._sheet.columns, self._column)
