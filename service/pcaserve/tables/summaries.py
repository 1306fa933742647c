"""Rows that sum up others. A label is never enough: Average is a grade, and Total a firm."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from pcaserve.engine.arrays import Flags, Floats, Positions
from pcaserve.errors import InvalidError, quoted
from pcaserve.fields import Notice
from pcaserve.tables.notation import without_codes
from pcaserve.tables.report import note_lines
from pcaserve.tables.table import Labels, Table

HELD_CELLS = 1 << 22
KEPT_CELLS = 1 << 20  # past this, only the last row that may be a summary is remembered
TOLERANCE = 5e-3  # a total may be of numbers that were rounded for display
SOME = 0.05  # in a wide table, fewer columns than this share agree by chance

_SUMS = "total|totaal|sum|somm|gesamt|итого|всего|合計|合计|总计"
_MEANS = "mean|average|avg|mittel|durchschnitt|moyenne|promedio|média|gemiddeld|среднее|平均"
_STEMS = f"{_SUMS}|{_MEANS}".split("|")
_KINDS = {
    "mean": rf"(.*\W)?({_MEANS})(s|e|wert)?(\W.*)?",
    "sum": rf"(.*\W)?(sub|zwischen|ins)?({_SUMS})(s|e|a|me|ma|summe|ergebnis)?(\W.*)?",
}
_WORDS = {
    **dict.fromkeys(["sd", "s.d.", "std", "stdev", "std dev", "standard deviation"], "sd"),
    **dict.fromkeys(["min", "minimum"], "min"),
    **dict.fromkeys(["max", "maximum"], "max"),
    **dict.fromkeys(["count", "n"], "count"),
    **dict.fromkeys(["median", "se", "sem", "var", "variance", "cv", "25%", "50%", "75%"], "other"),
    "media": "mean",
}
SKIPPED = Notice(
    code="summary_rows",
    message="Rows that sum up the others were skipped: see skipped_lines. literal=true keeps them.",
)
# What is gathered of a run of rows, for each column: count, sum, sum of squares, least and most.
_GATHER = (np.add, np.add, np.add, np.fmin, np.fmax)
Analysed = Callable[[Table], Sequence[int]]


def captions_among(spellings: Sequence[str]) -> list[int]:
    """The positions of the labels that name a summary."""
    text = "\n".join(spellings).lower()
    if not any(stem in text for stem in _STEMS) and _WORDS.keys().isdisjoint(text.split("\n")):
        return []
    return [at for at, spelling in enumerate(spellings) if _kind(spelling)]


def without_summaries(
    parts: Iterable[Table], na_values: Sequence[str], analysed: Analysed
) -> Iterator[Table]:
    """From the first row that may be one, parts are held until more is known, within reason."""
    ledger = _Ledger(na_values)
    held: list[Table] = []
    for table in parts:
        if _ends_without_label(table):
            table.captions.setdefault(len(table.values) - 1, "")
        ledger.add(table)
        held.append(table)
        if not held[0].captions or sum(part.values.size for part in held) > HELD_CELLS:
            yield from ledger.released(held, analysed, is_last=False)
            held = []
    yield from ledger.released(held, analysed, is_last=True)


def may_have_summaries(table: Table) -> bool:
    return bool(table.captions) or _ends_without_label(table)


def _ends_without_label(table: Table) -> bool:
    if len(table.values) < 4:
        return False
    if 0 in table.labels:
        before, last = table.labels[0].cells[-2:]
        return last is None and before is not None
    return math.isnan(table.values[-1, 0]) and not math.isnan(table.values[-2, 0])


def _kind(label: str) -> str | None:
    label = label.strip().lower()
    if label in _WORDS or not any(stem in label for stem in _STEMS):
        return _WORDS.get(label)
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, label)), None)


class _Ledger:
    """The rows that may be summaries, and what is gathered of the runs of rows around them."""

    def __init__(self, na_values: Sequence[str]) -> None:
        self._na_values = na_values
        self._labels: list[str] = []
        self._places: list[tuple[int, int]] = []  # each one's row and line
        self._stated: list[Floats] = []
        self._runs: list[Floats] = []  # one before each of those rows, and one after the last
        self._skipped: list[bool] = []  # what was done with those that have been released
        self._columns: Sequence[int] | None = None
        self._rows = 0

    @np.errstate(all="ignore")
    def add(self, table: Table) -> None:
        assert table.lines is not None
        rows = sorted(table.captions)
        values = without_codes(table.values, self._na_values)
        self._labels += [table.captions[row] for row in rows]
        self._places += [(self._rows + row, int(table.lines[row])) for row in rows]
        self._stated += list(values[rows])
        self._rows += len(values)
        if rows:
            values = values.copy()
            values[rows] = np.nan
        parts = zip(_GATHER, _statistics(values), strict=True)
        runs = np.array([gather.reduceat(part, [0, *rows], dtype=float) for gather, part in parts])
        if self._runs:
            runs[:, 0] = _together(np.stack([self._runs.pop(), runs[:, 0]], axis=1))
        self._runs += list(runs.swapaxes(0, 1))

    def released(self, held: list[Table], analysed: Analysed, is_last: bool) -> Iterator[Table]:
        done = len(self._skipped)
        if len(self._labels) > done or (is_last and done):
            self._columns = self._columns or analysed(held[0])
            is_summary, is_doubtful = self._judged(self._columns)
            is_doubtful[:done] |= is_summary[:done] & ~np.array(self._skipped, bool)
            if is_doubtful.any():
                raise self._doubt(np.flatnonzero(is_doubtful))
            self._skipped += is_summary[done:].tolist()
        verdicts = iter(self._skipped[done:])
        for table in held:
            table = _without(table, [row for row in sorted(table.captions) if next(verdicts)])
            if len(table.values):
                yield table
        if len(self._runs) > 2 and len(self._runs) * self._runs[0].size > KEPT_CELLS:
            self._runs[:-1] = [_together(np.stack(self._runs[:-1], axis=1))]
            del self._labels[:-1], self._places[:-1], self._stated[:-1], self._skipped[:-1]

    @np.errstate(all="ignore")
    def _judged(self, columns: Sequence[int]) -> tuple[Flags, Flags]:
        """Which rows are summaries, and which are in doubt."""
        stated = np.array(self._stated)[:, columns]
        runs = np.stack(self._runs, axis=1)[:, :, columns]
        names, label_of = np.unique(np.array(self._labels, object), return_inverse=True)
        kinds = np.array([_kind(name) or "unlabelled" for name in names])[label_of]
        rows = np.array(self._places)[:, 0]
        stack_of = np.cumsum(np.diff(rows, prepend=-2) > 1) - 1  # such rows come in stacks
        tops = np.searchsorted(stack_of, stack_of)
        ends = np.searchsorted(stack_of, stack_of, side="right")
        above = _all_above(runs, stated)
        is_last = (stack_of == stack_of[-1]) & (runs[0, -1].max() == 0)
        is_repeated = np.bincount(label_of)[label_of] > 1
        # Each group comes with the rows for which it is the whole table.
        groups = [(runs[:, tops], False), (runs[:, ends], False), (_together(runs)[:, None], True)]
        groups += [(above, is_last), (above[:, tops], is_last)]

        agrees, partly, repeats = np.zeros((3, len(rows)), bool)
        for group, is_whole in groups:
            for_it, against = _evidence(stated, kinds, group)
            share = for_it / (for_it + against)
            # A row is often like the mean of its few neighbours by chance.
            counts = (group[0].max(axis=1) > 1) & (is_whole | is_repeated | (kinds != "mean"))
            enough = np.where(np.isin(kinds, ("sum", "mean")), 1, 2)
            agrees |= counts & (share == 1) & (for_it >= enough)
            some = np.where(is_whole, SOME, np.where(kinds == "sum", 0.3, 0.6))
            partly |= counts & (share >= some)
            repeats |= (share == 1) & (kinds == "sum")
        agrees |= repeats & agrees.any()  # the total of a group of one, beside those of larger ones
        partly &= np.isin(kinds, ("sum", "mean"))

        def mostly(flags: Flags) -> Flags:
            """Total, as in total and dissolved iron, is a mere label if most rows sum nothing."""
            share = (np.bincount(label_of, flags) / np.bincount(label_of))[label_of]
            return flags & np.where(kinds == "sum", share >= 0.5, share > 0.5)

        is_summary = mostly(agrees)
        # A median or the like goes with a total or a mean that stands beside it.
        is_beside = np.bincount(stack_of, is_summary)[stack_of] > 0
        is_summary |= is_beside & ~np.isin(kinds, ("sum", "mean", "unlabelled"))
        return is_summary, mostly(partly | agrees) & ~is_summary

    def _doubt(self, which: Positions) -> InvalidError:
        lines = [self._places[at][1] for at in which[:1000].tolist()]
        error = InvalidError(
            "ambiguous_summary",
            f"Line {lines[0]} is labelled {quoted(self._labels[which[0]])} and may sum up other"
            " rows, but that isn't certain: not every column agrees, or a stream has passed it."
            f" Leave it out with skip_lines={','.join(map(str, lines[:10]))}, or keep it as data"
            " with literal=true.",
            line=lines[0],
        )
        return error.settled_by({"skip_lines": lines}, {"literal": True})


def _statistics(values: Floats) -> Iterator[Floats]:
    """Of each row alone, in the order of `_GATHER`."""
    is_present = np.isfinite(values)
    plain = values if is_present.all() else np.where(is_present, values, 0)
    yield from (is_present, plain, plain * plain, values, values)


def _together(runs: Floats) -> Floats:
    return np.array([gather.reduce(part) for gather, part in zip(_GATHER, runs, strict=True)])


def _all_above(runs: Floats, stated: Floats) -> Floats:
    """For each row, all before it. That is its group if the other such rows are mere data."""
    entries = np.empty((len(_GATHER), 2 * len(stated), stated.shape[1]))
    entries[:, ::2], entries[:, 1::2] = runs[:, :-1], list(_statistics(stated))
    gathered = [gather.accumulate(part) for gather, part in zip(_GATHER, entries, strict=True)]
    return np.array(gathered)[:, ::2]


def _evidence(stated: Floats, kinds: np.ndarray, group: Floats) -> tuple[Positions, Positions]:
    """For each row, how many columns agree with that summary of its group, and how many don't."""
    count, total, squares, least, most = group
    spread = np.sqrt((squares - total**2 / count) / (count - 1))
    by_kind = {"mean": total / count, "sd": spread, "min": least, "max": most, "count": count}
    by_kind |= {"sum": total, "unlabelled": total}
    kinds = kinds[:, None]
    wanted = np.select([kinds == kind for kind in by_kind], list(by_kind.values()), np.nan)

    last_place = np.zeros(stated.shape)
    for decimals in range(9, -1, -1):
        last_place[stated.round(decimals) == stated] = 10.0**-decimals
    error = np.abs(stated - wanted) - 1e-9 * np.abs(wanted)
    rounding = last_place * np.where(kinds == "sum", 0.5 + np.sqrt(count), 0.5001)
    is_close = error <= TOLERANCE * np.abs(wanted)
    is_close |= (last_place < 1) & (error <= last_place / 2)
    agrees = is_close & (error <= rounding)
    # Zero says nothing, nor does a year that a whole group shares.
    is_mute = ~np.isfinite(stated) | ((stated == 0) & (agrees | (count == 0)))
    is_mute |= (least == most) & (stated == least) & (count > 1)
    return (agrees & ~is_mute).sum(axis=1), (~agrees & ~is_mute).sum(axis=1)


def _without(table: Table, rows: list[int]) -> Table:
    assert table.lines is not None
    for row in sorted(table.strays.keys() - set(rows)):  # it is data after all
        column, cell = table.strays[row]
        if not (column in table.labels and table.labels[column].fault):
            table.labels[column] = Labels(table.cells(column), fault=table.stray(cell, row, column))
    if not rows:
        return table
    note_lines(table.reading, "skipped_lines", table.lines[rows].tolist())
    table.warnings = [*table.warnings, SKIPPED]
    return table.only(np.delete(np.arange(len(table.values)), rows))
