"""Delta Lake, Iceberg and Hudi tables, which are refused.

Their folders keep the files of earlier versions, and only their logs say which rows are current.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath

from pcaserve.errors import InvalidError

# A table's folder has this subfolder, with a file of such a name in it.
_LOGS = {
    "a Delta Lake": ("_delta_log", r"\d{20}\..*"),
    "an Iceberg": ("metadata", r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?"),
    "a Hudi": (".hoodie", r"hoodie\.properties"),
}


def check_outside_tables(
    names: Mapping[PurePath, str], list_folder: Callable[[PurePath], Iterable[str]]
) -> None:
    """`names` has what the caller calls each file, by its full path.

    Every folder above a file counts, even above the root, which may be one partition of a table.
    """
    first_below: dict[PurePath, str] = {}
    for path, name in names.items():
        for folder in path.parents:
            if folder in first_below:
                break
            first_below[folder] = name
    for folder, name in first_below.items():
        for kind, (log, pattern) in _LOGS.items():
            if any(re.fullmatch(pattern, entry) for entry in list_folder(folder / log)):
                raise _refusal(name, kind)


def _refusal(name: str, kind: str) -> InvalidError:
    error = InvalidError(
        "versioned_table",
        f"The file is part of {kind} table, whose files also hold deleted and overwritten rows."
        " Export the table's current rows as Parquet to a folder outside it, and fit that.",
    )
    error.file = name
    return error
