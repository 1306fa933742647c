"""Where a job's tasks run. A task's arguments may be the futures of earlier tasks."""

import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, Protocol

from pcaserve.engine.threads import threads_for_one
from pcaserve.errors import UnavailableError
from pcaserve.fields import Notice
from pcaserve.scheduling import tasks

WORKER_WAIT_SECONDS = 300  # long enough for an autoscaler to start a machine
_COUNT_EVERY_SECONDS = 1
_COUNT_TIMEOUT_SECONDS = 5

Warn = Callable[[list[Notice]], object]


class Cluster(Protocol):
    is_local: bool

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any: ...

    def wait(self, future: Any, seconds: float) -> bool: ...

    def error(self, future: Any) -> BaseException | None:
        """What a task that has ended raised, if anything."""

    def result(self, future: Any) -> Any:
        """What a task that has ended returned."""

    def cancel(self, unwanted: list[Any]) -> None: ...


class Threads:
    is_local = True

    def __init__(self, pool: futures.ThreadPoolExecutor) -> None:
        self._pool = pool

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        job = tasks.current()

        # Tasks start in order, so one can wait only for tasks that are already running.
        def run() -> Any:
            ready = [a.result() if isinstance(a, futures.Future) else a for a in arguments]
            return job.run(task, *ready) if job else task(*ready)

        return self._pool.submit(run)

    def wait(self, future: Any, seconds: float) -> bool:
        return bool(futures.wait([future], seconds).done)

    def error(self, future: futures.Future[Any]) -> BaseException | None:
        return future.exception()

    def result(self, future: Any) -> Any:
        return future.result()

    def cancel(self, unwanted: list[Any]) -> None:
        for future in unwanted:
            future.cancel()


class Dask:
    is_local = False

    def __init__(self, client: Any, warn: Warn) -> None:
        self._client, self._warn = client, warn
        self._next_count = 0.0
        self._deadline: float | None = None  # set while there is no worker

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(task, *arguments, pure=False)  # a file can change

    def wait(self, future: Any, seconds: float) -> bool:
        if self._client.status != "running":
            raise _unreachable()
        if time.monotonic() >= self._next_count:
            self._check_workers()
            self._next_count = time.monotonic() + _COUNT_EVERY_SECONDS
        with suppress(TimeoutError):
            future.exception(timeout=seconds)
        return bool(future.done())

    def error(self, future: Any) -> BaseException | None:
        # A result is lost with its worker, and exception() would wait for it to be made again.
        return future.exception() if future.status == "error" else None

    def result(self, future: Any) -> Any:
        try:
            return future.result(timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:  # the last worker died before it handed the result over
            raise _no_workers() from None

    def cancel(self, unwanted: list[Any]) -> None:
        """Closing the client, which always follows, releases its tasks."""

    def _check_workers(self) -> None:
        if self._has_workers():
            if self._deadline is not None:
                self._deadline = None
                self._warn([])
        elif self._deadline is None:
            self._deadline = time.monotonic() + WORKER_WAIT_SECONDS
            self._warn([_waiting()])
        elif time.monotonic() >= self._deadline:
            raise _no_workers()

    def _has_workers(self) -> bool:
        try:
            return bool(self._client.nthreads(callback_timeout=_COUNT_TIMEOUT_SECONDS))
        except OSError:  # a scheduler that doesn't answer hands out no work either
            return False


@contextmanager
def connect(scheduler: str | None, warn: Warn = lambda _: None) -> Iterator[Cluster]:
    """`warn` hears the warnings that hold now, whenever they change."""
    if scheduler is None:
        # A merge holds a thread while it waits, and reading alternates with arithmetic.
        with futures.ThreadPoolExecutor(threads_for_one() + 1, thread_name_prefix="job") as pool:
            yield Threads(pool)
        return
    distributed: Any = import_module("distributed")
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except OSError:
        raise _unreachable() from None
    try:
        yield Dask(client, warn)
    except distributed.KilledWorker, futures.CancelledError:
        raise _unreachable() from None
    finally:
        client.close()


def _waiting() -> Notice:
    return Notice(
        code="waiting_for_workers",
        message="The Dask cluster has no workers."
        f" The fit waits up to {WORKER_WAIT_SECONDS} s for one, and then fails.",
    )


def _no_workers() -> UnavailableError:
    return UnavailableError(
        "no_workers",
        f"The Dask cluster had no workers for {WORKER_WAIT_SECONDS} s. Start some, and try again.",
    )


def _unreachable() -> UnavailableError:
    return UnavailableError(
        "cluster_unavailable", "The Dask cluster can't be reached, or its workers keep dying."
    )
