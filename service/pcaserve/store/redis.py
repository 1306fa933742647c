"""A store in Redis or Valkey, which replicas on many machines share."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from redis import Redis, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from pcaserve.errors import StoreFullError, UnavailableError
from pcaserve.store.base import disk_full, over_quota

PREFIX = "pcaserve:"
MAX_VALUE_BYTES = 512 << 20
TIMEOUT_SECONDS = 5

logger = logging.getLogger("pcaserve")

# KEYS: the value, its folder's names, its folder's bytes. A script runs as one step.
WRITE = """
local name, data, replace, quota = ARGV[1], ARGV[2], ARGV[3] == '1', tonumber(ARGV[4])
if not replace and redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
local growth = #data - redis.call('STRLEN', KEYS[1])
if quota and tonumber(redis.call('GET', KEYS[3]) or 0) + growth > quota then return -1 end
redis.call('SET', KEYS[1], data)
redis.call('ZADD', KEYS[2], 0, name)
redis.call('INCRBY', KEYS[3], growth)
return 1
"""
DELETE = """
local size = redis.call('STRLEN', KEYS[1])
if redis.call('DEL', KEYS[1]) == 0 then return 0 end
redis.call('ZREM', KEYS[2], ARGV[1])
redis.call('DECRBY', KEYS[3], size)
return 1
"""


class RedisStore:
    is_local, lease_seconds = False, 0.025

    def __init__(self, url: str) -> None:
        self._redis: Any = Redis.from_url(
            url,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=1,
            retry=Retry(NoBackoff(), 0),  # the pool reconnects; the caller decides on a retry
        )
        self._write_script = self._redis.register_script(WRITE)
        self._delete_script = self._redis.register_script(DELETE)

    def refuse_unsafe_settings(self) -> None:
        """From INFO, which hosted services allow even where they forbid CONFIG."""
        settings: dict[str, Any] = {}
        with suppress(exceptions.RedisError):  # it may come up later; /readyz tells
            settings |= self._redis.info("memory") | self._redis.info("persistence")
            settings |= self._redis.config_get("save")
        if settings.get("maxmemory_policy", "noeviction") != "noeviction":
            cause = "evict keys, which would lose models. Set maxmemory-policy noeviction."
        elif settings.get("aof_enabled") == 0 and settings.get("save") == "":
            cause = "keep nothing on disk. Set appendonly yes and appendfsync always."
        else:
            if settings.get("aof_enabled") == 0:
                logger.warning("If Redis crashes, it loses recent models. Set appendonly yes.")
            return
        raise UnavailableError("store_unavailable", f"This Redis is set to {cause}")

    def put(self, key: str, data: bytes) -> None:
        self._write(key, data, replace=True, quota=None)

    def add(self, key: str, data: bytes, quota: int | None = None) -> bool:
        return self._write(key, data, replace=False, quota=quota)

    def get(self, key: str, limit: int | None = None) -> bytes | None:
        with _as_store_errors():
            data: bytes | None = (
                self._redis.get(PREFIX + key)
                if limit is None
                else self._redis.getrange(PREFIX + key, 0, limit - 1) or None
            )
        return data

    def has(self, key: str) -> bool:
        with _as_store_errors():
            return bool(self._redis.exists(PREFIX + key))

    def delete(self, key: str) -> bool:
        with _as_store_errors():
            return bool(self._delete_script(_keys(key), [key.rpartition("/")[2]]))

    def names(self, folder: str, before: str | None, count: int) -> list[str]:
        with _as_store_errors():
            last = "+" if before is None else f"({before}"
            names = self._redis.zrevrangebylex(f"{PREFIX}{folder}:names", last, "-", 0, count)
        return [name.decode() for name in names]

    @contextmanager
    def lock(self, folder: str) -> Iterator[None]:
        name = f"{PREFIX}{folder}:lock"
        lock = self._redis.lock(name, timeout=10, sleep=0.005, blocking_timeout=TIMEOUT_SECONDS)
        with _as_store_errors(), ExitStack() as held:
            # A full Redis can't take the lock, nor an alias. Deletes must go on, to make room.
            with suppress(exceptions.OutOfMemoryError):
                held.enter_context(lock)
            yield

    def check(self) -> None:
        with _as_store_errors():
            self._redis.delete(f"{PREFIX}probe")  # a write, which a read-only replica refuses

    def _write(self, key: str, data: bytes, *, replace: bool, quota: int | None) -> bool:
        if len(data) > MAX_VALUE_BYTES:
            raise StoreFullError(
                "store_full", "The model is over Redis's 512 MiB a value. Keep fewer components."
            )
        arguments: list[Any] = [
            key.rpartition("/")[2],
            data,
            int(replace),
            "" if quota is None else quota,
        ]
        with _as_store_errors():
            result = self._write_script(_keys(key), arguments)
        if result < 0:
            raise over_quota(quota or 0)
        return bool(result)


def _keys(key: str) -> list[str]:
    folder = PREFIX + key.rpartition("/")[0]
    return [PREFIX + key, f"{folder}:names", f"{folder}:bytes"]


@contextmanager
def _as_store_errors() -> Iterator[None]:
    try:
        yield
    except exceptions.OutOfMemoryError as error:
        raise disk_full() from error
    except exceptions.RedisError as error:  # its text may hold the address
        raise UnavailableError(
            "store_unavailable", f"Redis can't be used ({type(error).__name__}). Try again shortly."
        ) from error
