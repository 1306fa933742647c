"""Kills, a full disk, overload and a soak, at length. It needs root on Linux, for a mount."""

import sys
import tempfile

from tests.support import faults
from tests.support.server import pcaserve


def full_disk(folder):
    with faults.small_disk(folder):
        return faults.full_disk(folder)


def overload(folder):
    with pcaserve(folder, "--memory-mb", 2000, workers=2) as server:
        figures = faults.overload(server, megabytes=100, rounds=5)
    assert figures["peak MB"] < 2000
    return figures


RUNS = {
    "server_kills": lambda folder: faults.server_kills(folder, kills=50),
    "redis_kills": lambda folder: faults.redis_kills(folder, kills=10),
    "full_disk": full_disk,
    "overload": overload,
    "soak": lambda folder: faults.soak(folder, seconds=600),
}

for name in sys.argv[1:] or RUNS:
    with tempfile.TemporaryDirectory() as scratch:
        print(name, RUNS[name](scratch), flush=True)
