import numpy as np
import pytest

from pcaserve.errors import PcaserveError
from pcaserve.tables import npy as reader
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from tests.support.api import npy
from tests.support.matrices import R


def read(body):
    return reader.read(body, ReadOptions(), Limits())


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", ">f4", "<f2", "<i8", "i1", np.longdouble])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_type_and_order(dtype, order):
    assert read(npy(R.astype(dtype, order=order))).values.tolist() == R.tolist()


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (npy(R)[:-1], "invalid_npy"),
        (npy(R) * 2, "invalid_npy"),
        (npy(R)[:20], "invalid_npy"),
        (npy(R > 0), "not_a_number"),
        (npy(R.astype(complex)), "not_a_number"),
        (npy(R.astype(object)), "not_a_number"),
        (npy(R[None]), "not_a_table"),
        (npy(R[:0]), "empty_table"),
        (reader.header(np.dtype(float), (10**9, 1000)), "too_many_cells"),
    ],
)
def test_refusals(body, code):
    with pytest.raises(PcaserveError) as caught:
        read(body)
    assert caught.value.code == code


@pytest.mark.filterwarnings("ignore")  # numpy's own, about odd headers
def test_a_damaged_header_is_a_clean_error_or_the_same_size():
    random = np.random.default_rng(0)
    for _ in range(2000):
        body = bytearray(npy(R))
        body[random.integers(6, 75)] = random.integers(256)
        try:
            table = read(bytes(body))
        except PcaserveError:
            continue
        assert table.values.size == R.size
