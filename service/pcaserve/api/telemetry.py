"""Metrics and the access log. Neither holds a caller's data, key, query or model name."""

import asyncio
import itertools
import logging
import os
import re
import secrets
import sys
import traceback
from contextlib import suppress
from functools import cache

import orjson
from prometheus_client import CollectorRegistry, Histogram, generate_latest, multiprocess

# Where `pcaserve serve` has its workers keep their metrics, so that any can report them all.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS = (0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5, 30, 300)
METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
# A write of up to 4096 bytes to a pipe is never interleaved with another worker's.
WRITE_BYTES = 3500
FLUSH_SECONDS, FLUSH_EVENTS = 0.1, 128
_CALLER_S_ID = re.compile(rb"[\w.-]{1,64}")

# The time, request id, tenant, method, route, status, error code and seconds of one request.
Event = tuple[float, bytes, str, str, str, int, str | None, float]


class Telemetry:
    def __init__(self, access_log: bool) -> None:
        self._registry = CollectorRegistry()
        seconds = Histogram(
            "pcaserve_request_seconds",
            "Time from a request's head to the end of its reply.",
            ["method", "route", "status"],
            buckets=BUCKETS,
            registry=self._registry,
        )
        self._series = cache(seconds.labels)
        self._id_prefix = secrets.token_hex(6).encode()
        self._count = itertools.count(1)
        self._access_log = access_log
        self._pending: list[Event] = []

    def request_id(self, headers: dict[bytes, bytes]) -> bytes:
        given = headers.get(b"x-request-id")
        if given and _CALLER_S_ID.fullmatch(given):
            return given
        return b"%b-%d" % (self._id_prefix, next(self._count))

    def record(self, event: Event) -> None:
        """Events are counted and written a few at a time, which spares the caches and the pipe."""
        if not self._pending:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        self._pending.append(event)
        if len(self._pending) >= FLUSH_EVENTS:
            self.flush()

    def flush(self) -> None:
        events, self._pending = self._pending, []
        lines = bytearray()
        for ended, request_id, tenant, method, route, status, code, seconds in events:
            method = method if method in METHODS else "other"
            self._series(method, route, status).observe(seconds)
            if not self._access_log:
                continue
            line = {
                "time": ended,
                "request_id": request_id.decode(),
                "tenant": tenant,
                "method": method,
                "route": route,
                "status": status,
                "code": code,
                "microseconds": int(seconds * 1e6),
            }
            lines += orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
            if len(lines) > WRITE_BYTES:
                _write(lines)
        _write(lines)

    def exposition(self) -> bytes:
        registry = self._registry
        if SHARED_FOLDER in os.environ:
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)


def _write(lines: bytearray) -> None:
    if lines:
        with suppress(OSError):  # a full disk or a closed pipe must not fail requests
            os.write(sys.stdout.fileno(), lines)
        lines.clear()


class JsonFormatter(logging.Formatter):
    """An exception is logged by its type and place, since its message may quote a caller's data."""

    def format(self, record: logging.LogRecord) -> str:
        line = {"time": record.created, "level": record.levelname, "message": record.getMessage()}
        if record.exc_info and (kind := record.exc_info[0]):
            frames = "".join(traceback.format_tb(record.exc_info[2]))
            line["exception"] = f"Traceback:\n{frames}{kind.__name__}"
        return orjson.dumps(line).decode()
