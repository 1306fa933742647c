import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from pcaserve.tables.formats import WRITABLE
from pcaserve.tables.table import Frame
from tests.tables.samples import numbers, read

every_writer = pytest.mark.parametrize("name", ["csv", "arrow", "parquet"])


def written(name, frame):
    return b"".join(WRITABLE[name].codec.write(frame))


@every_writer
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(1, 1), (40, 3), (3, 600)])
def test_numbers_come_back_exactly(name, dtype, shape):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, shape)).astype(dtype)
    names = [f"PC{at}" for at in range(shape[1])]
    table = read(written(name, Frame(np.asfortranarray(values), names, {})))
    assert table.names == names
    assert_array_equal(table.values.astype(dtype), values)
    assert name == "csv" or table.values.dtype == dtype


@every_writer
def test_labels_and_awkward_names_come_back(name):
    labels = {"index": [7, 8, 9], "=kind": ['a,"b"\nc', None, "@x"], "mixed": ["x", 1, "y"]}
    table = read(written(name, Frame(np.eye(3), ["400", "410", "-c"], labels)))
    assert table.names == [*labels, "400", "410", "-c"]
    assert_array_equal(numbers(table), np.eye(3))
    assert (table.cells(1), table.cells(2)) == (labels["=kind"], ["x", "1", "y"])
    assert not any(column.fault for column in table.labels.values())


@pytest.mark.parametrize("name", ["arrow", "parquet"])
@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 3]),
        pd.Index(["x", "y"], name="site"),
        pd.Index([0.5, 1.5], name="PC1"),
        pd.MultiIndex.from_arrays([["x", "y"], [1, 2]], names=["site", None]),
    ],
)
def test_an_index_comes_back_as_the_index(name, index):
    keys = {level or "index": level for level in index.names}
    levels = {key: index.get_level_values(at).tolist() for at, key in enumerate(keys)}
    body = written(name, Frame(np.eye(2), ["PC1", "PC2"], {"batch": [4, 5], **levels}, keys))

    if name == "arrow":
        frame = pa.ipc.open_stream(body).read_pandas()
    else:
        frame = pd.read_parquet(io.BytesIO(body))
    pd.testing.assert_index_equal(frame.index, index)
    assert list(frame) == ["batch", "PC1", "PC2"]

    table = read(body)
    assert table.is_indexed
    assert_array_equal(numbers(table), np.eye(2))
    reasons = [labels.reason for labels in table.labels.values()]
    assert reasons == ["text"] + ["row_names"] * index.nlevels


@every_writer
def test_a_long_reply_comes_in_small_chunks(name):
    values = np.random.default_rng(0).normal(size=(100_000, 4))
    chunks = list(WRITABLE[name].codec.write(Frame(values, list("abcd"), {})))
    assert max(map(len, chunks)) < 2 << 20
    assert_array_equal(read(b"".join(chunks)).values, values)


def test_formulas_stay_text_and_negative_numbers_stay_numbers():
    labels = {"+a": ["=1+1", "-2+3", "-2.5", -3, "x;=1"]}
    lines = written("csv", Frame(-np.ones((5, 1)), ["@b"], labels)).decode().splitlines()
    assert lines == ["'+a,'@b", "'=1+1,-1.0", "'-2+3,-1.0", "-2.5,-1.0", "-3,-1.0", '"x;=1",-1.0']
