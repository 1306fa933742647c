import datetime
import io

import openpyxl
import pytest
from numpy.testing import assert_array_equal

from pcaserve.tables.text import sheet
from tests.tables.samples import numbers, read, refusal, workbook


def test_a_sheet_is_laid_out_as_a_text_table_is():
    rows = [
        [],
        [None, "Lab run 7"],
        [],
        [None, "day", "a", None, "b"],
        [None, None, "mm", None, "kg"],
        [None, datetime.date(2024, 1, 31), 1.234, None, "2,5"],
        [],
        [None, datetime.datetime(2024, 2, 1, 8), 3, None, 4.25],
        [None, "Total", 4.234, None, 6.75],
    ]
    table = read(workbook(rows))
    assert table.names == ["day", "a", "b"]
    assert_array_equal(numbers(table), [[1.234, 2.5], [3, 4.25]])
    assert table.labels[0].cells == ["2024-01-31", "2024-02-01T08:00:00"]
    assert (table.lines.tolist(), table.reading["skipped_lines"]) == ([6, 8], [2, 5, 9])


@pytest.mark.parametrize(("sheet", "value"), [(None, 1), ("Second", 2), (2, 2)])
def test_choosing_a_sheet(sheet, value):
    table = read(workbook([], First=[[1]], Second=[[2]]), sheet=sheet)
    assert table.values.tolist() == [[value]]
    assert len(table.reading["other_sheets"]) == 2


def test_a_merged_cell_counts_in_each_of_its_rows():
    rows = [
        ["Trial 7"],
        ["site", "dose", "yield"],
        [None, None, "kg"],
        ["north", 5, 1.5],
        [None, None, 2.5],
        [],
        [None, 6, 3.5],
        ["south", None, 4.5],
    ]
    book = openpyxl.load_workbook(io.BytesIO(workbook([[None, *row] for row in rows])))
    for cells in ("B1:D1", "B2:B3", "C2:C3", "B4:B7", "C4:C5"):
        book.active.merge_cells(cells)
    book.save(file := io.BytesIO())
    table = read(file.getvalue())
    assert table.names == ["site", "dose", "yield"]
    assert table.labels[0].cells == ["north", "north", "north", "south"]
    assert_array_equal(numbers(table), [[5, 1.5], [5, 2.5], [6, 3.5], [float("nan"), 4.5]])


def test_a_cover_sheet_is_passed_over():
    table = read(workbook([["Exported"], ["Version", 2]], Results=[["a"], [1], [2]]))
    assert (table.reading["sheet"], table.values.tolist()) == ("Results", [[1], [2]])


def test_refusals():
    body = workbook([["a"], [1], ["#DIV/0!"], [2]])
    assert (refusal(body).code, refusal(body).line) == ("not_a_number", 3)
    assert "'Data'" in refusal(body, sheet="data").detail
    assert refusal(body[:-30]).code == "invalid_xlsx"
    assert refusal(workbook([])).code == "empty_table"


@pytest.mark.parametrize("count", [197, 198, 199, 398, 450])
def test_totals_are_found_wherever_blocks_end(monkeypatch, count):
    monkeypatch.setattr(sheet, "BLOCK_CELLS", 1)
    rows = [["name", "a"], *[["r", 1.5]] * count, ["Total", 1.5 * count], ["SD", 0]]
    assert len(read(workbook(rows)).values) == count
