"""What holds for every format."""

import mmap
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydantic import TypeAdapter

from pcaserve.errors import PcaserveError, TooLargeError, UnsupportedError
from pcaserve.tables import formats
from pcaserve.tables.limits import Limits
from pcaserve.tables.report import Reading
from tests.tables.samples import WRITERS, batches, measurements, numbers, read, refusal

every_format = pytest.mark.parametrize("name", WRITERS)
STREAMED = ["csv", "semicolons", "pipes", "spaces", "jsonl", "arrow", "parquet"]


def mapped(body):
    memory = mmap.mmap(-1, len(body))
    memory[:] = body
    return memory


def assert_holds(table, frame):
    assert list(table.names) == list(frame)
    assert_array_equal(numbers(table), frame.drop(columns="site"))
    assert list(table.labels) == [1]
    assert list(table.labels[1].cells) == list(frame["site"])
    assert table.labels[1].fault is None
    assert np.isnan(table.values[:, 1]).all()
    assert table.values.flags.c_contiguous


@every_format
@pytest.mark.parametrize("holder", [bytes, bytearray, mapped])
def test_the_same_table_comes_out(name, holder):
    frame = measurements(20)
    table = read(holder(WRITERS[name](frame)))
    assert_holds(table, frame)
    assert TypeAdapter(Reading).validate_python(table.reading, extra="forbid") == table.reading
    assert bool(table.reading) == (name not in ("json", "jsonl", "arrow", "feather", "parquet"))


@pytest.mark.parametrize("name", STREAMED)
@pytest.mark.parametrize("shape", [(140_000, 3), (300, 2000)])
def test_a_large_table_is_the_same_whole_and_in_batches(name, shape):
    frame = measurements(*shape)
    body = WRITERS[name](frame)
    whole, parts = read(body), batches(body)
    assert_holds(whole, frame)
    assert len(parts) > 1
    assert_array_equal(np.concatenate([part.values for part in parts]), whole.values)
    assert all(part.names == whole.names and list(part.labels) == [1] for part in parts)
    if whole.lines is not None:
        first = 1 if name == "jsonl" else 2
        assert_array_equal(np.concatenate([p.lines for p in parts]), first + np.arange(shape[0]))


@pytest.mark.parametrize("name", ["csv", "jsonl"])
@pytest.mark.parametrize("end", [39_001, None])
def test_text_far_down_a_column_of_numbers_is_a_fault(name, end):
    frame = measurements(80_000).astype({"m2": object})
    frame.iloc[39_000:end, 3] = "off"
    body = WRITERS[name](frame)
    streamed = next(part.labels[3].fault for part in batches(body) if 3 in part.labels)
    for fault in (refusal(body), streamed):
        assert (fault.code, fault.row, fault.column_name) == ("not_a_number", 39_000, "m2")
        assert fault.line == 39_001 + (name == "csv")


@every_format
def test_the_limits_hold(name):
    body = WRITERS[name](measurements(200))
    assert isinstance(refusal(body, Limits(max_bytes=2000)), TooLargeError)
    assert refusal(body, Limits(max_columns=3)).code == "too_many_columns"


@every_format
def test_damage_is_read_or_refused_in_our_own_words(name):
    rng, body, refused = random.Random(1), WRITERS[name](measurements(6)), 0
    for _ in range(200):
        damaged = bytearray(body[: rng.choice([None, None, rng.randrange(1, len(body))])])
        for _ in range(rng.randrange(4)):
            damaged[rng.randrange(len(damaged))] = rng.choice(b'\0\1\xff\x7f\n",; -e9')
        try:
            assert read(damaged).values.size
        except PcaserveError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("body", "media_type", "format"),
    [
        (b"[1, 2]\n", "", formats.JSON),
        (b"[[1, 2],\n[3, 4]]", "", formats.JSON),
        (b'{"data":\n[[1, 2]]}', "text/plain", formats.JSON),
        (b"[1, 2]\r\n\r\n[3, 4]", "", formats.JSON_LINES),
        (b'{"a": 1}', "application/jsonl", formats.JSON_LINES),
        (b"[mm],[kg]\n1,2", "", formats.CSV),
        (b"PAR1,PAR2\n1,2", "application/vnd.ms-excel", formats.CSV),
        ("a,b".encode("utf-16"), "application/octet-stream", formats.CSV),
        (b"\x93NUMPY\x01\x00", "", formats.NPY),
    ],
)
def test_formats_are_told_apart(body, media_type, format):
    assert formats.identify(body, media_type) is format


@pytest.mark.parametrize("body", [b"\x89PNG\r\n\x1a\n\0\0\0\r", b"<html>", b"%PDF-1.7", b"\0\1"])
def test_other_files_are_unknown(body):
    with pytest.raises(UnsupportedError):
        formats.identify(body, "")


@pytest.mark.parametrize("above", ["```json", "// rows", "# rows"])
def test_json_under_a_fence_or_comment_is_refused_as_json(above):
    error = refusal(above + '\n[{"a": 1}, {"a": 2}]')
    assert (error.code, error.line) == ("invalid_json", 1)
