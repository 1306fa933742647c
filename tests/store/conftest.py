import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.server import Process, RedisServer, program, wait_until


@contextmanager
def volume_without_hard_links(folder):
    """A FUSE mount, like those of object stores and file shares."""
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("this user can't mount with FUSE")
    files, mount, unmount = folder / "files", folder / "mount", program("fusermount3")
    files.mkdir()
    mount.mkdir()
    with Process([program("rclone"), "mount", files, mount, "--config", ""]) as rclone:
        wait_until(lambda: mount.is_mount() or rclone.process.poll() is not None, "the mount")
        if not mount.is_mount():
            assert not os.environ.get("CI"), rclone.log()
            pytest.skip(f"rclone can't mount here: {rclone.log()}")
        try:
            yield mount
        finally:
            subprocess.run([unmount, "-uz", mount], check=True)


@pytest.fixture(scope="module", params=["directory", "no hard links", "redis"])
def location(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    if request.param == "directory":
        yield str(folder)
    elif request.param == "no hard links":
        with volume_without_hard_links(folder) as mount:
            yield str(mount)
    else:
        with RedisServer(folder) as redis:
            yield redis.url
