"""Workbooks of each kind, made by other libraries, and the process that opens them."""

import datetime
import io
import multiprocessing
import os
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import psutil
import pytest
import xlwt
from odf import opendocument, table, text

from pcaserve.tables import workbook
from tests.tables.samples import LIMITS, read, refusal

DAY = datetime.date(2024, 1, 31)
MOMENT = datetime.datetime(2024, 2, 1, 8, 30)
CALCEXT = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


# Each writer takes rows by sheet name. A merge is (top, bottom, column) from 0, in the last sheet.
def xlsx(sheets, merges=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for top, bottom, column in merges:
        sheet.merge_cells(None, top + 1, column + 1, bottom + 1, column + 1)
    return saved(book)


def xls(sheets, merges=()):
    book = xlwt.Workbook()
    dated = xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    for name, rows in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        for line, row in enumerate(rows):
            for column, cell in enumerate(row):
                if cell == "#DIV/0!":
                    sheet.row(line).set_cell_error(column, cell)
                elif isinstance(cell, datetime.date):
                    sheet.write(line, column, cell, dated)
                elif cell is not None:
                    sheet.write(line, column, cell)
    for top, bottom, column in merges:
        sheet.merge(top, bottom, column, column)
    return saved(book)


def ods(sheets, merges=()):
    book = opendocument.OpenDocumentSpreadsheet()
    for name, rows in sheets.items():
        sheet = table.Table(name=name)
        book.spreadsheet.addElement(sheet)
        for row in rows:
            element = table.TableRow()
            sheet.addElement(element)
            for cell in row or [None]:
                element.addElement(ods_cell(cell))
    for top, bottom, column in merges:
        sheet.childNodes[top].childNodes[column].setAttribute("numberrowsspanned", bottom - top + 1)
    return saved(book)


def ods_cell(cell):
    if cell is None:
        return table.TableCell()
    if isinstance(cell, bool):
        return table.TableCell(valuetype="boolean", booleanvalue=str(cell).lower())
    if isinstance(cell, datetime.date):
        return table.TableCell(valuetype="date", datevalue=cell.isoformat())
    if not isinstance(cell, str):
        return table.TableCell(valuetype="float", value=cell)
    element = table.TableCell(valuetype="string")
    element.addElement(text.P(text=cell))
    return element


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited(body, part, old, new):
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in parts[part]
    parts[part] = parts[part].replace(old.encode(), new.encode())
    return zipped(parts)


def rows_in(body, sheet=None):
    with workbook.opened(body, sheet, LIMITS) as found:
        return list(found.rows)


every_kind = pytest.mark.parametrize("write", [xlsx, xls, ods])


@every_kind
def test_cells_keep_their_types(write):
    cells = ["Nîmes", 1.5, True, "#DIV/0!", DAY, MOMENT]
    rows = rows_in(write({"Data": [[], [None, *cells], [None, " "], [None, None, 2]]}))
    assert rows == [(2, cells), (4, ["", 2, "", "", "", ""])]
    assert list(map(type, rows[0][1])) == list(map(type, cells))


def test_an_error_cell_as_libreoffice_writes_it():
    error = f'office:string-value="" xmlns:calcext="{CALCEXT}" calcext:value-type="error"'
    kind = 'office:value-type="string"'
    body = edited(ods({"Data": [["#DIV/0!", 1]]}), "content.xml", kind, f"{kind} {error}")
    assert rows_in(body) == [(1, ["#DIV/0!", 1])]


@every_kind
def test_choosing_a_sheet(write):
    body = write({"Cover": [["Version", 2]], "Empty": [], "Results": [["a"], [1], [2]]})
    found = read(body)
    assert (found.reading["sheet"], found.values.tolist()) == ("Results", [[1], [2]])
    assert rows_in(body, "Cover") == rows_in(body, "0") == [(1, ["Version", 2])]
    assert refusal(body, sheet="Empty").code == "empty_table"
    assert refusal(body, sheet="Result").code == "unknown_sheet"


@every_kind
def test_a_merged_cell_counts_in_each_of_its_rows(write):
    rows = [[], [None, "north", 1], [None, None, 2], [], [None, None, 3], [None, None, 4]]
    body = write({"Plain": rows, "Merged": rows}, merges=[(1, 4, 1)])
    assert [row[0] for _, row in rows_in(body, "Merged")] == ["north", "north", "north", ""]
    assert [row[0] for _, row in rows_in(body, "Plain")] == ["north", "", "", ""]


def test_repeated_rows_and_cells_move_a_merged_cell_in_ods():
    body = ods({"Data": [[], [None, "north", 1], [None, None, None, None, 2]]}, [(1, 2, 1)])
    blank = "<table:table-row><table:table-cell/></table:table-row>"
    blanks = blank.replace("row>", 'row table:number-rows-repeated="3">', 1)
    body = edited(body, "content.xml", blank, blanks)
    before = '<table:table-cell/><table:table-cell office:value-type="string"'
    repeated = before.replace("/>", ' table:number-columns-repeated="3"/>')
    body = edited(body, "content.xml", before, repeated)
    assert rows_in(body) == [(4, ["north", 1]), (5, ["north", 2])]


@every_kind
def test_a_file_that_is_cut_short(write):
    assert refusal(write({"Data": [[1]]})[:700]).code == "invalid_xlsx"


def ole_file(stream_name):
    """An xls file whose one stream has another name."""
    body = bytearray(xls({"Data": [[1]]}))
    entry = body.index("Workbook".encode("utf-16-le"))
    name = f"{stream_name}\0".encode("utf-16-le")
    body[entry : entry + 66] = name.ljust(64, b"\0") + len(name).to_bytes(2, "little")
    return bytes(body)


def xls_with_password():
    """The file's second record becomes the one that announces encryption."""
    return xls({"Data": [[1]]}).replace(b"\xe1\0\2\0\xb0\4", b"\x2f\0\2\0\1\0", 1)


def ods_with_password():
    end = "</manifest:manifest>"
    entry = "<manifest:file-entry><manifest:encryption-data/></manifest:file-entry>"
    return edited(ods({"Data": [[1]]}), "META-INF/manifest.xml", end, entry + end)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ole_file("EncryptedPackage"), "protected by a password"),
        (xls_with_password, "protected by a password"),
        (ods_with_password, "protected by a password"),
        (lambda: ole_file("WordDocument"), "not a workbook"),
        (lambda: zipped({"a.csv": "1,2", "b.csv": "3,4"}), "not a workbook"),
        (lambda: saved(opendocument.OpenDocumentText()), "not a workbook"),
    ],
)
def test_other_files_are_named(make, words):
    error = refusal(make())
    assert error.code == "invalid_xlsx"
    assert words in error.detail


