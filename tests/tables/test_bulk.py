"""Each quick route for a grid of text gives what the explaining one does, or declines."""

import numpy as np
import pytest

from pcaserve.errors import PcaserveError
from pcaserve.tables.sources import count_byte
from pcaserve.tables.text import blocks, reader, sheet
from pcaserve.tables.text.grid import Grid
from tests.tables.samples import read, workbook

ROWS = [
    "1.5,-2,3e2\n",
    "1,5;-2;3\n",
    "1;2;3\n",
    "1.5\t2\t3\n",
    '"é",1.5,2,b c\n',
    "1,5;a.b;3\n",
    '"1","2.5",3\n',
    " a  1 2.5\n",
    "5%, 7, true, 2,\n",
]
PIECES = [*'[]{},;.\t"+-0 \n', "null", "true", "NA", "1e999", "Total", '""', "9" * 20, ""]


def outcome(body):
    try:
        table = read(body)
    except PcaserveError as error:
        return error.code, error.line
    labels = {
        at: each.fault.line if each.fault else each.cells for at, each in table.labels.items()
    }
    return (table.values + 0.0).tobytes(), table.names, labels, table.lines.tolist()


@pytest.fixture
def accepted(monkeypatch):
    tables, accept = [], Grid.accept
    monkeypatch.setattr(Grid, "accept", lambda *a: tables.append(accept(*a)) or tables[-1])
    return tables


@pytest.mark.parametrize("row", ROWS)
def test_text(monkeypatch, accepted, row):
    monkeypatch.setattr(blocks, "FIRST_BYTES", 9 * len(row))
    random = np.random.default_rng(0)
    for _ in range(400):
        text = row * 50
        for at in random.integers(10 * len(row), len(text), random.integers(1, 3)):
            text = text[:at] + random.choice(PIECES) + text[at + random.integers(3) :]
        monkeypatch.setattr(reader, "BULK_BYTES", 10**9)
        wanted = outcome(text)
        monkeypatch.setattr(reader, "BULK_BYTES", 0)
        assert outcome(text) == wanted, text
    assert sum(map(bool, accepted)) > 100


@pytest.mark.parametrize("odd", [None, "NA", "2.5", "word", True])
def test_sheets(monkeypatch, accepted, odd):
    rows = [["name", "a", None, "b"], *([f"r{at}", at / 7, None, at % 5] for at in range(700))]
    rows[300][1], rows[350][0] = odd, 12
    body = workbook(rows)
    monkeypatch.setattr(sheet, "BLOCK_CELLS", 1)
    found = outcome(body)
    assert any(accepted)
    monkeypatch.setattr(sheet, "_without_text", lambda *_: None)
    assert found == outcome(body)


@pytest.mark.parametrize("gap", [1, 50, 5000])
def test_counting(gap):
    text = (b"[" + b"1" * gap) * 700
    assert count_byte(text, b"[", 3, len(text) - 9) == text.count(b"[", 3, len(text) - 9)
