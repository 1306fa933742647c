import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from pcaserve.engine import pca
from pcaserve.engine.sample import Sample
from pcaserve.errors import InvalidError
from tests.support.matrices import R_SCORES, R, close, correlated, like, with_spectrum

SOLVERS = ["auto", "eigh", "svd", "truncated"]
DEPENDENT = np.array([[1.0, 2, 3], [2, 1, 3], [4, 4, 8], [0, 3, 3], [5, 1, 6]])


def fit_with(values, **options):
    return pca.fit(Sample(np.asarray(values)), pca.PcaOptions(**options))


@pytest.fixture(params=SOLVERS)
def fit(request):
    return lambda values, **options: fit_with(values, solver=request.param, **options)


def test_worked_example(fit):
    model = fit(R, scaling="none")
    close(model.explained_variance, [200 / 3, 50 / 3])
    close(model.components, [[0.6, 0.8], [0.8, -0.6]])
    close(model.transform(R), R_SCORES)


@pytest.mark.parametrize("shape", [(60, 8), (8, 60), (30, 30), (40_000, 40), (40, 40_000)])
def test_agrees_with_scikit_learn(fit, shape):
    values = correlated(*shape)
    z = StandardScaler().fit_transform(values)
    oracle = PCA(5, svd_solver="full").fit(z)
    model = fit(values, n_components=5, ddof=0)
    close(model.singular_values, oracle.singular_values_)
    close(model.explained_variance_ratio, oracle.explained_variance_ratio_)
    close(model.components, oracle.components_, 1e-8)
    close(model.transform(values), oracle.transform(z), 1e-8)


def test_the_four_textbook_routes_agree(fit):
    values = correlated(100, 6)
    z = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
    model = fit(values)
    for matrix in (np.cov(z.T), np.corrcoef(values.T), np.corrcoef(z.T)):
        eigenvalues, vectors = np.linalg.eigh(matrix)
        close(model.explained_variance, eigenvalues[::-1])
        close(model.components, like(vectors.T[::-1], model.components))
    _, singular_values, vectors = np.linalg.svd(z, full_matrices=False)
    close(model.singular_values, singular_values)
    close(model.components, like(vectors, model.components))


def test_agrees_with_r(fit, public_data, expected):
    values = pd.read_csv(public_data / "tables/USArrests_R.csv", index_col=0).to_numpy(float)
    model, r = fit(values), expected["usarrests"]
    close(np.sqrt(model.explained_variance), r["sdev"], 1e-12)
    close(model.components, like(r["rotation_by_component"], model.components), 1e-12)
    close(np.abs(model.transform(values[:1])[0]), np.abs(r["first_row_scores"]), 1e-12)


@pytest.mark.parametrize(("offset", "dtype"), [(1.7e9, np.float64), (1e5, np.float32)])
def test_an_offset_costs_no_digits(fit, offset, dtype):
    values = (np.tile(R, (5, 1)) + offset).astype(dtype)
    model = fit(values, scaling="none")
    close(model.explained_variance, [1000 / 19, 250 / 19], 1e-13)
    close(model.transform(values[:4]), R_SCORES, 1e-13)


def test_a_mean_that_no_float_can_hold(fit):
    small = np.array([[0.0, 0], [0, 3], [4, 7]])
    close(fit(small + 1e15).transform(small + 1e15), fit(small).transform(small))


@pytest.mark.parametrize("factor", [1e160, 1e-170, 1e300, [1e200, 1e-200]])
def test_standardizing_removes_any_unit(fit, factor):
    model = fit(R * factor)
    close(model.explained_variance, fit(R).explained_variance)
    close(model.transform(R * factor), fit(R).transform(R))


@pytest.mark.parametrize("factor", [1e150, 1e-150])
def test_extreme_variances_that_fit_a_float(fit, factor):
    close(fit(R * factor, scaling="none").explained_variance / factor**2, [200 / 3, 50 / 3])


@pytest.mark.parametrize("factor", [1e160, 1e-170, 2e307])
@pytest.mark.parametrize("center", [True, False])
def test_variances_that_fit_no_float(fit, factor, center):
    with pytest.raises(InvalidError, match="floating-point"):
        fit(R * factor, scaling="none", center=center)


@pytest.mark.parametrize("ddof", [0, 1])
def test_one_divisor(fit, ddof):
    close(fit([[2.0, 2], [-2, -2], [1, -1], [-1, 1]], ddof=ddof).explained_variance, [1.6, 0.4])


def test_signs_ignore_row_order(fit):
    values, random = correlated(50, 2), np.random.default_rng(0)
    for _ in range(40):
        assert (fit(random.permutation(values)).components[:, 0] > 0).all()


@pytest.mark.parametrize(
    "values", [DEPENDENT, DEPENDENT * 0.1 + 1e6, (DEPENDENT * 0.1).astype(np.float32)]
)
def test_rounding_makes_no_component(fit, values):
    assert fit(values, whiten=True).n_components == 2
    with pytest.raises(InvalidError, match="has only 2"):
        fit(values, n_components=3)


def test_whitening_stays_modest_off_the_data_s_plane(fit):
    assert np.abs(fit(DEPENDENT, whiten=True).transform(np.array([[1, 1, 2.001]]))).max() < 3


def test_noise_in_large_columns_does_not_hide_a_small_real_one(fit):
    random = np.random.default_rng(0)
    large, small = random.normal(0, 100, 500), random.normal(0, 1e-6, 500)
    model = fit(np.c_[large + 1e13, large * 0.7 + 1e13, small], scaling="none", n_components=2)
    assert model.components[1, 2] > 0.99


