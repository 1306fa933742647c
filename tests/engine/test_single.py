"""Products in float32: every kept eigenvalue within 1e-5, or else float64."""

import numpy as np
import pytest

from pcaserve.engine import pca, single
from pcaserve.engine.sample import Sample
from tests.support.matrices import R, close, correlated

ROWS = 120_000


def changed(change):
    values = correlated(ROWS, 30)
    change(values)
    return values


def twins():
    random = np.random.default_rng(0)
    return 0.7 * ((random.random((ROWS, 1)) < 0.3) ^ (random.random((ROWS, 30)) < 0.01))


TABLES = {
    "plain": lambda: correlated(ROWS, 30),
    "offset": lambda: correlated(ROWS, 30) + 1e5,
    "few values": twins,
    "one heavy row": lambda: changed(lambda values: values[77_777].__imul__(3000)),
    "stuck for a while": lambda: changed(
        lambda values: values[30_000:36_000].__setitem__(..., values[0] * 30)
    ),
    "constant column": lambda: changed(lambda values: values[:, 3].fill(0.3)),
    "tiny": lambda: correlated(ROWS, 30) * 1e-25,
    "huge": lambda: correlated(ROWS, 30) * 1e25,
    "square": lambda: correlated(2000, 1500),
}


@pytest.mark.parametrize("scaling", ["none", "standard"])
@pytest.mark.parametrize("count", [5, 25])
@pytest.mark.parametrize("name", TABLES)
def test_eigenvalues_keep_their_bound(name, count, scaling):
    values = TABLES[name]().astype(np.float32)
    options = pca.PcaOptions(n_components=count, scaling=scaling)
    model, exact = (pca.fit(Sample(each), options) for each in (values, values.astype(float)))
    np.testing.assert_allclose(model.explained_variance, exact.explained_variance, rtol=1e-5)
    assert model.scaler.constant.tolist() == exact.scaler.constant.tolist()
    close(model.components @ model.components.T, np.eye(count))


@pytest.mark.parametrize("name", ["plain", "square"])
def test_an_ordinary_table_takes_the_quick_way(name, monkeypatch):
    verdicts, judge = [], single.is_accurate
    monkeypatch.setattr(
        single, "is_accurate", lambda *found: verdicts.append(judge(*found)) or verdicts[-1]
    )
    pca.fit(Sample(TABLES[name]().astype(np.float32)), pca.PcaOptions(n_components=5))
    assert verdicts == [True]


def test_the_worked_example_with_an_offset():
    values = (np.tile(R, (300_000, 1)) + 1e5).astype(np.float32)
    model = pca.fit(Sample(values), pca.PcaOptions(n_components=2, scaling="none", ddof=0))
    np.testing.assert_allclose(model.explained_variance, [50, 12.5], rtol=1e-5)


def test_small_eigenvalues_beside_one_strong_factor_keep_the_bound():
    """All columns move together, so their products err together and don't cancel."""
    random, options = np.random.default_rng(0), pca.PcaOptions(n_components=128, scaling="none")
    for strength in range(8, 14):
        values = strength * random.standard_normal((17_000, 1), np.float32)
        values = values + random.standard_normal((17_000, 128), np.float32)
        model, exact = (pca.fit(Sample(each), options) for each in (values, values.astype(float)))
        np.testing.assert_allclose(model.explained_variance, exact.explained_variance, rtol=1e-5)


@pytest.mark.parametrize("center", [True, False])
def test_a_doubtful_eigenvalue_is_measured_and_stands_if_it_is_right(center):
    random = np.random.default_rng(0)
    values = 7 * random.standard_normal((17_000, 1)) + random.standard_normal((17_000, 128)) + 1
    options = pca.PcaOptions(n_components=100, scaling="none", center=center)
    z, _, spectrum, _ = pca._decompose(Sample(values.astype(np.float32)), options, is_single=True)
    assert (single._estimated_errors(z, spectrum.vectors) > single.BOUND * spectrum.squares).any()
    assert single.is_accurate(z, spectrum, 100)
    spectrum.squares[-1] *= 1 - 2 * single.BOUND
    assert not single.is_accurate(z, spectrum, 100)


def test_a_wide_table_knows_how_far_its_rows_reach():
    values = correlated(40, 600)
    model = pca.fit(Sample(values), pca.PcaOptions(n_components=3))
    close(model.reach, np.square(model.scaler.apply(values)).sum(axis=1).max())
