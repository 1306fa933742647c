import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import KNNImputer

from pcaserve.engine import pca
from pcaserve.engine.expectation import expected as expected_values
from pcaserve.engine.impute import ImputeOptions, impute
from pcaserve.engine.sample import Sample
from tests.support.matrices import close, correlated

NAN = np.nan


def filled(values, **options):
    return impute(Sample(np.array(values, float)), ImputeOptions(**options))


def masked(values, share, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, NAN, values)


@pytest.mark.parametrize(("shape", "share"), [((30, 4), 0.3), ((1500, 12), 0.1), ((12, 300), 0.4)])
def test_knn_agrees_with_scikit_learn(shape, share):
    values = masked(correlated(*shape), share)
    close(filled(values, scaling="none"), KNNImputer(n_neighbors=10).fit_transform(values))


def test_knn_scales_by_the_observed_cells():
    values = masked(correlated(80, 5), 0.2)
    std = np.nanstd(values, axis=0, ddof=1)
    close(filled(values, neighbors=3), KNNImputer(n_neighbors=3).fit_transform(values / std) * std)


def test_knn_agrees_with_bioconductor(public_data, expected):
    values = np.genfromtxt(public_data / "tables/kamyr.csv", delimiter=",")
    found = filled(values, donors="row", scaling="none")[np.isnan(values)]
    np.testing.assert_allclose(found, expected["kamyr"]["filled"], rtol=1e-12)


@pytest.mark.parametrize("scaling", ["none", "standard"])
@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_knn_ignores_offsets_and_units(scaling, unit):
    values = (np.array([[0, 10], [5, 20], [9, 30], [8, NAN]]) + np.array([1.7e9, 0])) * unit
    assert filled(values, neighbors=1, scaling=scaling)[3, 1] == 30 * unit


def test_knn_tells_close_rows_apart_far_from_the_mean():
    values = [[-1e9, 0], [1e9, 10], [1e9 + 5, 20], [1e9 + 9, 30], [1e9 + 8, NAN]]
    assert filled(values, neighbors=1, scaling="none")[4, 1] == 30


@pytest.mark.parametrize(("donors", "wanted"), [("cell", 10), ("row", 60)])
def test_the_two_donor_rules(donors, wanted):
    values = [[0, 0, NAN], [0.1, 0, NAN], [1, 1, 10], [9, 9, 80], [8, 8, 90]]
    close(filled(values, neighbors=1, scaling="none", donors=donors)[:2, 2], [wanted, wanted])


def test_a_mostly_missing_row_gives_nothing_and_gets_means():
    values = [[1, 1, 1], [3, 3, 3], [NAN, 3, 3], [100, NAN, NAN]]
    close(filled(values, donors="row", neighbors=5)[2:], [[2, 3, 3], [100, 7 / 3, 7 / 3]])


@given(rows=st.integers(2, 200), neighbors=st.integers(1, 4), seed=st.integers(0, 999))
def test_knn_breaks_ties_toward_earlier_rows(rows, neighbors, seed):
    values = masked(np.random.default_rng(seed).integers(0, 3, (rows, 3)), 0.25, seed)
    values[0] = 1
    found = filled(values, scaling="none", neighbors=neighbors)
    for row, column in np.argwhere(np.isnan(values)):
        squares = np.ma.masked_invalid((values - values[row]) ** 2).mean(axis=1).filled(np.inf)
        order = np.argsort(squares, kind="stable")
        donors = order[np.isfinite(squares + values[:, column])[order]][:neighbors]
        wanted = np.nanmean(values[donors if len(donors) else slice(None), column])
        assert found[row, column] == pytest.approx(wanted)


@pytest.mark.parametrize("method", ["mean", "knn", "iterative"])
def test_other_cells_stay_and_a_constant_column_stays_constant(method):
    values = masked(np.c_[correlated(50, 4), np.full(50, 0.1)], 0.15)
    found = filled(values, method=method)
    assert (found == values)[~np.isnan(values)].all()
    assert (found[:, 4] == 0.1).all()


def test_iterative_recovers_low_rank_data():
    random = np.random.default_rng(0)
    truth = random.standard_normal((200, 2)) @ random.standard_normal((2, 12)) + 1e3
    close(filled(masked(truth, 0.1), method="iterative", n_components=2) - 1e3, truth - 1e3, 1e-4)


def test_iterative_does_not_overfit_noise():
    truth = np.random.default_rng(0).standard_normal((100, 8))
    values = masked(truth, 0.3)
    errors = [np.std(filled(values, method=method) - truth) for method in ("iterative", "mean")]
    assert errors[0] < 1.15 * errors[1]


@pytest.mark.parametrize("count", [1, 3, 6])
def test_a_gap_in_a_new_row_gets_its_conditional_mean(count):
    values = correlated(300, 6)
    model = pca.fit(Sample(values), pca.PcaOptions(n_components=count, scaling="none"))
    eigenvalues, vectors = np.linalg.eigh(np.cov(values.T))
    if count < 6:
        eigenvalues[: 6 - count] = eigenvalues[: 6 - count].mean()
    covariance, mean = vectors * eigenvalues @ vectors.T, values.mean(axis=0)
    rows = masked(values[:40], 0.4)
    rows[0] = NAN
    for row, found in zip(rows, expected_values(model, rows), strict=True):
        seen = ~np.isnan(row)
        shift = covariance[:, seen] @ np.linalg.solve(covariance[seen][:, seen], (row - mean)[seen])
        close(found, mean + shift)


def test_outliers_cost_a_mean_no_more_digits_than_they_must():
    values = np.r_[1e12, -1e12, np.full(5000, 0.1), np.nan][:, None]
    filled = impute(Sample(values), ImputeOptions(method="mean"))
    assert filled[-1, 0] == pytest.approx(500 / 5002, abs=1e-6)
