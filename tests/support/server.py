"""Real server processes on loopback, for the tests and the benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import redis


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


class Process:
    """A process in a group of its own, so that its children end with it."""

    def __init__(self, command, env=None, **popen):
        self.command, self.popen = [str(part) for part in command], popen
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PCASERVE_")}
        self.env |= env or {}
        self.output = tempfile.TemporaryFile()  # noqa: SIM115 (closed by __exit__)

    def is_ready(self):
        return True

    def start(self):
        self.process = subprocess.Popen(
            self.command,
            env=self.env,
            stdout=self.output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **self.popen,
        )
        wait_until(lambda: self.process.poll() is not None or self.is_ready(), self.command)
        assert self.process.poll() is None, self.log()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def log(self):
        size = os.fstat(self.output.fileno()).st_size
        return os.pread(self.output.fileno(), size, 0).decode(errors="replace")

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self.output.close()


class HttpServer(Process):
    def __init__(self, command, port, health="/healthz", **options):
        super().__init__(command, **options)
        self.port, self.health, self.url = port, health, f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, timeout=300, trust_env=False)

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.client.get(self.health).is_success
        return False

    def __exit__(self, *_):
        self.client.close()
        super().__exit__()


def pcaserve(store, *flags, workers=1, **options):
    port = free_port()
    command = [sys.executable, "-m", "pcaserve", "serve", "--port", port, "--store", store]
    return HttpServer([*command, "--workers", workers, *flags], port, **options)


def program(*names):
    """The first of these on PATH. Only outside CI may a test be skipped for want of one."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        assert not os.environ.get("CI"), f"{names[0]} must be installed"
        pytest.skip(f"{names[0]} isn't installed")
    return found


class TcpServer(Process):
    def __init__(self, command, port, **options):
        super().__init__(command, **options)
        self.port = port

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True
        return False


class RedisServer(TcpServer):
    def __init__(self, folder, *flags):
        port = free_port()
        command = [program("valkey-server", "redis-server"), "--bind", "127.0.0.1", "--port", port]
        durable = ["--dir", folder, "--appendonly", "yes", "--appendfsync", "always"]
        super().__init__([*command, *durable, *flags], port)
        self.url = f"redis://127.0.0.1:{port}"

    def is_ready(self):
        with suppress(redis.RedisError), redis.Redis.from_url(self.url) as client:
            return super().is_ready() and client.ping()
        return False


@contextmanager
def dask_cluster(workers=2):
    """A scheduler's address, and the worker processes."""
    port, python = free_port(), [sys.executable, "-m"]
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        scheduler = [*python, "distributed.cli.dask_scheduler", "--port", port, *local]
        running = stack.enter_context(TcpServer(scheduler, port))
        worker = [*python, "distributed.cli.dask_worker", address, "--nthreads", 1, "--no-nanny"]
        processes = [stack.enter_context(Process([*worker, *local])) for _ in range(workers)]
        wait_until(lambda: running.log().count("Register worker") == workers, "Dask's workers")
        yield address, processes


def hosted(factory, store, server="uvicorn", health="/healthz", **settings):
    """An ASGI factory on a server as it comes."""
    port = free_port()
    command = {
        "uvicorn": [factory, "--factory", "--port", port],
        "h11": [factory, "--factory", "--port", port, "--http", "h11", "--loop", "asyncio"],
        "hypercorn": [f"{factory}()", "--bind", f"127.0.0.1:{port}"],
    }[server]
    module = "hypercorn" if server == "hypercorn" else "uvicorn"
    env = {f"PCASERVE_{name.upper()}": str(value) for name, value in settings.items()}
    env |= {"PCASERVE_STORE": str(store), "PYTHONPATH": str(Path(__file__).parents[2])}
    return HttpServer([sys.executable, "-m", module, *command], port, health, env=env)
