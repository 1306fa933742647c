"""Where a job's tasks run. A task's arguments may be the futures of earlier tasks."""

from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, Protocol

from pcaserve.engine.threads import usable_cpus
from pcaserve.errors import UnavailableError


class Cluster(Protocol):
    is_local: bool

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any: ...

    def wait(self, future: Any, seconds: float) -> bool: ...

    def cancel(self, unwanted: list[Any]) -> None: ...


class Threads:
    is_local = True

    def __init__(self, pool: futures.ThreadPoolExecutor) -> None:
        self._pool = pool

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        # Tasks start in order, so one can wait only for tasks that are already running.
        def run() -> Any:
            return task(*(a.result() if isinstance(a, futures.Future) else a for a in arguments))

        return self._pool.submit(run)

    def wait(self, future: Any, seconds: float) -> bool:
        return bool(futures.wait([future], seconds).done)

    def cancel(self, unwanted: list[Any]) -> None:
        for future in unwanted:
            future.cancel()


class Dask:
    is_local = False

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(task, *arguments, pure=False)  # a file can change

    def wait(self, future: Any, seconds: float) -> bool:
        if self._client.status != "running":
            raise _unreachable()
        with suppress(TimeoutError):
            future.exception(timeout=seconds)
        return bool(future.done())

    def cancel(self, unwanted: list[Any]) -> None:
        """Closing the client, which always follows, releases its tasks."""


@contextmanager
def connect(scheduler: str | None) -> Iterator[Cluster]:
    if scheduler is None:
        # A merge holds a thread while it waits, and reading alternates with arithmetic.
        with futures.ThreadPoolExecutor(usable_cpus() + 1, thread_name_prefix="job") as pool:
            yield Threads(pool)
        return
    distributed: Any = import_module("distributed")
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except OSError:
        raise _unreachable() from None
    try:
        yield Dask(client)
    except (distributed.KilledWorker, futures.CancelledError):
        raise _unreachable() from None
    finally:
        client.close()


def _unreachable() -> UnavailableError:
    return UnavailableError(
        "cluster_unavailable", "The Dask cluster can't be reached, or its workers keep dying."
    )
