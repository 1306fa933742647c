from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcaserve.engine.moments import Moments, summarize
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaling import Scaler, ScalingOptions, standardize
from tests.support.matrices import close, correlated


def column(values, **options):
    z, scaler = standardize(Sample(np.asarray(values)[:, None]), ScalingOptions(**options))
    return z[:, 0], scaler


@pytest.mark.parametrize("rows", [3, 7, 1000, 10**6, 3 * 10**6])
@pytest.mark.parametrize("unit", [1, 1e-300, 1e300])
def test_a_constant_column_is_exact(rows, unit):
    value = np.random.default_rng(rows).uniform(1, 100) * unit
    z, scaler = column(np.full(rows, value))
    assert not z.any()
    assert (scaler.mean[0], scaler.std[0], scaler.scale[0]) == (value, 0, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_means_four_units_in_the_last_place(dtype):
    base = dtype(0.3)
    assert not column(np.array([base, base + 4 * np.spacing(base)], dtype))[0].any()
    assert column(np.array([base, base + 5 * np.spacing(base)], dtype))[0].all()


@pytest.mark.parametrize("values", [[1e-20, 2e-20, 3e-20], [1e15, 1e15 + 1, 1e15 + 2]])
def test_small_differences_are_not_constant(values):
    close(column(values)[0], [-1, 0, 1])
    close(column(values, scaling="minmax")[0], [-0.5, 0, 0.5])


def test_pareto():
    close(column([0.0, 4, 8], scaling="pareto")[0], [-2, 0, 2])


def test_nist_certified_values(public_data):
    for name, _, mean, std in pd.read_csv(public_data / "nist/certified.csv").to_numpy():
        values = pd.read_csv(public_data / f"nist/{name}.csv")
        _, scaler = column(values.to_numpy(float)[:, 0])
        close(scaler.mean, [mean], 1e-14)
        # NumAcc3 and 4 lose digits when their decimals become floats.
        close(scaler.std, [std], {"NumAcc3": 1e-9, "NumAcc4": 1e-8}.get(name, 1e-12))


def test_a_misleading_first_guess_at_the_mean():
    values = np.random.default_rng(0).normal(size=64_000)
    values[::1000] += 1e8  # just the rows that the guess is made from
    close(column(values)[1].std, [np.std(values.astype(np.longdouble), ddof=1)], 1e-14)


@given(
    cuts=st.sets(st.integers(1, 29), max_size=6),
    unit=st.sampled_from([1, 1e-200, 1e200]),
    offset=st.sampled_from([0, 1e9]),
    order=st.randoms(use_true_random=False),
)
def test_parts_merge_into_the_whole(cuts, unit, offset, order):
    values = (correlated(30, 4) + offset) * unit
    parts = [summarize(Sample(part), cross=True) for part in np.split(values, sorted(cuts))]
    order.shuffle(parts)
    merged, whole = reduce(Moments.merge, parts), summarize(Sample(values), cross=True)
    first, second = Scaler.of(merged, ScalingOptions()), Scaler.of(whole, ScalingOptions())
    close(first.mean, second.mean, 1e-14)
    close(first.std, second.std, 1e-13)
    close(first.scatter(merged), second.scatter(whole), 1e-13)