def number_read(number):
    return rows_in(xls({"Data": [[number]]}))[0][1][0]


def readers(parent):
    children = psutil.Process(parent).children()
    living = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in living if "pcaserve.tables.sheets.process" in child.cmdline()]


def test_threads_get_their_own_sheets():
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(number_read, range(200))) == list(range(200))


def read_in_a_fork():
    assert number_read(2) == 2
    assert len(readers(os.getpid())) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_gets_a_process_of_its_own():
    number_read(1)
    before = readers(os.getpid())
    fork = multiprocessing.get_context("fork").Process(target=read_in_a_fork, daemon=True)
    with workbook._reader._lock:  # as if another thread were reading
        fork.start()
    fork.join(20)
    assert fork.exitcode == 0
    assert number_read(3) == 3
    assert readers(os.getpid()) == before


def test_the_process_is_replaced_if_it_dies():
    number_read(1)
    (reader,) = readers(os.getpid())
    reader.kill()
    os.waitid(os.P_PID, reader.pid, os.WEXITED | os.WNOWAIT)
    assert number_read(2) == 2


CALLER = """
import sys
from pcaserve.tables import limits, workbook
print(flush=True)
body = bytes.fromhex(input())
with workbook.opened(body, None, limits.Limits()):
    print(flush=True)
input()
"""


def test_the_process_starts_at_first_use_and_ends_with_its_parent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", CALLER], text=True, **pipes) as caller:
        caller.stdout.readline()
        assert not readers(caller.pid)
        print(xls({"Data": [[1]]}).hex(), file=caller.stdin, flush=True)
        caller.stdout.readline()
        (reader,) = readers(caller.pid)
        if sys.platform == "linux":
            assert not any("numpy" in mapping.path for mapping in reader.memory_maps())
        caller.send_signal(signal.SIGKILL)
    _, alive = psutil.wait_procs([reader], timeout=3)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
