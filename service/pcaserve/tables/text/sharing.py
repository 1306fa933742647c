"""Sharing a run of work between the calling thread and helpers, each in the way that suits it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from pcaserve.engine.threads import thread_pool, usable_cpus

T = TypeVar("T")
U = TypeVar("U")

HELPERS = min(usable_cpus() - 1, 6)


def share_out(here: Callable[[U], T], there: Callable[[U], T], items: Iterable[U]) -> Iterator[T]:
    """Each item's result, in order: by `there` on a helper if they keep up, and else by `here`."""
    results: deque[Future[T]] = deque()
    for item in items:
        if sum(not result.done() for result in results) < 2 * HELPERS:  # so that none idles
            results.append(thread_pool("reader", HELPERS).submit(there, item))
        else:
            results.append(Future())
            results[-1].set_result(here(item))
        while results and (results[0].done() or len(results) > 2 * HELPERS + 4):
            yield results.popleft().result()
    while results:
        yield results.popleft().result()