def test_centring_costs_one_component(fit):
    close(fit(np.eye(4)[:3], scaling="none").explained_variance, [0.5, 0.5])
    assert fit(np.eye(4)[:3], center=False).n_components == 3


@pytest.mark.parametrize(("share", "count"), [(0.1, 1), (0.8, 1), (0.8001, 2), (1, 2)])
def test_variance(fit, share, count):
    model = fit(R, scaling="none", variance=share)
    close(model.explained_variance_ratio, [0.8, 0.2][:count])


def test_whitening_and_its_inverse(fit):
    model = fit(R, scaling="none", whiten=True)
    close(model.transform(R[:1]), [[1.5**0.5, 0]])
    close(model.inverse_transform(model.transform(R[:1])), R[:1])


def test_unit_length(fit):
    model = fit(R, center=False, unit_length=True)
    close(model.transform(np.array([[6e200, 8e200], [0, 0]])), [[1, 0], [0, 0]])
    with pytest.raises(InvalidError, match="unit length"):
        model.inverse_transform(R_SCORES)


@pytest.mark.parametrize("shape", [(40, 5), (5, 40)])
def test_a_constant_column_has_no_weight(fit, shape):
    values = correlated(*shape)
    padded = np.insert(values, 2, np.resize([0.3, 0.1 + 0.2], len(values)), axis=1)
    model = fit(padded)
    assert model.scaler.constant.tolist() == [2]
    assert not model.components[:, 2].any()
    close(np.delete(model.components, 2, axis=1), fit(values).components)


def test_uncentred_a_constant_column_is_data(fit):
    values = np.c_[R, np.full(4, 7.0)]
    model = fit(values, center=False, scaling="standard")
    assert model.scaler.scale[2] == 1
    close(model.singular_values, np.linalg.svd(values / model.scaler.scale, compute_uv=False))


@pytest.mark.parametrize("shape", [(3000, 30), (30, 3000), (60_000, 25)])
def test_small_singular_values_are_accurate(fit, shape):
    wanted = np.logspace(0, -6, 25)
    found = fit(with_spectrum(*shape, wanted), scaling="none").singular_values
    np.testing.assert_allclose(found, wanted, rtol=1e-8)


@pytest.mark.parametrize("shape", [(1500, 1000), (1000, 1500)])
@pytest.mark.parametrize(
    ("singular_values", "solver"),
    [
        (np.r_[[9.0] * 4, 0.7 ** np.arange(60)], "truncated"),
        (1 - np.linspace(0, 0.1, 900) ** 2, "eigh"),
        (0.03 ** np.arange(5), "svd"),
    ],
)
def test_auto_on_big_matrices(shape, singular_values, solver):
    model = fit_with(with_spectrum(*shape, singular_values), scaling="none", n_components=5)
    assert model.solver == solver
    np.testing.assert_allclose(model.singular_values, singular_values[:5], rtol=1e-8)
    close(model.components @ model.components.T, np.eye(5))


def test_restarts_keep_every_copy_of_a_repeated_eigenvalue():
    wanted = np.r_[[1.0] * 4, np.linspace(0.99, 0.5, 900)]
    model = fit_with(with_spectrum(1200, 1000, wanted), scaling="none", n_components=5)
    assert model.solver == "truncated"
    np.testing.assert_allclose(model.singular_values, wanted[:5], rtol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_tall_data_with_exact_dependencies_keeps_its_rank(seed):
    wanted = np.logspace(0, -8, 10)
    values = with_spectrum(4000, 12, wanted, seed)
    values = np.c_[values, values[:, 0], np.full(4000, 0.3), values[:, 1] - values[:, 2]]
    exact = np.linalg.svd(values - values.mean(axis=0), compute_uv=False)[:10]
    np.testing.assert_allclose(fit_with(values, scaling="none").singular_values, exact, 0, 1e-14)


def test_truncated_converges_on_a_flat_spectrum_and_repeats_itself():
    values = np.random.default_rng(0).standard_normal((300, 150))
    first, second = (fit_with(values, solver="truncated", n_components=3) for _ in range(2))
    assert first.solver == "truncated"
    assert first.components.tobytes() == second.components.tobytes()
    close(first.components, fit_with(values, solver="svd", n_components=3).components, 1e-7)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([[1.0, 2]], "too_few_rows"),
        ([[1.0, 2]] * 3, "no_variance"),
        ([[1.0, 2], [np.nan, 1], [2, 2]], "not_finite"),
        ([[1.0, 2], [-np.inf, 1], [2, 2]], "not_finite"),
    ],
)
def test_refusals(fit, values, code):
    with pytest.raises(InvalidError) as caught:
        fit(values)
    assert caught.value.code == code


@given(
    rows=st.integers(2, 40),
    columns=st.integers(1, 40),
    rank=st.integers(1, 40),
    seed=st.integers(0, 2**32),
    solver=st.sampled_from(SOLVERS),
    scaling=st.sampled_from(["standard", "none", "minmax", "pareto"]),
    center=st.booleans(),
    whiten=st.booleans(),
)
def test_algebra(rows, columns, rank, seed, **options):
    random = np.random.default_rng(seed)
    values = random.standard_normal((rows, rank)) @ random.standard_normal((rank, columns))
    model = fit_with(values, **options)
    count, scores = model.n_components, model.transform(values)
    assert count == min(rows - options["center"], columns, rank)
    close(model.components @ model.components.T, np.eye(count), 1e-8)
    variances = np.ones(count) if options["whiten"] else model.explained_variance
    close(scores.T @ scores / (rows - 1), np.diag(variances), 1e-8)
    close(model.explained_variance_ratio.sum(), 1)
    close(model.inverse_transform(scores), values, 1e-8)
    close(model.transform(values[-1:]), scores[-1:], 1e-8)
