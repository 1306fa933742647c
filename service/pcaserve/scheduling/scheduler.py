"""The one scheduler of a worker. What is small enough for the event loop never comes here."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakKeyDictionary

from pcaserve.scheduling.cpus import Cpus
from pcaserve.scheduling.memory import MAX_HOLDERS, Memory
from pcaserve.scheduling.tasks import FREE_BYTES, Task


class Scheduler:
    def __init__(self, cpus: int, memory_bytes: int) -> None:
        self.cpus, self.memory = Cpus(cpus), Memory(memory_bytes)
        # More than there can be large tasks, so that light work always finds a thread.
        self._threads = ThreadPoolExecutor(MAX_HOLDERS + 16, thread_name_prefix="task")
        self._long: WeakKeyDictionary[Task, Exception] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._is_stopping = False

    def task(self, tenant: str, patience: float) -> Task:
        return Task(self.cpus, self.memory, tenant, patience)

    async def run[T](self, task: Task, work: Callable[[], T], *, is_light: bool) -> T:
        if not is_light:
            await task.reserve_soon(FREE_BYTES + 1)  # which counts it among the large tasks
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: task.run(work, is_light=is_light)
        )

    def note_as_long(self, task: Task, reason: Exception) -> None:
        """It couldn't finish in the time that a stopping server gives, and then ends so."""
        with self._lock:
            self._long[task] = reason
        if self._is_stopping:
            self.stop_long_work()

    def stop_long_work(self) -> None:
        self._is_stopping = True
        with self._lock:
            for task, reason in self._long.items():
                task.stop(reason)
