"""Small bodies that declare, or expand to, a huge table."""

import gzip
import io
import multiprocessing
import resource
import sys
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pcaserve.errors import TooLargeError
from pcaserve.tables.limits import Limits
from pcaserve.tables.upload import unwrap
from tests.tables.samples import (
    WRITERS,
    arrow,
    batches,
    measurements,
    parquet,
    read,
    refusal,
    workbook,
)
from tests.tables.test_workbook import edited, ods, xls

SMALL = Limits(max_bytes=1 << 20)
MANY = 2_000_000
LONG = "x" * 30_000

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, or RLIMIT_AS")


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), [text])


def in_sheet(old, new):
    return edited(workbook([["a"], [1]], Other=[[2]]), "xl/worksheets/sheet1.xml", old, new)


def with_repeats(cell, rows, columns):
    row, start = "<table:table-row", "<table:table-cell"
    body = edited(
        ods({"Data": [[cell]]}), "content.xml", row, f'{row} table:number-rows-repeated="{rows}"'
    )
    return edited(body, "content.xml", start, f'{start} table:number-columns-repeated="{columns}"')


def with_cells(xml):
    return in_sheet("</sheetData>", xml + "</sheetData>")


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
    "xlsx shared text": lambda: with_strings("", 100),
    "xlsx much shared text": lambda: with_strings("", 20_000),
    "xlsx distant cell": lambda: with_cells(FAR_CELL.replace("XFD", "T")),
    "xlsx false count": lambda: with_strings('uniqueCount="99999999999"', 100),
    "xls far cell": lambda: xls({"Data": [[1], *[[]] * 65_000, [None] * 255 + [1]]}),
    "xls shared text": lambda: xls({"Data": [[LONG] * 200] * 100}),
    "ods expansion": lambda: ods({"Data": [["x" * MANY]]}),
    "ods repeated number": lambda: with_repeats(1, 10_000, 2000),
    "ods endless repeats": lambda: with_repeats(1, 10**9, 10**9),
    "ods repeated text": lambda: with_repeats(LONG, 200, 100),
}


@pytest.fixture(scope="module")
def forks():
    """Each process starts with the readers imported, and with no freed memory to reuse."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pandas", "pcaserve.tables.arrow", "pcaserve.tables.parquet"])
    return context


def peak_bytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) << 10


def measured(body):
    """The refusal, how far it raised this process's peak RSS, and the peak of any workbook's."""
    for name in ("arrow", "parquet"):  # starting a library isn't the body's doing
        read(WRITERS[name](measurements(5)))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_bytes("self")
    error = refusal(body, SMALL)
    growth = peak_bytes("self") - before
    living = [peak_bytes(child.pid) for child in psutil.Process().children()]
    # A child's ru_maxrss starts from its parent's peak, so only what exceeds that shows.
    ended = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10) - before
    return error, growth, max([ended, *living])


@only_linux
@pytest.mark.parametrize("name", BOMBS)
def test_refused_in_little_memory(forks, name):
    with forks.Pool(1) as pool:
        error, growth, child = pool.apply(measured, [BOMBS[name]()])
    assert isinstance(error, TooLargeError)
    assert name != "parquet false footer" or error.code == "body_too_large"  # before it is read
    assert growth < 12 << 20
    assert child < 80 << 20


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


def test_entities_are_not_expanded():
    entities = [f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(9)]
    doctype = f'<!DOCTYPE a [<!ENTITY e0 "x">{"".join(entities)}]>'
    body = with_cells('<row><c t="inlineStr"><is><t>&e9;</t></is></c></row>')
    body = edited(body, "xl/worksheets/sheet1.xml", "<worksheet", doctype + "<worksheet")
    assert refusal(body, SMALL).code == "invalid_xlsx"


def test_a_merged_range_costs_nothing_for_its_size():
    merged = '<mergeCells count="99999999999"><mergeCell ref="A2:XFD1048576"/></mergeCells>'
    body = in_sheet("</sheetData>", "</sheetData>" + merged)
    assert read(body, SMALL).values.tolist() == [[1]]


def test_a_parquet_footer_of_empty_or_nested_structs():
    for footer in (b"\x49\xfc\x80\x80\x80\x02" + bytes(4_200_000), b"\x1c" * 1_000_000):
        body = b"PAR1\0" + footer + len(footer).to_bytes(4, "little") + b"PAR1"
        assert refusal(body).code == "invalid_parquet"


def test_gzip():
    with pytest.raises(TooLargeError):
        unwrap(gzip.compress(bytes(1 << 20)) * 10_000, "", "gzip", SMALL)
