"""Storing new models without holding up the event loop."""

import asyncio
import itertools
import socket
import subprocess
import sys
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path

from pcaserve.models.model import Model
from pcaserve.store import writer_process
from pcaserve.store.base import Store
from pcaserve.store.directory import DirectoryStore
from pcaserve.store.models import QUICK_BYTES, Models


class Saver:
    """On a thread or, once small models come several at a time, through the writer process."""

    def __init__(self, store: Store, threads: Executor) -> None:
        self._threads, self._on_threads = threads, 0
        self._writer = _Writer(store.root) if isinstance(store, DirectoryStore) else None

    async def save(self, models: Models, model: Model, file: bytes) -> None:
        if self._writer and len(file) < QUICK_BYTES and not model.expires_at:
            if self._on_threads:
                self._writer.start()
            if await self._writer.add(models.key(str(model.id)), file, models.quota):
                return
        self._on_threads += 1
        try:
            await asyncio.get_running_loop().run_in_executor(self._threads, models.add, model, file)
        finally:
            self._on_threads -= 1

    async def close(self) -> None:
        if self._writer:
            await self._writer.close()


class _Writer:
    """A worker's end of the process. One that dies isn't replaced: threads do the same job."""

    def __init__(self, root: Path) -> None:
        self._command = [sys.executable, "-P", "-m", writer_process.__name__, str(root)]
        self._task: asyncio.Task[None] | None = None
        self._orders: asyncio.StreamWriter | None = None
        self._waiting: dict[int, asyncio.Future[bool]] = {}
        self._numbers = itertools.count()

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._run())

    async def add(self, key: str, value: bytes, quota: int | None) -> bool:
        """Whether the value is now stored."""
        if self._orders is None or self._orders.is_closing():
            return False
        number, name = next(self._numbers), key.encode()
        receipt = self._waiting[number] = asyncio.Future[bool]()
        order = writer_process.ORDER.pack(
            number, -1 if quota is None else quota, len(name), len(value)
        )
        self._orders.write(order + name + value)
        return await receipt

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(self._command, stdin=theirs.fileno())
        receipts, self._orders = await asyncio.open_connection(sock=ours)
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    receipt = await receipts.readexactly(writer_process.RECEIPT.size)
                    number, stored = writer_process.RECEIPT.unpack(receipt)
                    self._settle(number, stored)
        finally:
            self._orders.close()
            for number in list(self._waiting):
                self._settle(number, False)
            await asyncio.to_thread(process.wait)

    def _settle(self, number: int, stored: bool) -> None:
        if not (receipt := self._waiting.pop(number)).cancelled():
            receipt.set_result(stored)
