"""Which lines below a table's start are its rows, and where it ends."""

import re
from collections.abc import Sequence

from pcaserve.errors import InvalidError
from pcaserve.tables.notation import GAPS, looks_numeric
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.report import Reading, note_lines
from pcaserve.tables.text.dialect import Rows
from pcaserve.tables.text.layout import Layout, is_comment

MAX_NOTES = 100
_NUMBER_STARTS = set("-0123456789")
_is_prose = re.compile(r"(?i).*: |(\S+ +){3}|\W*(end|eof|ende|fin)\b|[*=_-]{2}").match


class Outline:
    """Notes wait until it is known whether the table ends with them."""

    def __init__(self, layout: Layout, options: ReadOptions, reading: Reading) -> None:
        self._layout, self._reading = layout, reading
        self._unwanted = frozenset(options.skip_lines)
        self._empty = sorted(set(range(layout.width)).difference(layout.kept))
        self._notes: list[int] = []
        self._note_width = 0  # the last one's, which may be the next table's header
        self._count, self._last_line = 0, 0  # of the rows of data so far
        self._most = options.max_rows
        self._may_be_triangle = options.is_matrix
        note_lines(reading, "skipped_lines", layout.skipped)
        if self._empty:
            reading["empty_columns"] = self._empty

    @property
    def room(self) -> int | None:
        return None if self._most is None else self._most - self._count

    def takes_whole(self, lines: Sequence[int]) -> bool:
        """Count regular rows in, unless something must be done about one of them."""
        is_too_many = self.room is not None and len(lines) > self.room
        if self._notes or is_too_many or (self._unwanted and self._unwanted & {*lines}):
            return False
        self._count += len(lines)
        self._last_line = lines[-1]
        return True

    def data_in(self, rows: Rows) -> Rows:
        """The rows of data, each with just the kept columns."""
        note_lines(self._reading, "blank_lines", rows.blank)
        if self._is_regular(rows) and self.takes_whole(rows.lines):
            return rows
        kept, cells, lines = self._layout.kept, [], []
        for row, line in zip(rows.cells, rows.lines, strict=True):
            if self.room == 0:
                break
            if line in self._unwanted or (len(row) != self._layout.width and is_comment(row)):
                note_lines(self._reading, "skipped_lines", [line])
            elif self._is_note(row, line) and len(self._notes) < MAX_NOTES:
                self._notes.append(line)
                self._note_width = len(row)
            else:
                if self._may_be_triangle:
                    row = row + [""] * (self._layout.width - len(row))
                self._check(row, line)
                cells.append([row[at] for at in kept] if len(row) != len(kept) else row)
                lines.append(line)
                self._count, self._last_line = self._count + 1, line
        return Rows(cells, lines)

    def finish(self) -> None:
        note_lines(self._reading, "skipped_lines", self._notes)

    def _is_regular(self, rows: Rows) -> bool:
        """Whether all rows are full, and end their numbers with one, as no note or header does."""
        layout = self._layout
        if self._empty or not layout.measured or set(map(len, rows.cells)) != {layout.width}:
            return False
        last = layout.measured[-1]
        starts = {row[last][:1] for row in rows.cells}
        return starts <= _NUMBER_STARTS and layout.names not in rows.cells

    def _is_note(self, row: list[str], line: int) -> bool:
        layout = self._layout
        if not self._count or layout.width == 1 or any(map(looks_numeric, row)):
            return False
        filled = [at for at, cell in enumerate(row) if cell.strip()]
        if row[filled[0]].strip() in GAPS or not layout.measured:
            return False
        if len(row) != layout.width:
            return True
        if filled != [layout.kept[0]]:
            return False
        # A spreadsheet pads a note with empty cells, so that it looks like a label beside gaps.
        is_apart = line > self._last_line + 1 or bool(self._notes)
        return is_apart or filled[0] in layout.measured or bool(_is_prose(row[filled[0]]))

    def _check(self, row: list[str], line: int) -> None:
        layout = self._layout
        is_apart = self._count > 0 and line > self._last_line + 1
        is_names = row == layout.names
        if is_apart and layout.measured and len(row) == layout.width:
            cells = (row[at].strip() for at in layout.measured)
            is_names |= not any(cell in GAPS or looks_numeric(cell) for cell in cells)
        if self._notes or (is_names and self._count):
            is_headed = not is_names and self._note_width == len(row) != layout.width
            between = [*self._notes, line] if is_names else self._notes
            raise self._second_table(between, between[-1] if is_headed else line)
        if len(row) <= layout.kept[-1] or "".join(row[layout.width :]).strip():
            raise self._second_table([line], line) if is_apart else self._ragged(len(row), line)
        if any(row[at].strip() for at in self._empty if at < len(row)):
            raise InvalidError(
                "ragged_row",
                f"Line {line} has a cell in a column that has no name and is empty at the top"
                " of the table. Give the column a name.",
                line=line,
            )

    def _second_table(self, lines: list[int], start: int) -> InvalidError:
        """`lines` stand between the tables, and the second has its `start`."""
        above, listed = start - 1, ",".join(map(str, lines[:10]))
        error = InvalidError(
            "ambiguous_end",
            f"The table may end before line {lines[0]}, but more follows. Read the first table with"
            f" max_rows={self._count}, or the next with skip_rows={above}. If they are one, leave"
            f" out what stands between with skip_lines={listed}.",
            line=lines[0],
        )
        return error.settled_by(
            {"max_rows": self._count}, {"skip_rows": above}, {"skip_lines": lines}
        )

    def _ragged(self, count: int, line: int) -> InvalidError:
        width = self._layout.width
        other = "there are names for" if self._layout.names else "the other rows have"
        remedy = "Give every row the same cells, empty where missing."
        if count > width and self._reading.get("delimiter") == ",":
            remedy = (
                "Is the comma also the decimal mark? Then separate the cells with semicolons."
                " Otherwise put quotes around cells that hold a comma."
            )
        detail = f"Line {line} has {count} cells, but {other} {width}. {remedy}"
        error = InvalidError("ragged_row", detail, line=line)
        if not self._count:
            error.hints.append("Or set delimiter or skip_rows.")
            return error
        error.hints.append(f"Or leave it out with skip_lines={line}, or max_rows={self._count}.")
        return error.settled_by({"skip_lines": [line]}, {"max_rows": self._count})
