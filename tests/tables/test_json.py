import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pcaserve.errors import PcaserveError, UnsupportedError
from pcaserve.tables import json as reader
from pcaserve.tables import json_cells, json_dense, json_slices, objects
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from tests.tables import samples
from tests.tables.samples import batches, numbers, read, refusal


def outcome(body, *, bulk, slice_bytes=None):
    with pytest.MonkeyPatch.context() as patch:
        if not bulk:
            patch.setattr(json_dense, "read_rows", lambda *_: None)
        patch.setattr(json_dense, "MIN_RECORD_BYTES", 0)
        if slice_bytes:
            patch.setattr(json_slices, "SLICE_BYTES", slice_bytes)
            patch.setattr(reader, "WHOLE_BYTES", slice_bytes)
        try:
            table = read(body) if b"}\n{" in body else reader.read(body, ReadOptions(), Limits())
        except PcaserveError:  # of several faults, slices may come to another one first
            return "refused"
    table.values[:, list(table.labels)] = np.nan
    cells = (table.values + 0.0).astype(str).tolist()
    lines = None if table.lines is None else table.lines.tolist()
    return cells, table.names, table.index, table.options, sorted(table.labels), lines


def mutations(text, pieces, count):
    random = np.random.default_rng(0)
    for _ in range(count):
        changed = text
        for _ in range(random.integers(1, 4)):
            at = random.integers(len(changed) + 1)
            piece = random.choice([*pieces, ""])
            changed = changed[:at] + piece + changed[at + random.integers(3) :]
        yield changed.encode()


@pytest.fixture
def taken(monkeypatch):
    """The tables that the bulk reader accepted."""
    tables, read_rows = [], json_dense.read_rows

    def watched(*arguments):
        if table := read_rows(*arguments):
            tables.append(table)
        return table

    monkeypatch.setattr(json_dense, "read_rows", watched)
    return tables


@pytest.fixture(params=["whole", "sliced"])
def either_size(request, monkeypatch):
    if request.param == "sliced":
        monkeypatch.setattr(json_slices, "SLICE_BYTES", 16)
        monkeypatch.setattr(reader, "WHOLE_BYTES", 16)
        monkeypatch.setattr(json_dense, "MIN_RECORD_BYTES", 0)


@pytest.mark.parametrize(
    "body",
    [
        b"[[1,2],[3,4.5]]",
        b'{"ddof": 0,\r\n "data" : [\n [1, 2],\n [3, null]\n ],\n "columns": ["a]", "[b"]}',
        b"[1, 2e3, -3]",
        b'{"data": [1, null, 3], "ddof": 0}',
    ],
)
def test_numbers_never_reach_the_explaining_reader(monkeypatch, body):
    wanted = outcome(body, bulk=False)
    monkeypatch.delattr(json_cells, "read")
    for slice_bytes in (None, *range(1, len(body))):
        assert outcome(body, bulk=True, slice_bytes=slice_bytes) == wanted


@pytest.mark.parametrize("data", ["[[1, 2]]", "[1,2]", "[[1,2],[null,4]]"])
@pytest.mark.parametrize("form", ["%s", '{"data":%s}', '{"data": %s}'])
def test_a_short_plain_body_is_not_even_sliced(monkeypatch, form, data):
    monkeypatch.delattr(reader, "Slices")
    assert read(form % data).values[0].tolist() == [1, 2]
    assert refusal(form % data, Limits(max_columns=1)).code == "too_many_columns"


PIECES = [*"[], 1-e{}:", "2.5", "null", "true", '"x"', "[3]", "[]", "],[", '"data":']
PIECES += ["1e999", "NaN", "18446744073709551617", json_dense.GAP.decode()]
DOCUMENTS = ["[[1,2],[3,null],[5,6]]", '{"data":[[1,2],[3,4]],"index":[7,8]}', "[1,2,3]"]
DOCUMENTS += ['[{"a":1,"b":"},"},{"a":2,"b":"x"},{"a":3,"c":4}]']
DOCUMENTS += ['{"data":[[1,"],"],[2,"x"],[3,"y"]],"columns":["a","b"]}']
DOCUMENTS += ['{"data":[[1,2]]}', '{"data":[1,2]}']


@pytest.mark.parametrize("document", DOCUMENTS)
@pytest.mark.parametrize("slice_bytes", [1, 9, None])
def test_bulk_and_slices_give_what_one_parse_does(taken, document, slice_bytes):
    for body in mutations(document, PIECES, 1500):
        wanted = outcome(body, bulk=False)
        assert outcome(body, bulk=True, slice_bytes=slice_bytes) == wanted, body
    assert len(taken) > 10 or '"x"' in document


RECORD = '{"a":1,"bn" : null, "[c":-2.5}'
RECORD_PIECES = [*'{}[],:"n1- \n', "null", "7e77", '"a":', ',"a":3', '"x"', "true", '},{"a":']


