import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcaserve.errors import PcaserveError
from pcaserve.tables import json as reader
from pcaserve.tables import json_dense
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from tests.tables import samples

needs_simdjson = pytest.mark.skipif(not json_dense.AVAILABLE, reason="simdjson is absent")


def outcome(body, *, dense, slice_bytes=json_dense.SLICE_BYTES):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_dense, "AVAILABLE", dense)
        patch.setattr(json_dense, "SLICE_BYTES", slice_bytes)
        try:
            table = reader.read(body, ReadOptions(), Limits())
        except PcaserveError:  # of several faults, slices may come to another one first
            return "refused"
    cells = (table.values + 0.0).astype(str).tolist()
    return cells, table.names, table.index, table.options, sorted(table.labels)


@needs_simdjson
@pytest.mark.parametrize(
    "body",
    [
        b"[[1,2],[3,4.5]]",
        b'{"ddof": 0,\r\n "data" : [\n [1, 2],\n [3, null]\n ],\n "columns": ["a]", "[b"]}',
        b"[1, 2e3, -3]",
    ],
)
def test_plain_matrices_never_reach_the_general_reader(monkeypatch, body):
    wanted = outcome(body, dense=False)
    monkeypatch.delattr(reader, "_read_any")
    assert outcome(body, dense=True) == outcome(body, dense=True, slice_bytes=1) == wanted


PIECES = [
    "[",
    "]",
    ",",
    " ",
    "1",
    "-",
    "e",
    "2.5",
    "null",
    "true",
    '"x"',
    "{",
    "}",
    "[3]",
    "[]",
    ":",
]
PIECES += ['"data":', "1e999", "NaN", "18446744073709551617", json_dense.GAP.decode()]
DOCUMENTS = ["[[1,2],[3,null],[5,6]]", '{"data":[[1,2],[3,4]],"index":[7,8]}', "[1,2,3]"]
DOCUMENTS += ['[{"a":1,"b":"},"},{"a":2,"b":"x"},{"a":3,"c":4}]']
DOCUMENTS += ['{"data":[[1,"],"],[2,"x"],[3,"y"]],"columns":["a","b"]}']


@needs_simdjson
@pytest.mark.parametrize("document", DOCUMENTS)
@pytest.mark.parametrize("slice_bytes", [1, 1000])
def test_the_quick_path_accepts_only_what_the_general_one_does(document, slice_bytes):
    random = np.random.default_rng(0)
    for _ in range(2500):
        text = document
        for _ in range(random.integers(1, 4)):
            at = random.integers(len(text) + 1)
            text = text[:at] + random.choice([*PIECES, ""]) + text[at + random.integers(3) :]
        body = text.encode()
        wanted = outcome(body, dense=False)
        assert outcome(body, dense=True, slice_bytes=slice_bytes) == wanted, text


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_arrive_exactly(cells):
    table = reader.read(json.dumps([cells, cells]).encode(), ReadOptions(), Limits())
    assert table.values.tolist() == [cells, cells]


def test_records_in_any_key_order_and_with_absent_keys():
    cells, names, *_ = outcome(b'[{"a":1,"b":2},{"b":4,"a":3},{"c":5}]', dense=False)
    assert names == ["a", "b", "c"]
    assert cells == [["1.0", "2.0", "nan"], ["3.0", "4.0", "nan"], ["nan", "nan", "5.0"]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(encoding):
    assert outcome("[[1,2]]".encode(encoding), dense=json_dense.AVAILABLE)[0] == [["1.0", "2.0"]]


@needs_simdjson
def test_the_whole_table_is_announced_after_one_slice():
    announced = []

    class Watched(Limits):
        def check(self, rows, columns, what="table"):
            announced.append(rows)
            super().check(rows, columns, what)

    body = b"[" + b"[1,2]," * 300_000 + b"[1,1]]"
    samples.read(body, Watched())
    assert announced[1] == max(announced) >= 300_001
    assert "300,001 × 2" in samples.refusal(body, Limits(1 << 20)).detail
