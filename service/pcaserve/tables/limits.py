"""How large a table may be once it is decoded. Readers check before they allocate."""

from dataclasses import dataclass

from pcaserve.errors import TooLargeError
from pcaserve.scheduling import tasks

BYTES_PER_CELL = 24  # while it is read: its number, and two copies
BYTES_PER_COLUMN = 300  # its name, and its place in the lists and sets of columns
LABEL_BYTES = 32  # the least that a label costs as a Python object, with its place in a list


@dataclass(frozen=True)
class Limits:
    max_bytes: int = 512 << 20
    max_columns: int = 1_000_000

    @property
    def max_cells(self) -> int:
        return self.max_bytes // 4  # what the largest float32 body holds

    def reserve(self, size: int) -> None:
        """Announce `size` bytes of working memory."""
        tasks.reserve(size, "cells")

    def check(self, rows: int, columns: int, what: str = "table") -> None:
        """Refuse so many cells, or reserve the memory to read them."""
        self.check_shape(rows, columns, what)
        self.reserve(rows * columns * BYTES_PER_CELL + columns * BYTES_PER_COLUMN)

    def check_shape(self, rows: int, columns: int, what: str) -> None:
        if columns > self.max_columns:
            raise TooLargeError(
                "too_many_columns",
                f"The {what} has {columns:,} columns; the limit is {self.max_columns:,}.",
            )
        if rows * columns > self.max_cells:
            raise TooLargeError(
                "too_many_cells",
                f"The {what} has {rows:,} × {columns:,} cells; the limit is {self.max_cells:,}."
                " Send less at once, or raise --max-body-mb.",
            )

    def check_expansion(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLargeError(
                "body_too_large",
                f"The body expands to over {self.max_bytes:,} bytes. Send less at once, or raise"
                " --max-body-mb.",
            )

    def check_text(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLargeError(
                "too_much_text",
                f"The table's labels would take over {self.max_bytes:,} bytes. Send fewer rows or"
                " fewer text columns, or raise --max-body-mb.",
            )
