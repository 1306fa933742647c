import subprocess
from contextlib import ExitStack

import pytest

from tests.support import faults
from tests.support.server import pcaserve


def test_killing_the_server(tmp_path):
    faults.server_kills(tmp_path, kills=3)


def test_killing_redis(tmp_path):
    faults.redis_kills(tmp_path, kills=3)


def test_a_full_disk(tmp_path):
    with ExitStack() as stack:
        try:
            stack.enter_context(faults.small_disk(tmp_path))
        except OSError, subprocess.CalledProcessError:
            pytest.skip("only root on Linux can mount a small disk")
        faults.full_disk(tmp_path)


def test_overload(tmp_path):
    with pcaserve(tmp_path, "--memory-mb", 400) as server:
        assert faults.overload(server, megabytes=20, rounds=2)["peak MB"] < 400


def test_a_mixed_load(tmp_path):
    faults.soak(tmp_path, seconds=2)
