"""A directory on a volume that is no local disk."""

from concurrent.futures import ThreadPoolExecutor

from pcaserve.store.directory import DirectoryStore
from tests.store.conftest import volume_without_hard_links


def test_a_value_can_be_read_while_it_is_replaced(tmp_path):
    values = [b"old" * 30, b"new" * 30]
    with volume_without_hard_links(tmp_path) as mount, ThreadPoolExecutor(1) as pool:
        store = DirectoryStore(mount)
        store.put("aliases/current", values[0])
        writing = pool.submit(lambda: [store.put("aliases/current", each) for each in values * 500])
        seen = set()
        while not writing.done():
            seen.add(store.get("aliases/current"))
        writing.result()
    assert seen == set(values)
