"""What can go wrong. The class gives the kind of fault; `code` is stable, for programs."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from pcaserve.fields import Fault


class PcaserveError(Exception):
    """A fault: its cause, its place and its remedies. `detail` puts them into words.

    `row` and `column` count from 0 in the table as posted, and `line` from 1 in a text file.
    The engine sees only the analysed columns, so it gives a `feature`, a position among those.
    A caller that knows more of the place, or of the ways out, adds that as the error passes.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        row: int | None = None,
        column: int | None = None,
        column_name: str | None = None,
        line: int | None = None,
        feature: int | None = None,
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.row = row
        self.column = column
        self.column_name = column_name
        self.line = line
        self.feature = feature
        self.is_placed = False  # by a table, so that `row` is no longer one of the engine's
        self.file: str | None = None
        self.hints: list[str] = []
        self.remedies: list[dict[str, Any]] = []  # options, of which any one set would settle it

    def __str__(self) -> str:
        return self.detail

    @property
    def cause(self) -> str:
        return self.message

    @property
    def detail(self) -> str:
        text = " ".join([self.cause, *self.hints])
        return text if self.file is None else f"{self.file}: {text}"

    def settled_by(self, *remedies: dict[str, Any]) -> Self:
        self.remedies += remedies
        return self

    def described(self) -> Fault:
        fault: Fault = {"code": self.code, "detail": self.detail}
        for name in ("row", "column", "column_name", "line"):
            if (value := getattr(self, name)) is not None:
                fault[name] = value
        if self.remedies:
            fault["remedies"] = self.remedies
        return fault


class UnreadableError(PcaserveError):
    """The bytes aren't valid in their format."""


class UnsupportedError(PcaserveError):
    """The format is unknown."""


class InvalidError(PcaserveError):
    """The input is readable but wrong."""


class PlacedError(InvalidError):
    """A fault of a cell, a row or a column. Its message goes on from the place: "is missing."."""

    @property
    def cause(self) -> str:
        parts = []
        if self.line is not None:
            parts.append(f"line {self.line}")
        elif self.row is not None:
            parts.append(f"row {self.row}")
        column = self.feature if self.column is None else self.column
        if self.column_name is not None:
            parts.append(f"column {self.column_name[:60]!r}")
        elif column is not None:
            parts.append(f"column {column}")
        place = ", ".join(parts) or "the body"
        return f"{place[0].upper()}{place[1:]} {self.message}"


class TooLargeError(PcaserveError):
    """The input, the work or the answer is over a limit."""


class NotFoundError(PcaserveError):
    """There is no such thing."""


class UnauthorizedError(PcaserveError):
    """The caller has no valid key."""


class ForbiddenError(PcaserveError):
    """The request isn't allowed, whoever sends it."""


class ConflictError(PcaserveError):
    """The request is at odds with what is stored."""


class StaleError(PcaserveError):
    """What the request was based on has changed."""


class StalledError(PcaserveError):
    """An upload stopped coming."""


class BusyError(PcaserveError):
    """There is too much other work for now."""


class DamagedError(PcaserveError):
    """A stored model can't be opened."""


class StoreFullError(PcaserveError):
    """The store has no room."""


class UnavailableError(PcaserveError):
    """The store can't be used for now."""


class PcaserveWarning(UserWarning):
    """What a reply lists under `warnings`, for a caller in Python."""


def quoted(value: object, limit: int = 40) -> str:
    """A caller's value for a message: short, so that an error never echoes a table."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def suggestion(name: str, known: Sequence[str]) -> str:
    by_folded = {candidate[:100].lower(): candidate for candidate in known[:5000]}
    close = get_close_matches(name[:100].lower(), by_folded, n=1)
    return f" Did you mean {quoted(by_folded[close[0]])}?" if close else ""
