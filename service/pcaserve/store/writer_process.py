"""A process that adds values to a directory for a worker, until their socket closes.

A durable write is eight system calls. On a thread beside a busy event loop, each hands over the
GIL and back, which in all costs as much as the rest of a small stored fit.
"""

import signal
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from pcaserve.store.directory import DirectoryStore

ORDER = struct.Struct("<QqII")  # a number, the quota or −1, and the lengths of the key and value
RECEIPT = struct.Struct("<Q?")  # that number, and whether the value is stored
THREADS = 8


def serve(store: DirectoryStore, worker: socket.socket) -> None:
    def add(number: int, key: bytes, value: bytes, quota: int) -> None:
        stored = False
        try:
            store.add(key.decode(), value, None if quota < 0 else quota)
            stored = True
        finally:  # the worker tries a failed write again, and so learns the cause
            worker.sendall(RECEIPT.pack(number, stored))

    with worker.makefile("rb") as orders, ThreadPoolExecutor(THREADS) as threads:
        while len(order := orders.read(ORDER.size)) == ORDER.size:
            number, quota, key_length, length = ORDER.unpack(order)
            key, value = orders.read(key_length), orders.read(length)
            if len(value) == length:  # or else the worker died in the middle
                threads.submit(add, number, key, value, quota)


if __name__ == "__main__":
    for stop in (signal.SIGINT, signal.SIGTERM):  # the worker still has requests to finish
        signal.signal(stop, signal.SIG_IGN)
    with suppress(ConnectionError):
        serve(DirectoryStore(Path(sys.argv[1])), socket.socket(fileno=sys.stdin.fileno()))
