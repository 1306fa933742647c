"""How much of the machine this process may use, within the limits of its cgroups."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path("/")


def usable_memory(root: Path = ROOT) -> int:
    """In bytes. `root` is the folder that holds `proc` and `sys`."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _cgroups("memory", root):
        limits += _numbers(group / "memory.max")  # cgroup v2
        limits += _numbers(group / "memory.limit_in_bytes")  # v1
        # v1 also tells the limit of the parents that a container can't see.
        for line in _lines(group / "memory.stat"):
            name, _, value = line.partition(" ")
            if name == "hierarchical_memory_limit":
                limits.append(int(value))
    return min(limits)


@cache
def usable_cpus(root: Path = ROOT) -> int:
    """Within the process's affinity, and its quota rounded up."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    for group in _cgroups("cpu", root):
        in_v2 = _numbers(group / "cpu.max")
        in_v1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match in_v2 or in_v1:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limits)


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """The folders of this process's cgroup and of its parents, whose limits all apply.

    Some may not exist: a container often has its own cgroup mounted as the topmost.
    """
    for line in _lines(root / "proc/self/cgroup"):
        _, controllers, path = line.split(":", 2)
        is_v2 = not controllers
        if is_v2 or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / ("" if is_v2 else controller)
            own = Path(path.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))


def _numbers(file: Path) -> list[int]:
    """Leaves out "max" and -1, which stand for no limit."""
    return [int(word) for line in _lines(file) for word in line.split() if word.isdigit()]


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []
