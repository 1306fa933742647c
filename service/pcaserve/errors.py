"""What can go wrong. The class gives the kind of fault; `code` is stable, for programs."""


class PcaserveError(Exception):
    """A fault whose `detail` names the cause and the remedy.

    `row` and `column` count from 0 in the table as posted, and `line` from 1 in a text file.
    The engine sees only the analysed columns, so it gives a `feature`, a position among those.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        row: int | None = None,
        column: int | None = None,
        column_name: str | None = None,
        line: int | None = None,
        feature: int | None = None,
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.row = row
        self.column = column
        self.column_name = column_name
        self.line = line
        self.feature = feature

    def __reduce__(self) -> tuple[object, ...]:
        """For the way back from a cluster's worker."""
        return type(self), (self.code, self.detail), vars(self)

    def described(self) -> dict[str, object]:
        names = ("code", "detail", "row", "column", "column_name", "line")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


class UnreadableError(PcaserveError):
    """The bytes aren't valid in their format."""


class UnsupportedError(PcaserveError):
    """The format is unknown."""


class InvalidError(PcaserveError):
    """The input is readable but wrong."""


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


def quoted(value: object, limit: int = 40) -> str:
    """A caller's value for a message: short, so that an error never echoes a table."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"
