"""Small bodies that declare, or expand to, a huge table."""

import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pcaserve.errors import TooLargeError
from pcaserve.tables.limits import Limits
from pcaserve.tables.upload import unwrap
from tests.tables.samples import arrow, batches, parquet, read, refusal, workbook

SMALL = Limits(max_bytes=1 << 20)
MANY = 2_000_000
LONG = "x" * 30_000


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), [text])


def edited(part, old, new):
    result = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook([["a"], [1]], Other=[[2]]))) as source,
        zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            xml = source.read(name).decode()
            target.writestr(name, xml.replace(old, new) if part in name else xml)
    return result.getvalue()


def with_cells(xml):
    return edited("sheet1", "</sheetData>", xml + "</sheetData>")


def with_strings(attributes, uses):
    result = io.BytesIO(with_cells('<row><c t="s"><v>0</v></c></row>' * uses))
    with zipfile.ZipFile(result, "a") as archive:
        archive.writestr("xl/SharedStrings.xml", f"<sst {attributes}><si><t>{LONG}</t></si></sst>")
    return result.getvalue()


def understated(body):
    """A Parquet file whose footer says that its one column expands to nothing."""
    size = pq.read_metadata(io.BytesIO(body)).row_group(0).column(0).total_uncompressed_size
    varint = bytes((2 * size >> shift) & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21))
    lie = body.replace(varint, b"\x82\x80\x80\x00")
    assert pq.read_metadata(io.BytesIO(lie)).row_group(0).total_byte_size == 1
    return lie


def one(column):
    return pa.table({"a": column})


FAR_CELL = '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
BOMBS = {
    "arrow compressed": lambda: arrow(one(np.zeros(MANY)), compression="zstd"),
    "arrow long cell": lambda: arrow(one(["x" * 10 * MANY]), compression="zstd"),
    "arrow nulls": lambda: arrow(one(pa.Array.from_buffers(pa.null(), 2 * 10**9, [None]))),
    "arrow runs": lambda: arrow(one(pa.RunEndEncodedArray.from_arrays([2 * 10**9], [1.0]))),
    "arrow dictionary": lambda: arrow(one(repeated(LONG, 10_000))),
    "arrow vector": lambda: arrow(one(pa.FixedSizeListArray.from_arrays(pa.nulls(MANY), MANY))),
    "arrow batches": lambda: arrow(one(pa.nulls(100 * MANY)), rows=200_000),
    "parquet zeros": lambda: parquet(one(np.zeros(MANY))),
    "parquet long cell": lambda: parquet(one(["x" * 10 * MANY]), compression="zstd"),
    "parquet false footer": lambda: understated(BOMBS["parquet long cell"]()),
    "parquet dictionary": lambda: parquet(one(repeated(LONG, 10_000)), store_schema=False),
    "parquet vector": lambda: parquet(one(pa.ListArray.from_arrays([0, MANY], np.zeros(MANY)))),
    "xlsx expansion": lambda: with_cells(" " * 10 * MANY),
    "xlsx far cell": lambda: with_cells(FAR_CELL),
    "xlsx implied places": lambda: with_cells(f'<row r="999">{"<c/>" * 999}<c><v>1</v></c></row>'),
    "xlsx shared text": lambda: with_strings("", 1000),
}


@pytest.mark.parametrize("name", BOMBS)
def test_refused_in_little_memory(name):
    body = BOMBS[name]()
    read(workbook([[1]]))  # imports aren't the body's doing
    tracemalloc.start()
    try:
        error = refusal(body, SMALL)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert isinstance(error, TooLargeError)
    assert name != "parquet false footer" or error.code == "body_too_large"  # before it is read
    assert peak < 8 << 20


@pytest.mark.parametrize(
    "name",
    ["arrow compressed", "arrow long cell", "arrow runs", "parquet vector", "parquet long cell"],
)
def test_a_stream_is_limited_batch_by_batch(name):
    with pytest.raises(TooLargeError):
        batches(BOMBS[name](), SMALL)


def test_a_far_cell_spoils_only_its_own_sheet():
    assert refusal(with_cells(FAR_CELL)).code == "too_many_cells"
    assert read(with_cells(FAR_CELL), sheet="Other").values.tolist() == [[2]]
    assert len(read(with_cells(FAR_CELL.replace("<v>1</v>", ""))).values) == 1


def test_a_workbook_reserves_nothing_on_its_own_word():
    assert refusal(with_strings('uniqueCount="99999999999"', 1)).code == "invalid_xlsx"
    entities = edited("sheet1", "<worksheet", '<!DOCTYPE a [<!ENTITY b "c">]><worksheet')
    assert refusal(entities).code == "invalid_xlsx"


def test_a_merged_range_costs_nothing_for_its_size():
    merged = '<mergeCells count="99999999999"><mergeCell ref="A2:XFD1048576"/></mergeCells>'
    body = edited("sheet1", "</sheetData>", "</sheetData>" + merged)
    assert read(body, SMALL).values.tolist() == [[1]]


def test_a_parquet_footer_of_empty_or_nested_structs():
    for footer in (b"\x49\xfc\x80\x80\x80\x02" + bytes(4_200_000), b"\x1c" * 1_000_000):
        body = b"PAR1\0" + footer + len(footer).to_bytes(4, "little") + b"PAR1"
        assert refusal(body).code == "invalid_parquet"


def test_gzip():
    with pytest.raises(TooLargeError):
        unwrap(gzip.compress(bytes(1 << 20)) * 10_000, "", "gzip", SMALL)
