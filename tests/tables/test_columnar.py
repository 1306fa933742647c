import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

from pcaserve.errors import UnreadableError
from pcaserve.tables.limits import Limits
from tests.tables.samples import arrow, batches, numbers, parquet, read, refusal

both = pytest.mark.parametrize("write", [arrow, parquet])


@both
def test_a_pandas_index_names_the_rows(write):
    table = read(write(pa.table(pd.DataFrame({"a": [1.5, 2, 3]}, index=[7, 3, 9]))))
    assert table.names == ["a", ""]
    assert (table.labels[1].cells, table.labels[1].reason) == ([7, 3, 9], "row_names")
    assert table.is_indexed


@both
@pytest.mark.parametrize("max_rows", [None, 2])
def test_a_range_index_is_kept_unless_it_only_counts_the_rows(write, max_rows):
    frame = pd.DataFrame({"a": [1.5, 2, 3]})
    plain = read(write(pa.table(frame)), max_rows=max_rows)
    assert (plain.is_indexed, plain.index) == (False, None)
    table = read(write(pa.table(frame.set_axis(range(10, 4, -2)))), max_rows=max_rows)
    assert (table.is_indexed, table.index) == (True, [10, 8, 6][:max_rows])


@both
def test_an_index_that_no_longer_fits_is_ignored(write):
    numbered = pa.table(pd.DataFrame({"a": [1.5, 2, 3]}, index=range(5, 8)))
    named = pa.table(pd.DataFrame({"a": [1.5, 2, 3]}, index=list("xyz")))
    endless = numbered.schema.metadata[b"pandas"].replace(b'"stop": 8', b'"stop": 1' + b"0" * 19)
    hinted = numbered.replace_schema_metadata({"pandas": endless})
    for table in (numbered[1:], named.select(["a"]), hinted):
        assert not read(write(table)).is_indexed


@both
def test_booleans_are_0_and_1(write):
    table = read(write(pa.table({"b": [True, None, False], "gaps": pa.nulls(3, pa.bool_())})))
    assert_array_equal(table.values.T, [[1, np.nan, 0], [np.nan] * 3])
    assert [labels.reason for labels in table.labels.values()] == ["boolean", "boolean"]


@both
@pytest.mark.parametrize("encode", [pa.array, pc.dictionary_encode])
def test_numbers_and_one_word_are_meant_as_numbers(write, encode):
    error = refusal(write(pa.table({"a": encode(["1", "2", "ND", "ND", "ND"])})))
    assert (error.code, error.row) == ("not_a_number", 2)


@pytest.mark.parametrize("reader", [lambda *given, **options: [read(*given, **options)], batches])
@pytest.mark.parametrize("rows", [2, 3, 100])
def test_rows_past_max_rows_have_no_faults(reader, rows):
    table = pa.table({"e": [[1], [2], [3], [4, 4], [5]]})
    for body in (arrow(table, rows=rows), parquet(table, row_group_size=rows)):
        parts = reader(body, max_rows=3)
        assert np.concatenate([part.values for part in parts]).tolist() == [[1], [2], [3]]


def test_the_limits_hold_only_for_the_batches_that_max_rows_reaches():
    table = pa.table({"a": np.arange(10_000.0)})
    for body in (arrow(table, rows=100), parquet(table, row_group_size=100)):
        assert len(read(body, Limits(max_bytes=5000), max_rows=150).values) == 150


@both
@pytest.mark.parametrize("size", [2, -1])
def test_vectors_become_columns(write, size):
    vectors = pa.array([[1, 2], [3, None], [5, 6]], pa.list_(pa.float32(), size))
    table = read(write(pa.table({"doc": list("xyz"), "e": vectors})))
    assert (table.names, table.values.dtype) == (["doc", "e_0", "e_1"], np.float32)
    assert_array_equal(numbers(table), [[1, 2], [3, np.nan], [5, 6]])
    assert read(write(pa.table({"e": vectors}))).names is None


@both
def test_vectors_may_be_absent_but_not_ragged(write):
    table = read(write(pa.table({"e": [None, [1.0, 2.0]]})))
    assert_array_equal(table.values, [[np.nan, np.nan], [1, 2]])
    error = refusal(write(pa.table({"e": [[1, 2], [3]]})))
    assert (error.code, error.row) == ("ragged_row", 1)