@pytest.mark.parametrize(
    "text", [f"[{', '.join([RECORD] * 9)}]", "\n".join([RECORD] * 5)], ids=["list", "lines"]
)
def test_records_in_bulk_give_what_objects_do(taken, text):
    for body in mutations(text, RECORD_PIECES, 1500):
        wanted = outcome(body, bulk=False, slice_bytes=80)
        assert outcome(body, bulk=True, slice_bytes=80) == wanted, body
    assert sum(bool(table.names) for table in taken) > 10


def test_long_runs_of_records_with_other_keys():
    runs = ['{"a":1,"b":2}', '{"b":4,"a":3}', '{"c":5,"a":6}']
    table = read(f"[{','.join(run for run in runs for _ in range(50_000))}]")
    assert table.names == ["a", "b", "c"]
    wanted = [[1, 2, np.nan], [3, 4, np.nan], [6, np.nan, 5]]
    assert_array_equal(table.values, np.repeat(wanted, 50_000, axis=0))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_arrive_exactly(cells):
    table = reader.read(json.dumps([cells, cells]).encode(), ReadOptions(), Limits())
    assert table.values.tolist() == [cells, cells]


def test_records_in_any_key_order_and_with_absent_keys():
    cells, names, *_ = outcome(b'[{"a":1,"b":2},{"b":4,"a":3},{"c":5}]', bulk=False)
    assert names == ["a", "b", "c"]
    assert cells == [["1.0", "2.0", "nan"], ["3.0", "4.0", "nan"], ["nan", "nan", "5.0"]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(encoding):
    assert outcome("[[1,2]]".encode(encoding), bulk=True)[0] == [["1.0", "2.0"]]


def test_the_whole_table_is_announced_after_one_slice():
    announced = []

    class Watched(Limits):
        def check(self, rows, columns, what="table"):
            announced.append(rows)
            super().check(rows, columns, what)

    body = b"[" + b"[1,2]," * 300_000 + b"[1,1]]"
    samples.read(body, Watched())
    assert announced[0] == max(announced) >= 300_001
    assert "300,001 × 2" in samples.refusal(body, Limits(1 << 20)).detail


FRAME = pd.DataFrame(
    {"a": [1.5, None, 3], "b": [4, 5, 6], "site": ["x", "y", "z"]}, index=[30, 10, 20]
)
NUMBERS = FRAME[["a", "b"]].to_numpy()


@pytest.mark.parametrize("form", ["%s", '{"data": %s, "skip_rows": 0}'])
@pytest.mark.parametrize(
    ("orient", "index"),
    [
        (None, ["30", "10", "20"]),
        ("split", [30, 10, 20]),
        ("records", None),
        ("values", None),
        ("table", None),
    ],
)
def test_what_pandas_writes(either_size, form, orient, index):
    table = read(form % FRAME.to_json(orient=orient))
    assert_array_equal(numbers(table), NUMBERS)
    assert table.index == index
    assert table.cells(table.values.shape[1] - 1) == ["x", "y", "z"]
    assert orient == "values" or table.names[-3:] == ["a", "b", "site"]
    assert table.options.keys() <= {"skip_rows"}


@pytest.mark.parametrize("keys", [["b"], ["b", "site"]])
def test_a_primary_key_is_no_feature(either_size, keys):
    body = FRAME.set_index(keys).to_json(orient="table").encode()
    for tables in ([read(body)], batches(body)):
        assert [cell for table in tables for cell in table.labels[0].cells] == [4, 5, 6]
        assert {table.labels[len(keys) - 1].reason for table in tables} == {"row_names"}
        assert all(np.isnan(table.values[:, 0]).all() for table in tables)


@pytest.mark.parametrize("orient", ["list", "dict", "split"])
def test_dicts_from_python(orient):
    table, _ = objects.read(FRAME.to_dict(orient), ReadOptions())
    assert_array_equal(numbers(table), NUMBERS)


@pytest.mark.parametrize(
    ("body", "names", "cells"),
    [
        ('{"a": [1, 2], "b": [3, 4]}', ["a", "b"], [[1, 3], [2, 4]]),
        ('{"data": {"a": [1, 2]}}', ["a"], [[1], [2]]),
        ('{"data": {"a": 1, "b": 2}}', ["a", "b"], [[1, 2]]),
        ('{"a": {"x": 1, "y": 2}, "b": {"y": 4, "z": 5}}', ["a", "b"], [[1, 0], [2, 4], [0, 5]]),
        ('{"0": {"0": 1, "1": 2}, "1": {"0": 3, "1": 4}}', ["0", "1"], [[1, 3], [2, 4]]),
        ('{"data": {"data": [1, 2], "index": [3, 4]}}', ["data", "index"], [[1, 3], [2, 4]]),
        ('{"index": [1], "columns": [2], "a": [3]}', ["index", "columns", "a"], [[1, 2, 3]]),
        ('{"data": {"a": [1], "b": [2]}, "columns": ["b", "c"]}', ["b", "c"], [[2, 0]]),
        ('{"data": {"a": [1, "?"]}, "na_values": ["?"]}', ["a"], [[1], [0]]),
    ],
)
def test_columns(either_size, body, names, cells):
    table = read(body)
    assert (table.names, table.labels) == (names, {})
    assert_array_equal(table.values, np.where(cells, cells, np.nan))  # 0 stands for a gap


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ('{"a": [1, 2], "b": [3]}', "ragged_row", "Column 'b' has 1 cells, but 'a' has 2"),
        ('{"a": [1, 2], "b": [3, [4]]}', "not_a_number", "Row 1, column 'b'"),
        ('{"a": [1, 2], "b": [3, true]}', "not_a_number", "Row 1, column 'b' is true"),
        ('{"a": [], "b": []}', "empty_table", "no cells"),
        ('{"a": {"0": 1, "0": 2}}', "duplicate_key", "'0' twice"),
        ('{"data": {"a": [1], "a": [2]}}', "duplicate_key", "'a' twice"),
        ('{"data": {"a": [1], "n_components": 1}}', "not_a_table", "options beside data"),
        ('{"data": [1, 2], "b": [3, 4]}', "unknown_option", "name of a column"),
        ('{"data": [1, 2], "index": [3, 4]}', "invalid_index", "name of a column"),
        (FRAME.rename(columns={"a": "data"}).to_json(), "unknown_option", "name of a column"),
        (FRAME.to_json(orient="index"), "not_a_table", 'orient="split"'),
        (pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_json(orient="index"), "not_a_table", "split"),
        ('{"n_components": 2}', "not_a_table", "has no data"),
        ('{"rows": [[1, 2]], "names": ["a"]}', "not_a_table", "has no data"),
        ('{"row": [1, 2]}', "not_a_table", "has no data"),
        ('{"columns": ["a", "b"], "values": [1, 2]}', "not_a_table", "has no data"),
        ('{"na_values": [1, 2], "index": [1, 2]}', "not_a_table", "has no data"),
        ('{"a": [1], "b": [2], "n_components": 1}', "not_a_table", "has no data"),
    ],
)
def test_objects_that_are_refused(either_size, body, code, words):
    error = refusal(body)
    assert error.code == code
    assert words in error.detail


