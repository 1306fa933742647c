"""A buffer is lent again only when nothing can see it any more."""

import sys

import numpy as np
import pyarrow as pa
import pytest

from pcaserve.tables import memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux resizes a mapping")
SIZE = 1 << 16
VIEWS = [lambda b: b, memoryview, pa.py_buffer, lambda b: np.frombuffer(b)[3:].reshape(-1, 1).T]


def marked(buffers):
    buffer = buffers.take(SIZE)
    buffer[:4] = b"used"
    return buffer


@pytest.fixture
def buffers():
    buffers = memory.Buffers()
    buffers.most_bytes = 3 * SIZE
    buffers.take(SIZE)  # an earlier request
    return buffers


@pytest.mark.parametrize("view", VIEWS)
def test_reused_only_after_the_last_view(buffers, view):
    held = view(marked(buffers))
    other = buffers.take(SIZE)
    assert other[:4] == bytes(4)
    del held
    again = buffers.take(2 * SIZE)
    assert (again[:4], len(again)) == (b"used", 2 * SIZE)


def test_a_lone_request_keeps_nothing():
    buffers = memory.Buffers()
    buffers.most_bytes = SIZE
    marked(buffers)
    assert buffers.take(SIZE)[:4] == bytes(4)


def test_only_so_much_is_kept(buffers):
    held = [marked(buffers) for _ in range(5)]
    held.clear()
    held = [buffers.take(SIZE) for _ in range(5)]
    assert [buffer[:4] for buffer in held].count(b"used") == 3


def test_nothing_is_kept_when_idle(buffers, monkeypatch):
    monkeypatch.setattr(memory, "IDLE_SECONDS", -1)
    marked(buffers)
    buffers.sweep()
    assert buffers.take(SIZE)[:4] == bytes(4)
