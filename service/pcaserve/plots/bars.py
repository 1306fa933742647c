"""The scree plot and the loadings."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pcaserve.plots.canvas import BLUE, GREY, ORANGE, RED
from pcaserve.plots.subject import Subject, drawable, legible, percent, strongest

MOST_BARS = 30
MOST_NAMED_COMPONENTS = 13
MOST_LINEAR_COMPONENTS = 100


def scree(figure: Figure, subject: Subject) -> None:
    fitted = subject.projection
    shares, totals = fitted.explained_variance_ratio, fitted.cumulative_variance_ratio
    count = len(shares)
    numbers, few = np.arange(1, count + 1), count <= MOST_BARS
    figure.set_size_inches(7.5, 3.8)
    axes = figure.subplots()
    running = axes
    if few:
        axes.bar(numbers, shares, 0.7, color=BLUE, label="Share")
    else:  # small shares would vanish on the total's scale
        edges = np.arange(count + 1) + 0.5
        axes.stairs(shares, edges, fill=True, color=BLUE, linewidth=1, label="Share (left)")
        running = axes.twinx()
        running.set_ylabel("Cumulative", color=RED)
    running.plot(numbers, totals, "o-" if few else "-", color=RED, markersize=4, label="Cumulative")
    if count <= MOST_NAMED_COMPONENTS:
        names = zip(subject.component_names, shares, strict=True)
        axes.set_xticks(numbers, [f"{name}\n{percent(share)}" for name, share in names])
    elif count > MOST_LINEAR_COMPONENTS:  # the bend would be pressed against the axis
        axes.set(xscale="log", xlabel="Component (log scale)")
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel("Component")
    axes.set(xlim=(0.5, count + 0.5), ylabel=f"Share of {subject.variance_name}")
    running.set_ylim(0, 1.04)
    running.grid(axis="y")
    handles = []
    for each in figure.axes:
        each.yaxis.set_major_formatter(PercentFormatter(1))
        handles += each.get_legend_handles_labels()[0]
    axes.set_title(f"{count:,} kept, with {percent(totals[-1])} in all", loc="left")
    axes.legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)


def loadings(figure: Figure, subject: Subject) -> None:
    values, names = drawable(subject.loadings[subject.shown]), subject.model.preparation.labels
    # By rank within each component, so that a weaker component's leading columns are there too.
    places = np.argsort(np.argsort(-np.abs(values), kind="stable")).min(axis=0)
    chosen = strongest(len(names) - places, MOST_BARS)
    chosen = chosen[np.argsort(-values[0, chosen], kind="stable")]
    lines = np.arange(len(chosen))
    figure.set_size_inches(7.5, 1.4 + 0.19 * len(chosen))
    panels = figure.subplots(1, len(values), squeeze=False)[0]
    reach = 1.05 * np.abs(values).max() or 1
    for axes, component, sizes in zip(panels, subject.shown, values[:, chosen], strict=True):
        axes.barh(lines, sizes, 0.7, color=[BLUE if size > 0 else ORANGE for size in sizes])
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set(xlim=(-reach, reach), ylim=(len(chosen) - 0.4, -0.6), yticks=[])
        axes.set_title(subject.axis_name(component))
        axes.set_xlabel("Loading" if subject.is_pca else "Coefficient")
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x")
    panels[0].set_yticks(lines, [legible(names[at]) for at in chosen])
    if len(chosen) < len(names):
        figure.suptitle(f"The {len(chosen)} leading columns of {len(names):,}", fontsize=10)
