"""Deleting keys when their time is up. Readers check the time themselves; this frees the room."""

import time

from pcaserve.store.base import Store

FOLDER = ".expiry"
BATCH = 1000


def schedule(store: Store, key: str, seconds: float) -> None:
    """Call this before writing the key, so that a crash between the two leaves nothing behind."""
    store.put(f"{FOLDER}/{_stamp(seconds + 0.001)}+{key.replace('/', '+')}", b"1")


def sweep(store: Store) -> None:
    while names := store.names(FOLDER, _stamp(time.time()), BATCH):
        for name in names:
            store.delete(name.partition("+")[2].replace("+", "/"))
            store.delete(f"{FOLDER}/{name}")


def _stamp(seconds: float) -> str:
    return f"{int(seconds * 1000):015d}"
