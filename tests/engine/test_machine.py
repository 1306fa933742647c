import os

import pytest

from pcaserve.engine.machine import usable_cpus, usable_memory

PHYSICAL = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
V1 = "5:memory:/pod/app\n4:cpu,cpuacct:/pod/app\n3:cpuset:/other\n1:name=systemd:/other\n0::/"
V2 = "0::/pod/app"
V1_UNLIMITED = 9223372036854771712


def machine(root, membership, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    if membership:
        files["proc/self/cgroup"] = membership
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def v1_quota(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        (None, {}, PHYSICAL),
        ("0::/", {"memory.max": 1000}, 1000),
        (V2, {"pod/app/memory.max": "max", "other/memory.max": 1}, PHYSICAL),
        (V2, {"pod/app/memory.max": "max", "pod/memory.max": 1000}, 1000),
        (V2, {"pod/app/memory.max": 500, "pod/memory.max": 1000}, 500),
        (V1, {"memory/pod/app/memory.limit_in_bytes": V1_UNLIMITED}, PHYSICAL),
        (V1, {"memory/pod/app/memory.limit_in_bytes": 1000}, 1000),
        (V1, {"memory/pod/memory.limit_in_bytes": 1000}, 1000),
        (V1, {"memory/other/memory.limit_in_bytes": 1000}, PHYSICAL),
        (V1, {"memory/memory.limit_in_bytes": 1000}, 1000),  # as Docker mounts it
        (V1, {"memory/memory.stat": "cache 1\nhierarchical_memory_limit 1000"}, 1000),
    ],
)
def test_memory(tmp_path, membership, files, limit):
    assert usable_memory(machine(tmp_path, membership, files)) == limit


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        (None, {}, 8),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        (V2, {"pod/app/cpu.max": "max 100000"}, 8),
        (V2, {"pod/app/cpu.max": "6400000 100000"}, 8),
        (V2, {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "250000 100000"}, 3),
        (V1, v1_quota("pod/app", -1), 8),
        (V1, v1_quota("pod/app", -1) | v1_quota("pod", 200000), 2),
        (V1, v1_quota("other", 100000), 8),
        (V1, v1_quota(".", 400000), 4),
    ],
)
def test_cpus(tmp_path, monkeypatch, membership, files, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    assert usable_cpus(machine(tmp_path, membership, files)) == cpus
