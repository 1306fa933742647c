"""The ids and times of what is stored."""

import secrets
import time
from functools import lru_cache

MODEL_PREFIX = "mdl_"


def new_id(prefix: str = MODEL_PREFIX) -> str:
    """The time in microseconds, so that ids sort by age, and 128 random bits."""
    return f"{prefix}{time.time_ns() // 1000:014x}{secrets.token_hex(16)}"


def timestamp(seconds: float | None = None) -> str:
    """A time, by default now, in a form that sorts as text."""
    whole, millis = divmod(int((time.time() if seconds is None else seconds) * 1000), 1000)
    return f"{_to_the_second(whole)}.{millis:03d}Z"


@lru_cache(maxsize=8)
def _to_the_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
