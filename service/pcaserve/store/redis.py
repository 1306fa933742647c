"""A store in Redis or Valkey, which replicas on many machines share.

No key has a Redis TTL, so the volatile-* policies find nothing to evict.
"""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis import Redis, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from pcaserve.errors import StoreFullError, UnavailableError
from pcaserve.store.base import disk_full, over_quota

PREFIX = "pcaserve:"
MAX_VALUE_BYTES = 512 << 20
TIMEOUT_SECONDS = 5
LOCK_SECONDS, LOCK_POLL_SECONDS = 10, 0.005
PROBE = f"{PREFIX}probe"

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
# A lock holds "deadline:token". One without a deadline is an older release's, and has a TTL.
# The DEL lets the SET through on a full Redis, where deletes need the lock to make room.
LOCK = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local held = redis.call('GET', KEYS[1])
if held and (tonumber(string.match(held, '^(%d+):') or '') or now) >= now then return false end
local ours = string.format('%.0f:%s', now + ARGV[1], ARGV[2])
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ours)
return ours
"""
UNLOCK = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])
"""


class RedisStore:
    is_local, lease_seconds = False, 0.025

    def __init__(self, url: str) -> None:
        self._url = url
        self._redis = _client(url)
        self._stalled = threading.Lock()  # held from a timeout until Redis answers again
        self._write_script = self._redis.register_script(WRITE)
        self._delete_script = self._redis.register_script(DELETE)
        self._lock_script = self._redis.register_script(LOCK)
        self._unlock_script = self._redis.register_script(UNLOCK)

    def refuse_unsafe_settings(self) -> None:
        """From INFO, which hosted services allow even where they forbid CONFIG."""
        settings: dict[str, Any] = {}
        with suppress(exceptions.RedisError):  # it may come up later; /readyz tells
            settings |= self._redis.info("memory") | self._redis.info("persistence")
            settings |= self._redis.config_get("save")
        policy = settings.get("maxmemory_policy", "noeviction")
        if policy != "noeviction" and not policy.startswith("volatile-"):
            cause = (
                "evict any key, which would lose models."
                " Set maxmemory-policy to noeviction or volatile-lru."
            )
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
        with self._connected() as redis:
            data: bytes | None = (
                redis.get(PREFIX + key)
                if limit is None
                else redis.getrange(PREFIX + key, 0, limit - 1) or None
            )
        return data

    def has(self, key: str) -> bool:
        with self._connected() as redis:
            return bool(redis.exists(PREFIX + key))

    def delete(self, key: str) -> bool:
        with self._connected() as redis:
            return bool(self._delete_script(_keys(key), [key.rpartition("/")[2]], redis))

    def names(self, folder: str, before: str | None, count: int) -> list[str]:
        with self._connected() as redis:
            last = "+" if before is None else f"({before}"
            names = redis.zrevrangebylex(f"{PREFIX}{folder}:names", last, "-", 0, count)
        return [name.decode() for name in names]

    @contextmanager
    def lock(self, folder: str) -> Iterator[None]:
        """Not redis-py's lock, whose TTL would make it the first key to be evicted."""
        key = f"{PREFIX}{folder}:lock"
        ours = self._take_lock(key)
        try:
            yield
        finally:
            with self._connected() as redis:
                was_ours = self._unlock_script([key], [ours], redis)
        if not was_ours:
            raise _unavailable("a lock ran out")

    def check(self) -> None:
        with self._connected() as redis:
            redis.delete(PROBE)  # a write, which a read-only replica refuses

    def _take_lock(self, key: str) -> bytes:
        arguments = [int(LOCK_SECONDS * 1000), secrets.token_hex(8)]
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with self._connected() as redis:
                if ours := self._lock_script([key], arguments, redis):
                    return bytes(ours)
            time.sleep(LOCK_POLL_SECONDS)
        raise _unavailable("a lock is taken")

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
        with self._connected() as redis:
            result = self._write_script(_keys(key), arguments, redis)
        if result < 0:
            raise over_quota(quota or 0)
        return bool(result)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        """The client, with its failures as the store's."""
        if self._stalled.locked():
            raise _unavailable("it isn't answering")
        redis = self._redis
        try:
            yield redis
        except exceptions.OutOfMemoryError as error:
            raise disk_full() from error
        except exceptions.RedisError as error:
            # After a failover the address leads elsewhere, but only for new connections.
            if redis is self._redis:
                self._redis = _client(self._url)
            redis.connection_pool.disconnect(inuse_connections=False)
            if isinstance(error, exceptions.TimeoutError) and self._stalled.acquire(blocking=False):
                threading.Thread(target=self._wait_out_stall, daemon=True).start()
            raise _unavailable(type(error).__name__) from error  # its text may hold the address

    def _wait_out_stall(self) -> None:
        """One thread waits for Redis, so that every request needn't."""
        try:
            with suppress(exceptions.RedisError):  # a refusal is quick, so requests can bear it
                while True:
                    with suppress(exceptions.TimeoutError):
                        self._redis.delete(PROBE)
                        return
        finally:
            self._stalled.release()


def _client(url: str) -> Any:
    return Redis.from_url(
        url,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=1,
        retry=Retry(NoBackoff(), 0),  # the pool reconnects; the caller decides on a retry
    )


def _keys(key: str) -> list[str]:
    folder = PREFIX + key.rpartition("/")[0]
    return [PREFIX + key, f"{folder}:names", f"{folder}:bytes"]


def _unavailable(cause: str) -> UnavailableError:
    return UnavailableError(
        "store_unavailable", f"Redis can't be used ({cause}). Try again shortly."
    )
