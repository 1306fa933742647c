"""What a worker's requests share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pcaserve.settings import MB, Settings
from pcaserve.store.directory import DirectoryStore
from pcaserve.store.models import Models
from pcaserve.tables.table import Limits


@dataclass(frozen=True)
class Services:
    limits: Limits
    store: DirectoryStore
    models: Models

    @classmethod
    def open(cls, settings: Settings) -> Self:
        store = DirectoryStore(Path(settings.store).expanduser())
        limits = Limits(max_bytes=int(settings.max_body_mb * MB))
        return cls(limits, store, Models(store, int(settings.cache_mb * MB)))
