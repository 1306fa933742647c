"""The package leaves its host's process as it found it."""

import subprocess
import sys

import pytest

STATE = """
import gc, logging, os, signal, threading, warnings
import numpy, scipy.linalg, threadpoolctl

def state():
    return {
        "blas": [each["num_threads"] for each in threadpoolctl.threadpool_info()],
        "environment": dict(os.environ),
        "cpus": os.sched_getaffinity(0),
        "numpy": numpy.geterr(),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
    }

threadpoolctl.threadpool_limits(2)
before = state()
"""
IMPORT_ALL = """
import importlib, pkgutil, pcaserve
for module in pkgutil.walk_packages(pcaserve.__path__, "pcaserve."):
    importlib.import_module(module.name)
assert threading.active_count() == 1
"""
FIT = """
import pcaserve
rows = numpy.random.default_rng(0).normal(size=(50_000, 50))
wanted = pcaserve.fit(rows).explained_variance
"""
FORK = """
if not (child := os.fork()):
    signal.alarm(30)
    os._exit(int((pcaserve.fit(rows).explained_variance != wanted).any()))
assert os.waitpid(child, 0)[1] == 0
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it asks for the CPU affinity")


@pytest.mark.parametrize("work", [IMPORT_ALL, FIT, FIT + FORK], ids=["import", "fit", "fork"])
def test_the_process_stays_as_it_was(work):
    script = f"{STATE}{work}assert state() == before, state()"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
