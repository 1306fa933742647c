"""Metrics and the access log. Neither holds a caller's data, key, query or model name."""

import asyncio
import itertools
import logging
import os
import re
import secrets
import sys
import time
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
FLUSH_BYTES = 3500
_CALLER_S_ID = re.compile(rb"[\w.-]{1,64}")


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
        self._id_prefix, self._count = secrets.token_hex(6), itertools.count(1)
        self._access_log, self._lines, self._is_due = access_log, bytearray(), False

    def request_id(self, headers: dict[bytes, bytes]) -> str:
        given = headers.get(b"x-request-id")
        if given and _CALLER_S_ID.fullmatch(given):
            return given.decode()
        return f"{self._id_prefix}-{next(self._count)}"

    def record(
        self,
        request_id: str,
        method: str,
        route: str,
        status: int,
        seconds: float,
        tenant: str,
        code: str | None,
    ) -> None:
        method = method if method in METHODS else "other"
        self._series(method, route, status).observe(seconds)
        if not self._access_log:
            return
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_later(0.1, self.flush)
        line = {
            "time": time.time(),
            "request_id": request_id,
            "tenant": tenant,
            "method": method,
            "route": route,
            "status": status,
            "code": code,
            "microseconds": int(seconds * 1e6),
        }
        self._lines += orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
        if len(self._lines) > FLUSH_BYTES:
            self._write()

    def flush(self) -> None:
        self._is_due = False
        self._write()

    def _write(self) -> None:
        lines, self._lines = self._lines, bytearray()
        if lines:
            with suppress(OSError):  # a full disk or a closed pipe must not fail requests
                os.write(sys.stdout.fileno(), lines)

    def exposition(self) -> bytes:
        registry = self._registry
        if SHARED_FOLDER in os.environ:
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)


class JsonFormatter(logging.Formatter):
    """An exception is logged by its type and place, since its message may quote a caller's data."""

    def format(self, record: logging.LogRecord) -> str:
        line = {"time": record.created, "level": record.levelname, "message": record.getMessage()}
        if record.exc_info and (kind := record.exc_info[0]):
            frames = "".join(traceback.format_tb(record.exc_info[2]))
            line["exception"] = f"Traceback:\n{frames}{kind.__name__}"
        return orjson.dumps(line).decode()
