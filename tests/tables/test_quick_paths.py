"""Each quick route gives what the general one does, or declines."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcaserve.errors import PcaserveError
from pcaserve.tables import json_dense, json_records, xlsx, xlsx_archive
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import count_byte
from pcaserve.tables.text import blocks, bulk, sharing
from tests.tables.samples import read, workbook

pytestmark = pytest.mark.skipif(not json_dense.AVAILABLE, reason="simdjson is absent")


def outcome(body):
    try:
        table = read(body)
    except PcaserveError:
        return "refused"
    labels = {at: (each.cells, bool(each.fault)) for at, each in table.labels.items()}
    lines = None if table.lines is None else table.lines.tolist()
    return (table.values + 0.0).tobytes(), table.names, labels, lines


def mutations(text, pieces, start=0, count=1500):
    random = np.random.default_rng(0)
    for _ in range(count):
        changed = text
        for _ in range(random.integers(1, 3)):
            at = random.integers(start, len(text))
            piece = random.choice([*pieces, ""])
            changed = changed[:at] + piece + changed[at + random.integers(3) :]
        yield changed


RECORD = '{"a":1,"bn" : null, "[c":-2.5}'
JSON_PIECES = [*'{}[],:"n1- \n', "null", "7e77", '"a":', ',"a":3', '"x"', "true", '},{"a":']


@pytest.mark.parametrize(
    "text", [f"[{', '.join([RECORD] * 9)}]", "\n".join([RECORD] * 5)], ids=["list", "lines"]
)
def test_records(monkeypatch, text):
    monkeypatch.setattr(json_dense, "SLICE_BYTES", 64)
    accepted, quick = [], json_records.read
    monkeypatch.setattr(json_records, "read", lambda *a: accepted.append(quick(*a)) or accepted[-1])
    for changed in mutations(text, JSON_PIECES):
        monkeypatch.setattr(json_records, "MIN_BYTES", 10**9)
        wanted = outcome(changed)
        monkeypatch.setattr(json_records, "MIN_BYTES", 0)
        assert outcome(changed) == wanted, changed
    assert sum(map(bool, accepted)) > 30


def test_long_runs_of_records_with_other_keys():
    runs = ['{"a":1,"b":2}', '{"b":4,"a":3}', '{"c":5,"a":6}']
    table = read(f"[{','.join(run for run in runs for _ in range(50_000))}]")
    assert table.names == ["a", "b", "c"]
    wanted = [[1, 2, np.nan], [3, 4, np.nan], [6, np.nan, 5]]
    assert_array_equal(table.values, np.repeat(wanted, 50_000, axis=0))


ROWS = [
    "1.5,-2,3e2\n",
    "1,5;-2;3\n",
    "1.5\t2\t3\n",
    '"é",1.5,2,b c\n',
    "1,5;a.b;3\n",
    '"1","2.5",3\n',
    "a 1 2.5\n",
]


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize(("helpers", "wide"), [(0, 500), (0, 1), (9, 500)])
def test_plain_text(monkeypatch, row, helpers, wide):
    monkeypatch.setattr(sharing, "HELPERS", helpers)
    monkeypatch.setattr(bulk, "WIDE", wide)
    monkeypatch.setattr(blocks, "FIRST_BYTES", 128)
    monkeypatch.setattr(json_dense, "SLICE_BYTES", 40)
    taken, as_table = [], bulk._as_table
    monkeypatch.setattr(bulk, "_as_table", lambda *a: taken.append(as_table(*a)) or taken[-1])
    pieces = [*'[]{},;.\t"+-0 \n', "null", "true", "NA", "1e999", "],[", "9" * 20]
    for changed in mutations(row * 50, pieces, 128, 400):
        monkeypatch.setattr(bulk, "MIN_BYTES", 10**9)
        wanted = outcome(changed)
        monkeypatch.setattr(bulk, "MIN_BYTES", 0)
        assert outcome(changed) == wanted, changed
    assert sum(map(bool, taken)) > 30


@pytest.mark.parametrize("odd", [None, "NA", "2.5", "word", True])
def test_sheets(monkeypatch, odd):
    rows = [["name", "a", None, "b"], *([f"r{at}", at / 7, None, at % 5] for at in range(700))]
    rows[300][1], rows[350][0] = odd, 12
    body = workbook(rows)
    monkeypatch.setattr(xlsx, "BLOCK_CELLS", 1)
    found = outcome(body)
    monkeypatch.setattr(xlsx, "_as_numbers", lambda *_: None)
    assert found == outcome(body) != "refused"


@pytest.mark.parametrize(
    ("cell", "is_plain"),
    [
        ('<c r="AD200" s="1" t="n">', True),
        ('<c r="Z99"/>', True),
        ('<c r="BA2">', False),
        ('<c r="A300">', False),
        ('<c r="A1" r="XFD1048576">', False),
        ("<c r='XFD1048576'>", False),
        ('<c\nr="XFD1048576">', False),
        ('<x:c r="XFD1048576">', False),
        ("<c>", False),
    ],
)
def test_a_sheet_s_range_is_trusted_only_if_every_cell_is_in_it(cell, is_plain):
    xml = f'<dimension ref="A1:AD200"/><cols/><sheetData><row r="1">{cell}'.encode()
    assert xlsx_archive._is_plainly_small(xml, [], Limits()) == is_plain


@pytest.mark.parametrize("gap", [1, 50, 5000])
def test_counting(gap):
    text = (b"[" + b"1" * gap) * 700
    assert count_byte(text, b"[", 3, len(text) - 9) == text.count(b"[", 3, len(text) - 9)
