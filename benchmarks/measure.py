"""Timing, memory, and the table of results."""

import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

ROUNDS = 5
WRK_SECONDS = 1


@dataclass
class Row:
    """Costs by contender: seconds a call, or bytes. Lower is better. `bare` is no peer."""

    name: str
    costs: dict[str, float]
    target: float
    unit: str = "ms"
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def ratio(self):
        peers = (cost for name, cost in self.costs.items() if name not in ("pcaserve", "bare"))
        return min(peers) / self.costs["pcaserve"]

    def __str__(self):
        others = "; ".join(f"{name} {self.show(name)}" for name in self.costs if name != "pcaserve")
        verdict = f"{self.target:.3g}×" + ("" if self.ratio >= self.target else " **missed**")
        cells = (self.name, self.show("pcaserve"), others, f"{self.ratio:.2f}×", verdict)
        return f"| {' | '.join(cells)} |"

    def show(self, name):
        cost = self.costs[name]
        figure = {"ms": cost * 1e3, "/s": 1 / cost, "MB": cost / 1e6}[self.unit]
        text = f"{figure:,.{0 if figure >= 20 else 1}f} {self.unit}".replace(" /", "/")
        return text + (f" ({self.notes[name]})" if name in self.notes else "")


HEADER = "| Work | pcaserve | Peers | Ratio | Target |\n|---|---|---|---|---|"


def alternate(calls, rounds=9):
    """Each call's median time. They take turns, so that a noisy minute falls on all alike."""
    times = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(0.15)  # OpenBLAS's threads spin for a while after a peer's call
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in times.items()}


def wrk(url, body, headers):
    """Seconds a request, and the 99th percentile of latency, on 8 connections."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(body)
        script = Path(folder, "post.lua")
        script.write_text(
            f'wrk.method = "POST"\nwrk.body = io.open("{folder}/body", "rb"):read("*a")'
        )
        flags = [f"-H{name}: {value}" for name, value in headers.items()]
        command = ["wrk", "-t1", "-c8", f"-d{WRK_SECONDS}s", "--timeout=30s", "--latency", *flags]
        output = subprocess.check_output([*command, "-s", script, url], text=True)
    assert "Non-2xx" not in output, output
    figure, unit = re.search(r"99%\s+([\d.]+)(\w+)", output).groups()
    rate = float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])
    return 1 / rate, float(figure) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]


def added_memory(server, call):
    """How far `call` raises the server's peak resident size above its size when idle (Linux)."""
    status = Path(f"/proc/{server.process.pid}/status")
    status.with_name("clear_refs").write_text("5")  # resets the peak
    idle = psutil.Process(server.process.pid).memory_info().rss
    call()
    peak = int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) * 1024
    return max(peak - idle, 0)


def assert_agree(ours, theirs, tolerance=1e-6):
    """The same matrix, up to each column's sign."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float).reshape(np.shape(ours))
    signs = np.where((ours * theirs).sum(axis=0) < 0, -1, 1)
    np.testing.assert_allclose(ours, theirs * signs, rtol=0, atol=tolerance * np.abs(theirs).max())