@pytest.mark.parametrize(
    "body", [FRAME.to_json(), '{"a": [1], "b": [2]}', '{"data": {"a": [1]}}', '{"data": {"a": 1}}']
)
def test_columns_are_no_stream(body):
    with pytest.raises(UnsupportedError, match="records") as caught:
        batches(body.encode())
    assert caught.value.code == "not_streamable"


def test_a_column_of_booleans_is_ones_and_zeros(either_size):
    table = read('[{"a": true, "b": 1}, {"a": null, "b": 2}, {"a": false, "b": 3}]')
    assert_array_equal(table.values[:, 0], [1, np.nan, 0])
    assert (table.labels[0].reason, table.labels[0].fault) == ("boolean", None)


def test_a_boolean_that_is_alone_in_its_slice_is_still_among_numbers(monkeypatch):
    monkeypatch.setattr(json_slices, "SLICE_BYTES", 1)
    monkeypatch.setattr(reader, "WHOLE_BYTES", 1)
    assert refusal("[[1, 2], [3, 4], [5, true]]").row == 2


@pytest.mark.parametrize(
    "data",
    [
        "[[1, 2], [3, 4], [5, 6], [7, 8]]",
        '[[1, 2], [3, 4], [5], ["x", [8]]]',
        '[{"a": 1, "b": 2}, {"a": 3, "b": 4}, {"a": "x", "c": 6}, 7]',
        '{"a": [1, 3, "x"], "b": [2, 4, 6, 8]}',
        '{"a": {"p": 1, "q": 3, "r": "x"}, "b": {"p": 2, "q": 4}}',
    ],
)
@pytest.mark.parametrize(
    ("form", "options"),
    [
        ('{"data": %s, "index": [6, 7, 8, 9]}', {"max_rows": 2}),
        ('{"max_rows": 2, "data": %s, "index": [6, 7, 8, 9]}', {}),
        ('{"index": [6, 7, 8, 9], "data": %s, "max_rows": 2}', {}),
    ],
)
def test_rows_past_max_rows_do_not_count(either_size, data, form, options):
    table = read(form % data, **options)
    assert (table.values.tolist(), table.index, table.labels) == ([[1, 2], [3, 4]], [6, 7], {})


def test_max_rows_in_a_plain_body_and_in_a_stream(either_size):
    body = b"[[1, 2], [3, 4], [5, 6], [7, 8], [9, 0]]"
    assert len(read(body, max_rows=3).values) == 3
    assert sum(len(table.values) for table in batches(body, max_rows=3)) == 3
