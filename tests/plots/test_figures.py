"""What is on the figures, checked against numpy."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from pcaserve.models import fitting
from pcaserve.models.model_options import FitOptions
from pcaserve.plots.canvas import drawn
from pcaserve.plots.kinds import KINDS
from pcaserve.plots.subject import Subject, legible, percent
from pcaserve.tables.selecting import select_sample
from pcaserve.tables.table import Labels, Table
from tests.support.matrices import close, correlated

X = correlated(80, 6)
Z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


def figure_of(kind, values=X, names=None, labels=None, view=None, **options):
    table, label = Table(values, names), None
    if labels is not None:
        label = values.shape[1]
        table = Table(np.c_[values, np.full(len(values), np.nan)], labels={label: Labels(labels)})
    options = FitOptions(**options)
    rows = select_sample(table, options)
    subject = Subject(fitting.fit_rows(rows, options), rows, label, **view or {})
    with drawn(KINDS[kind].draw, subject) as figure:
        FigureCanvasAgg(figure).draw()
    return figure


def dots(axes):
    return [line.get_xydata() for line in axes.lines if line.get_linestyle() == "None"]


def tips(axes):
    """In the order of the columns x0, x1, …"""
    (arrows,) = axes.collections
    return np.c_[arrows.U, arrows.V][np.argsort([text.get_text() for text in axes.texts])]


def approximation(z, components):
    u, s, vt = np.linalg.svd(z, full_matrices=False)
    return (u * s)[:, components] @ vt[components]


def test_the_scree_plot_has_the_shares_and_their_total():
    (axes,) = figure_of("scree").axes
    shares = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1] / 6
    close([bar.get_height() for bar in axes.patches], shares)
    close(axes.lines[0].get_ydata(), shares.cumsum())


@pytest.mark.parametrize("options", [{}, {"whiten": True}, {"unit_length": True}])
def test_the_biplots_points_times_its_arrows_give_the_data(options):
    (axes,) = figure_of("biplot", view={"x": 3, "y": 1}, **options).axes
    (points,), (top, right) = dots(axes), axes.child_axes
    stretch = axes.get_xlim()[1] / top.get_xlim()[1]
    close(points @ (tips(axes) / stretch).T, approximation(Z, [0, 2]))
    close(points.std(axis=0, ddof=1), [1, 1])
    close(right.get_ylim(), top.get_xlim())
    across, up = np.diff(axes.transData.transform([(0, 0), (1, 1)]), axis=0)[0]
    assert across == pytest.approx(up)


@pytest.mark.parametrize("scaling", ["standard", "none"])
def test_the_circle_shows_correlations_with_the_scores(scaling):
    (scores,) = dots(figure_of("scores", scaling=scaling).axes[0])
    (axes,) = figure_of("circle", scaling=scaling).axes
    close(tips(axes), np.corrcoef(X.T, scores.T)[:6, 6:])


def test_each_bar_of_the_loadings_is_beside_its_name():
    (scores,) = dots(figure_of("scores").axes[0])
    panels = figure_of("loadings").axes
    order = [int(name.get_text()[1:]) for name in panels[0].get_yticklabels()]
    widths = [[bar.get_width() for bar in axes.patches] for axes in panels]
    close(widths, np.corrcoef(X.T, scores.T)[6:, order])


def test_axes_name_the_component_and_its_share():
    shares = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1] / 6
    (axes,) = figure_of("scores", view={"x": 2}).axes
    assert axes.get_xlabel() == f"PC2 ({shares[1]:.1%})"
    assert axes.get_ylabel() == f"PC1 ({shares[0]:.1%})"


def test_rare_labels_are_pooled_and_no_row_is_lost():
    labels = ["_common"] * 40 + [f"rare{at}" for at in range(39)] + [None]
    figure = figure_of("scores", labels=labels)
    names = [text.get_text() for text in figure.legends[0].texts]
    assert (names[0], names[-1]) == ("_common", "(other or none)")
    assert [len(group) for group in dots(figure.axes[0])] == [40, *[1] * 9, 31]


def test_a_label_that_is_a_quantity_gets_a_scale():
    axes, scale = figure_of("scores", labels=[None, *range(79)]).axes
    assert scale.get_ylim() == (0, 78)
    assert sum(map(len, dots(axes))) == 80


def test_a_long_control_chart_keeps_its_one_spike():
    values = correlated(50_001, 4)
    values[31_337, 2] += 300
    for axes in figure_of("control", values, n_components=2, alpha=0.01).axes:
        series, alarms, limit = axes.lines
        assert len(series.get_xdata()) < 2000
        assert series.get_xdata()[series.get_ydata().argmax()] == 31_337
        assert alarms.get_ydata().min() > limit.get_ydata()[0]


def test_rounding_is_not_charted_as_spe():
    assert [axes.get_ylabel() for axes in figure_of("control").axes] == ["T²"]


def test_the_reconstructions_are_the_best_of_their_ranks():
    data, first, third, _ = figure_of("reconstruction", view={"ranks": [3, 1]}).axes
    close(data.images[0].get_array(), Z)
    close(first.images[0].get_array(), approximation(Z, [0]))
    close(third.images[0].get_array(), approximation(Z, [0, 1, 2]))
    assert third.images[0].get_clim() == data.images[0].get_clim()
    assert f"{(approximation(Z, [0]) ** 2).sum() / (Z**2).sum():.1%}" in first.get_title()
    close(figure_of("reconstruction", scaling="none").axes[-2].images[0].get_array(), X)


@pytest.mark.parametrize("kind", ["circle", "biplot"])
def test_names_stay_apart_among_a_thousand_columns(kind):
    names = [f"sensor_reading_{at}" for at in range(1000)]
    axes = figure_of(kind, correlated(60, 1000), names, n_components=2).axes[0]
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) == 15
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_short_forms_do_not_mislead():
    assert [*map(percent, [0, 1e-5, 0.99999, 1])] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
    assert legible("temperature_of_reactor_01", 11) == "tempe…or_01"
