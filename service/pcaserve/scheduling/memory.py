"""A worker's memory, as a budget."""

import threading

from pcaserve.errors import BusyError, TooLargeError

MB = 1 << 20
MAX_HOLDERS = 48


class Memory:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._held: dict[object, int] = {}
        self._lock = threading.Lock()

    def grant(self, holder: object, size: int) -> bool:
        """Raise what the holder has to `size` bytes, if there is room now."""
        if size > self.budget:
            raise TooLargeError(
                "too_much_memory",
                f"This needs about {size // MB:,} MiB, and a worker has {self.budget // MB:,}."
                " Send less at once, fit a long table with stream=true, or give each worker more"
                " memory.",
            )
        with self._lock:
            if holder not in self._held and len(self._held) >= MAX_HOLDERS:
                raise busy()
            own = self._held.get(holder, 0)
            if size > own and sum(self._held.values()) - own + size > self.budget:
                return False
            self._held[holder] = max(own, size)
            return True

    def release(self, holder: object) -> None:
        with self._lock:
            self._held.pop(holder, None)


def busy() -> BusyError:
    return BusyError("busy", "The server has too much large work at the moment. Try again shortly.")
