"""What the report and the page say in words and tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcaserve.engine import monitor, textbook
from pcaserve.engine.arrays import Floats
from pcaserve.engine.sample import Sample
from pcaserve.models.descriptions import Cause
from pcaserve.plots import episodes
from pcaserve.plots.subject import LONG_NAME_LENGTH, Subject, strongest
from pcaserve.plots.wording import legible, percent, told_apart

MOST_LINES = 20
MOST_UNUSUAL = 10
MOST_PAIRED_COLUMNS = 2000
REDUNDANT = 0.9

SCALINGS = {
    "standard": "divided by their standard deviations",
    "none": "left in their own units",
    "minmax": "divided by their ranges",
    "pareto": "divided by the roots of their standard deviations",
}

REASONS = {
    "text": "text",
    "row_names": "row names",
    "id": "an identifier",
    "label": "the label",
    "row_number": "row numbers",
    "not_selected": "not in the model",
}


@dataclass(frozen=True)
class Finding:
    """`numeric` has the positions of the columns that are set to the right."""

    title: str
    note: str = ""
    heads: Sequence[str] = ()
    lines: Sequence[Sequence[str]] = ()
    numeric: Sequence[int] = ()


def summary(subject: Subject) -> str:
    model, options = subject.model.heading(), subject.model.options
    steps = f"taken through {', '.join(options.prepare)}, then " if options.prepare else ""
    share = percent(subject.projection.cumulative_variance_ratio[-1])
    return (
        f"The model keeps {_counted(model['n_components'], 'component')}, with {share} of the"
        f" {subject.variance_name}. It was fitted on {_counted(model['n_samples'], 'row')} and"
        f" {_counted(model['n_features'], 'column')}, {steps}"
        f"{'centred' if options.center else 'not centred'} and {SCALINGS[options.applied_scaling]}."
    )


def of_model(subject: Subject) -> list[Finding]:
    return [importance(subject), leading_columns(subject)]


def of_rows(subject: Subject) -> list[Finding]:
    if subject.rows is None:
        return []
    found = [redundant_pairs(subject)]
    if subject.is_pca:
        found.append(unusual_rows(subject))
    if subject.limits:
        found.append(lasting_alarms(subject))
    return found


def how_read(subject: Subject) -> Finding:
    report = subject.posted.report()
    aside = [
        f"{legible(each['column_name'] or 'column ' + str(each['column']), LONG_NAME_LENGTH)}"
        f" ({REASONS.get(each['reason'], each['reason'])})"
        for each in report["columns_set_aside"]
    ]
    facts = {
        "Rows read": f"{report['rows_read']:,}",
        "Rows analysed": f"{len(subject.posted.values):,}",
        "Missing cells": f"{report['missing_cells']:,}",
        "Without a result" if subject.model.preparation.lead else "Dropped for a gap": _rows(
            report.get("dropped_rows", ())
        ),
        "Filled in" if subject.fills_as_fitted else "Filled in by the model": _rows(
            report.get("imputed_rows", ())
        ),
        "Columns analysed": _some(told_apart(subject.model.columns.labels, LONG_NAME_LENGTH)),
        "Columns set aside": _some(aside),
    }
    for name, value in subject.posted.table.reading.items():
        shown = ("no", "yes")[value] if isinstance(value, bool) else repr(value)
        facts[name.replace("_", " ").capitalize()] = legible(shown, LONG_NAME_LENGTH)
    lines = [fact for fact in facts.items() if fact[1]]
    return Finding("How the table was read", "Rows count from 0, after any header.", (), lines)


def importance(subject: Subject) -> Finding:
    fitted = subject.projection
    lines = [
        (name, f"{variance**0.5:.4g}", f"{variance:.4g}", percent(share), percent(total))
        for name, variance, share, total in zip(
            subject.component_names[:MOST_LINES],
            fitted.explained_variance,
            fitted.explained_variance_ratio,
            fitted.cumulative_variance_ratio,
            strict=False,
        )
    ]
    heads = ("Component", "Standard deviation", "Variance", "Share", "Cumulative")
    note = f"Shares are of the {subject.variance_name}. {_first(len(lines), fitted.n_components)}"
    if rule := subject.model.options.select:
        note += f" The rule {rule} chose how many to keep."
    return Finding("Importance of the components", note, heads, lines, (1, 2, 3, 4))


def leading_columns(subject: Subject) -> Finding:
    lines = [
        (subject.axis_name(component), _leaders(subject, loadings))
        for component, loadings in enumerate(subject.loadings[:MOST_LINES])
    ]
    heads = ("Component", f"Columns, with their {'loadings' if subject.is_pca else 'coefficients'}")
    note = _first(len(lines), subject.model.projection.n_components)
    after = f" after {subject.model.options.rotation}" if subject.model.method.is_rotated else ""
    return Finding(f"Leading columns{after}", note, heads, lines)


def _leaders(subject: Subject, loadings: Floats) -> str:
    chosen = [at for at in strongest(loadings, 5) if loadings[at]]
    named = zip(_names(subject, chosen), loadings[chosen], strict=True)
    return ", ".join(f"{name} ({loading:+.3g})" for name, loading in named)


def redundant_pairs(subject: Subject) -> Finding:
    title, values = "Redundant pairs", subject.posted.values
    if len(values) < 3:
        return Finding(title, "There are too few rows to tell.")
    if values.shape[1] > MOST_PAIRED_COLUMNS:
        return Finding(title, f"Pairs are sought only among up to {MOST_PAIRED_COLUMNS:,} columns.")
    correlation, _ = textbook.correlation(Sample(values))
    first, second = textbook.redundant_pairs(correlation, REDUNDANT)
    lines = [
        (*_names(subject, pair), f"{correlation[pair]:+.3f}")
        for pair in zip(first[:MOST_LINES], second, strict=False)
    ]
    which = "These pairs of columns have" if lines else "No two columns have"
    note = f"{which} a correlation of ±{REDUNDANT} or stronger. {_first(len(lines), len(first))}"
    return Finding(title, note, ("Column", "Column", "r"), lines, (2,))


@np.errstate(all="ignore")
def unusual_rows(subject: Subject) -> Finding:
    statistics, limits, rows = subject.statistics, subject.limits, subject.posted
    excess = np.array(
        [
            values / (limits.get(name) or np.quantile(values, 0.95) or 1)
            for name, values in statistics.items()
        ]
    )
    chosen = strongest(excess.max(axis=0), MOST_UNUSUAL)
    parts = monitor.contributions(subject.pca, rows.values[chosen])
    names = subject.row_names
    beside = {} if names is None or names == subject.row_numbers.tolist() else {"Name": names}
    if subject.labels is not None and subject.labels != names:
        beside[legible(subject.label_name, LONG_NAME_LENGTH)] = subject.labels
    lines = []
    for line, at in enumerate(chosen):
        part = parts[excess[:, at].argmax()][line]
        behind = [column for column in strongest(part, 3) if part[column] > 0.05 * part.sum()]
        lines.append(
            (
                str(subject.row_numbers[at]),
                *("" if cells[at] is None else legible(cells[at], 40) for cells in beside.values()),
                *(
                    f"{values[at]:.4g}{' ▲' if values[at] > limits.get(name, np.inf) else ''}"
                    for name, values in statistics.items()
                ),
                ", ".join(_names(subject, behind or [part.argmax()])),
            )
        )
    note = (
        "Ranked by how far they reach toward or past a limit; ▲ marks an alarm."
        if limits
        else "Ranked against the other rows. The model has no limits, so none of this is an alarm."
    )
    heads = ("Row", *beside, *statistics, "Mostly because of")
    numeric = list(range(1 + len(beside), len(heads) - 1))
    return Finding("The most unusual rows", note, heads, lines, numeric)


def lasting_alarms(subject: Subject) -> Finding:
    found, count = episodes.longest(subject)
    lines = [
        (
            str(episode.number),
            subject.moment_of(episode.first),
            subject.moment_of(episode.last),
            f"{episode.length:,}",
            "; ".join(_cause(name, cause) for name, cause in episode.causes),
        )
        for episode in found
    ]
    note = f"An episode is {subject.run} or more rows in succession above a limit."
    if not count:
        note += " There is none."
    elif count > len(found):
        note += f" The {len(found)} longest of {count:,} are listed."
    return Finding(
        "Episodes", note, ("Episode", "From", "To", "Rows", "Likely causes"), lines, (3,)
    )


def _cause(name: str, cause: Cause) -> str:
    observed, expected = (
        f"{value:.4g}" if isinstance(value, float) else legible(value)
        for value in (cause["observed"], cause["expected"])
    )
    return f"{name} ({observed}, expected {expected})"


def _counted(count: float, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _names(subject: Subject, columns: Iterable[int]) -> list[str]:
    return [subject.long_names[at] for at in columns]


def _some(items: Sequence[object]) -> str:
    more = f" and {len(items) - MOST_LINES:,} more" if len(items) > MOST_LINES else ""
    return ", ".join(map(str, items[:MOST_LINES])) + more


def _rows(numbers: Any) -> str:
    return f"row{'s' * (len(numbers) > 1)} {_some(numbers)}" if len(numbers) else ""


def _first(shown: int, count: int) -> str:
    return f"The first {shown} of {count:,} are listed." if shown < count else ""
