"""Gross rows and method=robust, against planted outliers."""

import numpy as np
import pytest

import pcaserve
from tests.support.matrices import close

pytestmark = pytest.mark.filterwarnings("ignore::pcaserve.errors.PcaserveWarning")

K = 3
KINDS = ["cells", "rows", "far cluster", "near cluster", "along", "huge"]


def process(rows, columns, seed=0, tails=None):
    """Rows about three axes, the axes, and a direction away from them."""
    axes = np.linalg.qr(np.random.default_rng(9).normal(size=(columns, K + 1)))[0].T
    random = np.random.default_rng(seed)
    shape = (rows, columns)
    noise = random.normal(size=shape) if tails is None else random.standard_t(tails, shape)
    return random.normal(size=(rows, K)) * [8, 6, 4] @ axes[:K] + 0.5 * noise, axes[:K], axes[K]


def planted(kind, rows, columns, count):
    values, axes, away = process(rows, columns)
    random, bad = np.random.default_rng(1), values[:count]
    if kind == "cells":
        bad[np.arange(count), random.integers(columns, size=count)] += 100
    elif kind == "along":
        bad += 200 * axes[0]
    elif kind.endswith("cluster"):
        bad[:] = (100 if kind == "far cluster" else 20) * away + 0.01 * random.normal(
            size=bad.shape
        )
    else:
        sizes = 10.0 ** random.uniform(3, 30, (count, 1)) if kind == "huge" else 10
        bad[:] = random.normal(size=bad.shape) * sizes
    return values


@pytest.mark.parametrize("scaling", ["none", "standard"])
@pytest.mark.parametrize(("rows", "columns"), [(500, 20), (6000, 12), (100, 200)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_fifth_of_the_rows_may_be_anywhere(kind, rows, columns, scaling):
    count = rows // 5
    values = planted(kind, rows, columns, count)
    model = pcaserve.fit(values, method="robust", n_components=K, scaling=scaling)
    clean = pcaserve.fit(values[count:], n_components=K, scaling=scaling)
    assert np.linalg.svd(model.components @ clean.components.T)[1].min() > 0.98
    assert model.outlying_rows[:count].tolist() == list(range(count))
    assert len(model.outlying_rows) - count < 0.12 * rows
    assert len(model.scores) == rows


@pytest.mark.parametrize("count", [1, 25])
@pytest.mark.parametrize("kind", KINDS)
def test_gross_rows_leave_the_limits_as_they_were(api, kind, count):
    values = planted(kind, 500, 20, count)
    model = api.fit(values, n_components=K, alpha=0.01)
    assert model["outlying_rows"] == list(range(count))
    assert [each["code"] for each in model["warnings"]] == ["outlying_rows"]
    assert model["limits"] == api.fit(values[count:], n_components=K, alpha=0.01)["limits"]
    kept = api.fit(values.clip(-1e4, 1e4), n_components=K, alpha=0.01, outliers="keep")
    assert (kept["n_samples"], "outlying_rows" in kept) == (500, False)


@pytest.mark.parametrize(("rows", "columns"), [(30, 6), (500, 20), (50_000, 5), (60, 400)])
def test_clean_data_loses_no_row(rows, columns):
    for seed in range(5):
        values = process(rows, columns, seed)[0]
        assert pcaserve.fit(values, n_components=K, alpha=0.01).n_samples == rows


@pytest.mark.parametrize("tails", [None, 5, 3])
@pytest.mark.parametrize("method", ["pca", "robust"])
def test_false_alarms_stay_near_alpha(method, tails):
    values = process(25_000, 20, tails=tails)[0]
    found = pcaserve.fit(values[:5000], n_components=K, alpha=0.01, method=method).diagnose(
        values[5000:]
    )
    assert 0.005 < found["spe_alarm"].mean() < 0.018
    assert 0.005 < found["t2_alarm"].mean() < 0.015


def test_rows_count_as_posted_and_a_constant_sensor_may_slip(api):
    values = np.column_stack([process(200, 6)[0], np.full(200, 7.0)])
    values[3, 0], values[50, 6] = np.nan, 0
    model = api.fit(
        values,
        n_components=K,
        alpha=0.01,
        missing="drop",
        updatable=True,
        limit_method="theoretical",
    )
    assert (model["outlying_rows"], model["constant_features"]) == ([50], [6])
    assert api.apply(model, "update", values[100:])["constant_features"] == [6]


@pytest.mark.parametrize("rows", [100, 5000])
def test_without_alpha_a_row_that_makes_a_component_is_only_named(api, rows):
    values = process(rows, 6)[0]
    assert not api.fit(values, n_components=2, scaling="none")["warnings"]
    values[17] *= 1000
    model = api.fit(values, n_components=2, scaling="none", scores=False)
    assert model["n_samples"] == rows
    assert any(each["message"].startswith("Row 17 makes") for each in model["warnings"])


def test_a_stream_refuses_a_gross_cell_and_says_what_it_cannot_see(api):
    options = {"n_components": K, "alpha": 0.01, "limit_method": "theoretical", "stream": True}
    clean, dirty = process(500, 20)[0], planted("cells", 500, 20, 1)
    model = api.fit(clean, updatable=True, **options)
    assert [each["code"] for each in model["warnings"]] == ["rows_unscreened"]
    assert api.refused(f"/v1/models/{model['id']}/update", dirty)["code"] == "gross_rows"
    problem = api.refused("/v1/models", dirty, **options)
    assert not api.fit(dirty, **options, **problem["remedies"][0])["warnings"]


def test_robust_is_deterministic_and_finds_the_alcohol(api, public_data):
    body = (public_data / "analysis/octane.csv").read_bytes()
    first, second = (api.fit(body, method="robust", n_components=2, scaling="none") for _ in "12")
    close(first["components"], second["components"], 0)
    assert {24, 25, 35, 36, 37, 38} <= set(first["outlying_rows"])
    assert len(first["outlying_rows"]) <= 9
