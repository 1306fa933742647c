"""Whose turn it is. Tenants share the CPUs evenly, and within a tenant short work goes first."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

SLICE_SECONDS = 0.03
# One call into LAPACK can't be interrupted. Past this, the next thread runs beside it.
OVERRUN_SECONDS = 0.25
# Long work lets newer work pass for this long at most, so that it never starves.
MOST_DELAY_SECONDS = 2.0


@dataclass(eq=False)
class Turn:
    tenant: str
    due: float
    started: float = 0
    granted: threading.Event = field(default_factory=threading.Event)


class Cpus:
    def __init__(self, count: int) -> None:
        self.count = count
        self._lock = threading.Lock()
        self._running: list[Turn] = []
        self._waiting: list[Turn] = []
        self._served: dict[str, float] = {}  # each tenant's seconds
        self._level = 0.0  # those of the tenant whose turn came last

    def take(self, tenant: str, seconds_used: float, check: Callable[[], None]) -> Turn:
        """Wait for a CPU. `check` is called meanwhile, and may raise."""
        turn = Turn(tenant, time.monotonic() + min(seconds_used, MOST_DELAY_SECONDS))
        with self._lock:
            # A tenant that was idle has saved nothing up.
            self._served[tenant] = max(self._served.get(tenant, 0), self._level)
            self._waiting.append(turn)
            self._hand_out()
        try:
            while not turn.granted.wait(OVERRUN_SECONDS / 2):
                check()
                with self._lock:
                    self._hand_out()
        except BaseException:
            self.give_back(turn)
            raise
        return turn

    def give_back(self, turn: Turn) -> float:
        """Returns how long the turn lasted."""
        with self._lock:
            if not turn.granted.is_set():
                self._waiting.remove(turn)
                return 0
            seconds = time.monotonic() - turn.started
            self._served[turn.tenant] += seconds
            self._running.remove(turn)
            self._hand_out()
            return seconds

    def _hand_out(self) -> None:
        now = time.monotonic()
        busy = sum(now - turn.started < OVERRUN_SECONDS for turn in self._running)
        for _ in range(min(self.count - busy, len(self._waiting))):
            turn = min(self._waiting, key=lambda turn: (self._served[turn.tenant], turn.due))
            self._waiting.remove(turn)
            self._running.append(turn)
            self._level = self._served[turn.tenant]
            turn.started = now
            turn.granted.set()
