"""What passes between the process that opens workbooks and its parent."""

from typing import NamedTuple

from pcaserve.errors import TooLargeError, UnreadableError


class Request(NamedTuple):
    """The workbook's bytes follow it."""

    sheet: str | None
    max_bytes: int


class PackedSheet(NamedTuple):
    name: str
    names: list[str]
    width: int
    blocks: list[bytes]  # pickled lists of rows, which take far less room than their objects


def too_large() -> TooLargeError:
    return TooLargeError(
        "too_many_cells",
        "The workbook takes more memory or time to open than the limit allows. Delete any stray"
        " cell far from the table, send CSV, or raise --max-body-mb.",
    )


def unreadable() -> UnreadableError:
    return UnreadableError(
        "invalid_xlsx",
        "The body isn't a valid xlsx, xls or ods workbook, is cut short or has a password. Save it"
        " again as xlsx or CSV; with curl, send files with --data-binary, not -d.",
    )


def has_password() -> UnreadableError:
    return UnreadableError(
        "invalid_xlsx", "The file is protected by a password. Save a copy without one."
    )


def no_workbook() -> UnreadableError:
    return UnreadableError(
        "invalid_xlsx",
        "The body is a zip archive or an office document, but not a workbook. Send the table"
        " itself, as xlsx, xls, ods or CSV.",
    )
