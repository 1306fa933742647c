"""What is in the figures, checked against numpy, and how their names lie once drawn."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from pcaserve.models import fitting
from pcaserve.models.model_options import FitOptions
from pcaserve.plots.canvas import drawn
from pcaserve.plots.header_scale import scale_of
from pcaserve.plots.kinds import KINDS
from pcaserve.plots.subject import Subject
from pcaserve.plots.wording import legible, percent, told_apart
from pcaserve.tables.selecting import select_sample
from pcaserve.tables.table import Labels, Table
from tests.support.matrices import close, correlated

X = correlated(80, 6)
Z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
SHARES = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1] / 6


def figure_of(kind, values=X, names=None, labels=None, view=None, **options):
    table, label = Table(values, names), None
    if labels is not None:
        label = values.shape[1]
        table = Table(np.c_[values, np.full(len(values), np.nan)], labels={label: Labels(labels)})
    options = FitOptions(**options)
    rows = select_sample(table, options)
    return KINDS[kind].figure(Subject(fitting.fit_rows(rows, options), rows, label, **view or {}))


def marks(panel, kind):
    return [mark for mark in panel.marks if mark.kind == kind]


def dots(figure):
    return [np.c_[mark.x, mark.y] for mark in marks(figure.panels[0], "dots")]


def tips(panel):
    """In the order of the columns x0, x1, …"""
    (arrows,) = marks(panel, "arrows")
    return np.c_[arrows.x, arrows.y][np.argsort(arrows.texts)]


def approximation(z, components):
    u, s, vt = np.linalg.svd(z, full_matrices=False)
    return (u * s)[:, components] @ vt[components]


def test_the_scree_plot_has_the_shares_and_their_total():
    bars, line = figure_of("scree").panels[0].marks
    close(bars.y, SHARES)
    close(line.y, SHARES.cumsum())


def test_dropped_shares_that_are_unknown_are_one_bar(monkeypatch):
    monkeypatch.setattr(Subject, "dropped_shares", np.zeros(0))
    (panel,) = figure_of("scree", n_components=2).panels
    close(panel.marks[0].y, [*SHARES[:2], SHARES[2:].sum()])
    assert panel.x.ticks[-1][1].startswith("Rest")


@pytest.mark.parametrize("options", [{}, {"whiten": True}, {"unit_length": True}])
def test_the_biplots_points_times_its_arrows_give_the_data(options):
    figure = figure_of("biplot", view={"x": 3, "y": 1}, **options)
    (panel,), (points,) = figure.panels, dots(figure)
    place, loading = panel.opposite.ticks[-1]
    close(points @ (tips(panel) * float(loading) / place).T, approximation(Z, [0, 2]))
    close(points.std(axis=0, ddof=1), [1, 1])
    with drawn(figure) as sheet:
        across, up = np.diff(sheet.axes[0].transData.transform([(0, 0), (1, 1)]), axis=0)[0]
    assert across == pytest.approx(up)


@pytest.mark.parametrize("scaling", ["standard", "none"])
def test_the_circle_shows_correlations_with_the_scores(scaling):
    (scores,) = dots(figure_of("scores", scaling=scaling))
    (panel,) = figure_of("circle", scaling=scaling).panels
    close(tips(panel), np.corrcoef(X.T, scores.T)[:6, 6:])


def test_each_bar_of_the_loadings_is_beside_its_name():
    (scores,) = dots(figure_of("scores"))
    panels = figure_of("loadings").panels
    order = [int(name[1:]) for _, name in panels[0].y.ticks]
    close([panel.marks[0].x for panel in panels], np.corrcoef(X.T, scores.T)[6:, order])


def test_axes_name_the_component_and_its_share():
    (panel,) = figure_of("scores", view={"x": 2}).panels
    assert panel.x.title == f"PC2 ({SHARES[1]:.1%})"
    assert panel.y.title == f"PC1 ({SHARES[0]:.1%})"


def test_rare_labels_are_pooled_and_no_row_is_lost():
    labels = ["_common"] * 40 + [f"rare{at}" for at in range(39)] + [None]
    figure = figure_of("scores", labels=labels)
    names = [key.text for key in figure.legend.keys]
    assert (names[0], names[-1]) == ("_common", "(other or none)")
    assert [len(group) for group in dots(figure)] == [40, *[1] * 9, 31]


def test_a_label_that_is_a_quantity_gets_a_scale():
    figure = figure_of("scores", labels=[None, *range(79)])
    assert figure.scale.range == (0, 78)
    assert sum(map(len, dots(figure))) == 80


def test_a_long_control_chart_keeps_its_one_spike():
    values = correlated(50_001, 4)
    values[31_337, 2] += 300
    for panel in figure_of("control", values, n_components=2, alpha=0.01).panels:
        (series, limit), (alarms,) = marks(panel, "line"), marks(panel, "dots")
        assert len(series.x) < 2000
        assert series.x[series.y.argmax()] == 31_337
        assert alarms.y.min() > limit.y[0]


def test_rounding_is_not_charted_as_spe():
    assert [panel.y.title for panel in figure_of("control").panels] == ["T²"]


def test_the_reconstructions_are_the_best_of_their_ranks():
    data, first, third = figure_of("reconstruction", view={"ranks": [3, 1]}).panels
    close(data.marks[0].cells, Z)
    close(first.marks[0].cells, approximation(Z, [0]))
    close(third.marks[0].cells, approximation(Z, [0, 1, 2]))
    assert f"{(approximation(Z, [0]) ** 2).sum() / (Z**2).sum():.1%}" in first.title
    close(figure_of("reconstruction", scaling="none").panels[-1].marks[0].cells, X)


@pytest.mark.parametrize("kind", ["circle", "biplot"])
@pytest.mark.parametrize(("count", "noise"), [(1000, 1), (12, 0.2), (15, 1)])
def test_each_name_is_clearly_its_own_arrows(kind, count, noise):
    random = np.random.default_rng(0)
    values = random.normal(size=(60, 1)) + noise * random.normal(size=(60, count))
    figure = figure_of(
        kind, values, [f"sensor_reading_{at}" for at in range(count)], n_components=2
    )
    names = marks(figure.panels[0], "name")
    with drawn(figure) as sheet:
        FigureCanvasAgg(sheet).draw()
        (axes,) = sheet.axes
        boxes = [Text.get_window_extent(text) for text in axes.texts]
        spots = axes.transData.transform([(name.x, name.y) for name in names])
    assert len(boxes) == min(count, 15)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    for at, box in enumerate(boxes):
        distances = np.hypot(*(spots - spots.clip(box.min, box.max)).T)
        assert names[at].has_leader or distances.argmin() == at


def test_short_forms_do_not_mislead():
    assert [*map(percent, [0, 1e-5, 0.99999, 1])] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
    assert legible("temperature_of_reactor_01", 11) == "tempe…or_01"


def test_names_keep_every_place_where_they_differ():
    names = [f"{'a' * 30}{first}{'b' * 30}{second}{'c' * 30}" for first in "XY" for second in "12"]
    short = told_apart(names)
    assert [("X" in text, "1" in text) for text in short] == [
        (True, True), (True, False), (False, True), (False, False),
    ]  # fmt: skip
    assert max(map(len, short)) <= 26
    assert len(set(told_apart(["a\x00", "a\x01", "a\x00"]))) == 2


@pytest.mark.parametrize(
    ("names", "places"),
    [
        ("900 902 904 906", [900, 902, 904, 906]),
        ("4000,5 3000 2000 -1", [4000.5, 3000, 2000, -1]),
        ("X900 X902 X904 X906", [900, 902, 904, 906]),
        ("R_3M R_6M R_1Y R_10Y", [0.25, 0.5, 1, 10]),
        ("Q1 Q2 Q3 Q4", None),
        ("x1 x2 x5 x9", None),
        ("0 1 2 3", None),
        ("100m 400m 110m 1500m", None),
        ("1 2 3 total", None),
    ],
)
def test_which_headers_are_a_scale(names, places):
    scale = scale_of(names.split())
    assert (scale and scale.places.tolist()) == places
