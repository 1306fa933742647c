"""Which columns of numbers only number or date the rows. The values must fit, whatever the name."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.tables.table import Table

Role = Literal["id", "row_number", "date", "time"]
MIN_ROWS = 10  # fewer can count up by chance

# id, Sample ID, sample_id, SampleID; and index, which heads a reply's row labels.
is_identifier = re.compile(r"(?s)(.*[ _.-])?(id|ID|Id)|.*[a-z](ID|Id)|index").fullmatch
_DATE = r"date|datum|fecha|time_?stamp|date_?time|дата|日付|日期"
_TIME = r"time|t|zeit|temps|tiempo|year|jahr|année|año|month|week|day|tag|jour|period|epoch|data"
_names_date = re.compile(rf"(?is)(.*[ _.-])?({_DATE})([ _.(\[].*)?|(?-i:.*[a-z]Date)").fullmatch
_names_time = re.compile(rf"(?i)({_TIME}|yyyymm(dd)?)(_\w{{1,3}}| ?[(\[].*)?").fullmatch
_THING = "sample|run|obs|observation|row|record|case|serial|trial|subject|patient|customer|account"
_names_number = re.compile(
    rf"(?i)({_THING})|((\w+[ _.-]|{_THING})?(no|nr|number|code|key)\.?|num|#|n°|№)"
).fullmatch
_names_quantity = re.compile(
    r"(?i)[(\[]|pop|price|income|revenue|sales|count|total|amount|volume|area|cost|value|gdp|salary"
    r"|pressure|reads"
).search
_may_name_rows = re.compile(rf"(?i)id$|index|{_DATE}|^({_TIME}|yyyy)").search


def judged(table: Table) -> Iterator[tuple[int, Role | None]]:
    """The columns that describe the rows. A role of None is a doubt: it may be record codes."""
    is_typed_by_hand = table.conventions.header is not None
    if table.is_sparse or (table.names is None and not is_typed_by_hand):
        return
    names = table.names or [""]
    for at, name in enumerate(names):
        # Whole numbers may need no name at the left, and most columns are neither.
        may_count = at == 0 and is_typed_by_hand and not table.values.item(0) % 1 > 0
        if at in table.labels or not (may_count or _may_name_rows(name)):
            continue
        if not len(values := _present(table, at)):
            continue
        if role := _by_name(name, values, at == 0, is_typed_by_hand):
            yield at, role
        elif at == 0 and is_typed_by_hand and len(values) >= MIN_ROWS and table.values.shape[1] > 1:
            if role := _of_leftmost(name, values):
                yield at, role
            elif _look_like_codes(values) and not _names_quantity(name):
                yield at, None


def first_misfit(table: Table, column: int, role: Role) -> int | None:
    """The first row of a later block that is at odds with the role that the first block showed."""
    holds, values = _MUST_HOLD[role], table.values[:, column]
    rows = np.flatnonzero(np.isfinite(values))
    if not len(rows) or holds(values[rows]):
        return None
    low, high = 0, len(rows)  # it holds for the first `low`, and not for the first `high`
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if holds(values[rows[:middle]]) else (low, middle)
    return int(rows[low])


def counts_up(name: str, values: Floats) -> bool:
    """Whether a column that is analysed deserves a warning."""
    if len(values) < MIN_ROWS:
        return False
    first, second, third = values[:3].tolist()
    if not (first < second < third or first > second > third):
        return False
    if abs(values[-1] - first) == len(values) - 1 and (np.abs(np.diff(values)) == 1).all():
        return _is_ordered(values)
    return bool(name) and _of_leftmost(name, values) is not None


def _present(table: Table, column: int) -> Floats:
    values = table.values[:, column]
    return values[np.isfinite(values)]


def _by_name(name: str, values: Floats, is_leftmost: bool, is_typed_by_hand: bool) -> Role | None:
    if is_identifier(name) and _is_whole(values):
        # These two are also words, which a table of word counts may have a column for.
        if name not in ("id", "index"):
            return "id"
        if _is_distinct(values) and (name == "id" or is_leftmost or _counts_rows(values)):
            return "id"
        is_grouped = is_leftmost or (np.diff(values) >= 0).all()
        if name == "id" and is_grouped and 2 * np.count_nonzero(values) > len(values):
            return "id"
    if _names_date(name):
        if _are_dates(values):
            return "date"
        if len(values) > 2 and _is_ordered(values) and "time" in name.lower():
            return "time"
    if is_typed_by_hand and _names_time(name) and _are_calendar_dates(values):
        return "date"
    return None


def _of_leftmost(name: str, values: Floats) -> Role | None:
    if _counts_rows(values):
        return "row_number"
    if (_names_time(name) or _names_date(name)) and _is_ordered(values):
        return "time"
    if _names_number(name) and _is_whole(values):
        if _rises(values):
            return "row_number"
        if _is_distinct(values) and values.min() >= 10_000:
            return "id"
    return None


def _counts_rows(values: Floats) -> bool:
    """From 0 or 1, though a few rows may have been deleted."""
    if values[0] not in (0, 1) or not _rises(values):
        return False
    return bool(10 * np.count_nonzero(np.diff(values) == 1) >= 9 * (len(values) - 1))


def _look_like_codes(values: Floats) -> bool:
    low, high, count = values.min(), values.max(), len(values)
    if low < 10_000 or not (_is_whole(values[:20]) and _is_whole(values) and _is_distinct(values)):
        return False
    if len(f"{low:.0f}") != len(f"{high:.0f}"):
        return False
    is_sorted = 10 * np.count_nonzero(np.diff(values) > 0) >= 9 * (count - 1) or _is_ordered(values)
    would_repeat = count**2 >= 2 * (high - low)  # as measurements in so narrow a range do
    return bool(low >= 1e7 or would_repeat or (is_sorted and high < 1.5 * low))


def _are_dates(values: Floats) -> bool:
    """As 20210614, as a spreadsheet's days from 1900, or as seconds or less from 1970."""
    low, high = values.min(), values.max()
    is_epoch = any(1e8 * unit <= low and high <= 5e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    return is_epoch or (low >= 10_000 and high <= 80_000) or _are_calendar_dates(values)


def _are_calendar_dates(values: Floats) -> bool:
    """As 202106, 20210614, or that with a time of day."""
    digits = len(f"{values[0]:.0f}")
    if digits not in (6, 8, 10, 12, 14) or not _is_whole(values):
        return False
    year, month = np.divmod(values // 10 ** (digits - 6), 100)
    day = values // 10 ** (digits - 8) % 100 if digits > 6 else 1
    is_valid = (year >= 1800) & (year <= 2200) & (month >= 1) & (month <= 12)
    return bool((is_valid & (day >= 1) & (day <= 31)).all())


def _is_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all())


def _is_distinct(values: Floats) -> bool:
    return _is_ordered(values) or bool(np.diff(np.sort(values)).all())


def _is_ordered(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _rises(values: Floats) -> bool:
    return bool((np.diff(values) > 0).all()) and _is_whole(values)


_MUST_HOLD: dict[Role, Callable[[Floats], bool]] = {
    "id": _is_whole,
    "row_number": _rises,
    "date": _are_dates,
    "time": _is_ordered,
}
