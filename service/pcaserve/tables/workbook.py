"""A workbook's bytes (xlsx, xls or ods) to the rows of one sheet.

calamine fills the whole rectangle that a sheet's cells span, copies a shared text for each use,
and ends its process if memory runs out. So it runs in a process of its own: see `sheets`.
"""

import atexit
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

from pcaserve.errors import PcaserveError
from pcaserve.tables.limits import Limits
from pcaserve.tables.sheets.messages import PackedSheet, Request, too_large, unreadable
from pcaserve.tables.sources import Body

Row = tuple[int, list[Any]]  # its number from 1, and its cells


class Sheet(NamedTuple):
    """`rows` leaves out blank ones, and all are `width` long.

    A cell is a float, an int, a bool, a str ("" if empty), a date, a time or a duration. An error
    is the str that the sheet shows, such as #DIV/0!.
    """

    name: str
    names: list[str]  # of all the workbook's sheets
    width: int
    rows: Iterator[Row]


@contextmanager
def opened(body: Body, wanted: str | None, limits: Limits) -> Iterator[Sheet]:
    """The sheet of that name or position, or else the first visible one with rows of numbers."""
    sheet = _reader.read(body, Request(wanted, limits.max_bytes))
    rows = chain.from_iterable(map(pickle.loads, sheet.blocks))
    yield Sheet(sheet.name, sheet.names, sheet.width, rows)


class _Reader:
    """The process, started when it is needed. Workbooks take turns, so its cap holds for all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, body: Body, request: Request) -> PackedSheet:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            try:
                self._connection.send(request)
                self._connection.send_bytes(body)
                reply: PackedSheet | PcaserveError = self._connection.recv()
            except EOFError, OSError:
                raise _cause_of_death(self.stop(grace_seconds=5)) from None
            except BaseException:
                self.stop()  # or the next caller would get this one's reply
                raise
        if isinstance(reply, PcaserveError):
            raise reply
        return reply

    def stop(self, grace_seconds: float = 0) -> int | None:
        """Returns the process's exit status."""
        process, self._process = self._process, None
        if process is None:
            return None
        self._connection.close()
        try:
            return process.wait(grace_seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            return process.wait()

    def disown(self) -> None:
        """After a fork, the process and the lock are still the parent's."""
        self._lock = threading.Lock()
        if self._process is not None:
            self._connection.close()
            self._process.poll()  # finds no such child, and so won't warn that one still runs
            self._process = None

    def _start(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pcaserve.tables.sheets.process"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # a panic in Rust can quote cells
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                start_new_session=True,  # Ctrl-C is for the parent, which may still have work
            )


def _cause_of_death(status: int | None) -> Exception:
    if status is None or status >= 0:
        return RuntimeError(f"pcaserve.tables.sheets.process ended with the status {status}.")
    # Rust aborts at the cap on memory, the system kills where there is none, and time is SIGPROF.
    if -status in (signal.SIGABRT, signal.SIGKILL, signal.SIGPROF):
        return too_large()
    return unreadable()


_reader = _Reader()
atexit.register(_reader.stop)
os.register_at_fork(after_in_child=_reader.disown)
