import numpy as np
import pytest
from sklearn.decomposition import PCA

from pcaserve.engine import pca, rotation
from pcaserve.engine.sample import Sample
from tests.support.matrices import close, with_spectrum

RULES = ["kaiser", "broken_stick", "parallel", "mle"]


def count(values, rule, **options):
    return pca.fit(Sample(values), pca.PcaOptions(select=rule, **options)).n_components


def three_factors(rows, columns, seed=0, noise=0.5):
    random = np.random.default_rng(seed)
    signal = random.standard_normal((rows, 3))[:, np.arange(columns) % 3]
    return signal + noise * random.standard_normal((rows, columns))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("unit", [1, 1e-10, 1e120])
def test_each_rule_finds_clear_factors_in_any_unit(rule, unit):
    assert count(three_factors(500, 15) * unit, rule, scaling="none") == 3


@pytest.mark.parametrize("rule", ["broken_stick", "parallel", "mle"])
def test_on_wide_data(rule):
    assert count(three_factors(40, 300), rule) == 3


@pytest.mark.parametrize("rule", RULES)
def test_equal_eigenvalues_give_one_component(rule):
    assert count(np.vstack([np.eye(3), -np.eye(3)]), rule) == 1


def test_kaiser_and_broken_stick_at_their_thresholds():
    # Four pieces of a stick are expected to be 52.1%, 27.1%, 14.6% and 6.3% long.
    values = with_spectrum(20, 4, np.sqrt([0.53, 0.26, 0.15, 0.06]))
    assert [count(values, rule, scaling="none") for rule in RULES[:2]] == [2, 1]


def test_parallel_analysis_is_not_fooled_by_noise_as_kaiser_is():
    noise = np.random.default_rng(0).standard_normal((100, 30))
    assert count(noise, "parallel") == 1
    assert count(noise, "kaiser") > 10


@pytest.mark.parametrize("seed", range(12))
def test_mle_agrees_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    values = random.standard_normal((60, 10)) * random.uniform(1, 3, 10)
    oracle = PCA("mle", svd_solver="full").fit(values)
    assert count(values, "mle", scaling="none") == oracle.n_components_


def test_varimax_leaves_a_symmetric_worst_case():
    rotated = rotation.varimax(np.array([[1.0, 1, 1, 1], [1, 1, -1, -1]]))
    close(np.sort(np.abs(rotated), axis=0), [[0] * 4, [2**0.5] * 4])


@pytest.mark.parametrize("kept", [1, 3, 8])
def test_varimax_is_a_rotation_to_a_stationary_point(kept):
    loadings = pca.fit(Sample(three_factors(200, 12)), pca.PcaOptions(n_components=kept)).loadings
    rotated = rotation.varimax(loadings)
    close(rotated.T @ rotated, loadings.T @ loadings)
    unit = rotated / np.linalg.norm(rotated, axis=0)
    gradient = unit @ (unit**3 - unit * (unit**2).mean(axis=1, keepdims=True)).T
    np.testing.assert_allclose(gradient, gradient.T, atol=1e-9)
