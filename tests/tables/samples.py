"""Tables written in each format by other libraries, and short ways to read them."""

import io

import numpy as np
import openpyxl
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pcaserve.errors import PcaserveError
from pcaserve.tables import formats, reading
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.upload import Upload

LIMITS = Limits()


def read(body, limits=LIMITS, **options):
    body = body.encode() if isinstance(body, str) else body
    return reading.read(Upload(body, ""), ReadOptions(**options), limits)[0]


def batches(body, limits=LIMITS, **options):
    file = io.BytesIO(body) if formats.identify(body, "") is formats.PARQUET else Pipe(body)
    return list(reading.read_batches(io.BufferedReader(file), "", ReadOptions(**options), limits))


def refusal(body, limits=LIMITS, **options):
    """The error that reading raises, or else the first column's fault."""
    try:
        table = read(body, limits, **options)
    except PcaserveError as error:
        return error
    faults = [labels.fault for labels in table.labels.values() if labels.fault]
    return faults[0] if faults else pytest.fail(f"It was read as {table}")


def numbers(table):
    return np.delete(table.values, list(table.labels), axis=1)


class Pipe(io.RawIOBase):
    """A file that can't seek, and gives less than it is asked for."""

    def __init__(self, body):
        self._file = io.BytesIO(body)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._file.readinto(memoryview(buffer)[:50_001])


def workbook(rows, **more_sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in {"Data": rows, **more_sheets}.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def arrow(table, new=pa.ipc.new_stream, rows=None, **options):
    file = io.BytesIO()
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return file.getvalue()


def parquet(table, **options):
    file = io.BytesIO()
    pq.write_table(table, file, **options)
    return file.getvalue()


def _cells(frame):
    return frame.astype(object).where(frame.notna(), None)


def _text(**options):
    return lambda frame: frame.to_csv(index=False, **options).encode()


def _json_lines(frame):
    return b"".join(orjson.dumps(row) + b"\n" for row in _cells(frame).to_dict("records"))


WRITERS = {
    "csv": _text(),
    "tsv": _text(sep="\t"),
    "semicolons": _text(sep=";", decimal=","),
    "pipes": _text(sep="|", lineterminator="\r\n"),
    "spaces": _text(sep=" ", na_rep="NA"),
    "json": lambda frame: orjson.dumps(_cells(frame).to_dict("records")),
    "jsonl": _json_lines,
    "arrow": lambda frame: arrow(pa.table(frame), rows=20_000),
    "feather": lambda frame: arrow(pa.table(frame), pa.ipc.new_file, compression="lz4"),
    "parquet": lambda frame: parquet(pa.table(frame)),
    "xlsx": lambda frame: workbook([list(frame), *_cells(frame).to_numpy().tolist()]),
}


def measurements(rows, columns=3):
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(9)
    values[1::7, 1] = np.nan
    frame = pd.DataFrame(values, columns=[f"m{at}" for at in range(columns)])
    frame.insert(1, "site", np.resize(["Nîmes", "Sète", "Alès"], rows))
    return frame
