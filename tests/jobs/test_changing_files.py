"""A file that changes under a job never gives a model."""

import os
from itertools import count

import numpy as np
import pytest

from pcaserve.errors import PcaserveError
from pcaserve.jobs import plan
from pcaserve.jobs.files import find
from tests.jobs.running import fit_here
from tests.support.api import npy

ROWS = np.random.default_rng(0).normal(size=(300_000, 5))  # several batches
LONG_AGO = (1e9, 1e9)


def overwrite(path):
    """With the same size and the same valid layout, so that no reader can tell."""
    path.write_bytes(npy(ROWS + 100))


def overwrite_keeping_the_time(path):
    overwrite(path)
    os.utime(path, LONG_AGO)


def shorten(path):
    path.write_bytes(npy(ROWS[:10]))


def delete(path):
    path.unlink()


@pytest.fixture
def path(root, tmp_path):
    path = root / f"{tmp_path.name}.npy"
    path.write_bytes(npy(ROWS))
    os.utime(path, LONG_AGO)
    yield path
    path.unlink(missing_ok=True)


@pytest.fixture(params=["disk", "s3"])
def found(request, root, path):
    if request.param == "disk":
        return find(str(root), path.name)
    request.getfixturevalue("s3")
    return find("s3://root", path.name)


def assert_fails(found, **options):
    with pytest.raises(PcaserveError) as caught:
        fit_here(found, **options)
    assert (caught.value.code, caught.value.file) == ("file_changed", found[0].name)


@pytest.mark.parametrize("change", [overwrite, shorten, delete])
def test_after_the_listing(path, found, change):
    change(path)
    assert_fails(found)


@pytest.mark.parametrize("options", [{}, {"max_rows": 250_000}], ids=["all", "max_rows"])
@pytest.mark.parametrize("change", [overwrite, overwrite_keeping_the_time, shorten, delete])
def test_between_two_batches(path, found, monkeypatch, change, options):
    read_batches, readings = plan.read_batches, count()

    def interrupted(*arguments):
        is_for_the_fit = next(readings) == 1  # the first reading only finds the columns
        batches = read_batches(*arguments)
        yield next(batches)
        if is_for_the_fit:
            change(path)
        yield from batches

    monkeypatch.setattr(plan, "read_batches", interrupted)
    assert_fails(found, **options)