@both
def test_each_number_type_keeps_its_precision(write):
    columns = {kind: np.array([1, 2], kind) for kind in ("f2", "f4", "f8", "i1", "u8")}
    table = read(write(pa.table(columns | {"d": [Decimal("0.3"), None]})))
    assert_array_equal(table.values, [[1] * 5 + [0.3], [2] * 5 + [np.nan]])
    assert table.epsilon.tolist() == [2.0**-10, 2.0**-23] + [2.0**-52] * 4


@both
@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (pa.array(["x", None, "x"]).dictionary_encode(), ["x", None, "x"]),
        (pa.array(["x", "?"], pa.string_view()), ["x", None]),
        ([True, None], [True, None]),
        ([2**60 + 1], [2**60 + 1]),
        ([datetime.date(2024, 1, 31)], ["2024-01-31"]),
        ([datetime.datetime(2024, 1, 31, 8, 30)], ["2024-01-31T08:30:00"]),
    ],
)
def test_labels(write, column, cells):
    labels = read(write(pa.table({"id": column})), na_values=["?"]).labels[0]
    assert (labels.cells, labels.fault) == (cells, None)


def test_encoded_numbers_are_numbers():
    plain = pa.array([1.5, 1.5, None, 2])
    columns = {"runs": pc.run_end_encode(plain), "codes": plain.dictionary_encode()}
    table = read(arrow(pa.table(columns), rows=3))
    assert_array_equal(table.values.T, [[1.5, 1.5, np.nan, 2]] * 2)


@both
@pytest.mark.parametrize(("column", "row"), [(["1", "2x", "3"], 1), ([{"x": 1}], None)])
def test_what_might_be_numbers_is_not_set_aside_silently(write, column, row):
    error = refusal(write(pa.table({"a": column})))
    assert (error.code, error.row, error.column_name) == ("not_a_number", row, "a")


@both
def test_no_rows(write):
    assert refusal(write(pa.table({"a": pa.array([], pa.float64())}))).code == "empty_table"


def test_damaged_parquet_statistics_do_not_end_the_process():
    body = parquet(pa.table({"a": [1.0, None]}))
    start = len(body) - 8 - int.from_bytes(body[-8:-4], "little")
    # Making the column required leaves its histogram of gaps with an entry too many.
    optional, required = b"\x25\x02\x18\x01a", b"\x25\x00\x18\x01a"
    assert optional in body[start:]
    damaged = body[:start] + body[start:].replace(optional, required)
    assert refusal(damaged).code == "invalid_parquet"


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_text_in_any_encoding(encoding):
    body = parquet(pa.table({"s": ["x", "y"]}), use_dictionary=False, column_encoding=encoding)
    assert read(body).labels[0].cells == ["x", "y"]


def test_an_arrow_file_with_an_unframed_schema():
    body = arrow(pa.table({"a": [1.5, 2]}), pa.ipc.new_file)
    assert read(body[:8] + b"\4" + bytes(7) + body[16:]).values.tolist() == [[1.5], [2]]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_parquet_page_header_may_quote_long_cells(version):
    cells = ["x" * 3000, "y"]
    body = parquet(pa.table({"s": cells}), data_page_version=version)
    assert read(body).labels[0].cells == cells


def test_a_parquet_page_s_checksum_is_used():
    body = parquet(pa.table({"a": [1.5, 2.5]}), compression=None, write_page_checksum=True)
    damaged = body.replace(np.float64(1.5).tobytes(), np.float64(9.5).tobytes(), 1)
    assert refusal(damaged).code == "invalid_parquet"


@pytest.mark.parametrize("reader", [read, batches])
def test_an_arrow_stream_ends_with_the_body(reader):
    with pytest.raises(UnreadableError, match="More follows"):
        reader(arrow(pa.table({"a": [1.0, 2]})) * 2)


def test_an_arrow_file_can_be_streamed_if_whole():
    body = arrow(pa.table({"a": [1.0, 2]}), pa.ipc.new_file)
    assert [table.values.tolist() for table in batches(body)] == [[[1], [2]]]
    with pytest.raises(UnreadableError):
        batches(body[:-20])
