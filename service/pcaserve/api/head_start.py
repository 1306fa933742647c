"""Parsing the rows of a large JSON body while the rest of it is still arriving."""

import asyncio
from concurrent.futures import Future

from pcaserve.api.services import Services
from pcaserve.tables import json
from pcaserve.tables.json_dense import Matrix
from pcaserve.tables.sources import Body

OPENING_BYTES = 1 << 16


class HeadStart:
    """It waits for nothing: it uses a spare CPU, and the memory that the upload reserved."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._arrived = self._seen = 0
        self._matrix: Matrix | None = None
        self._job: Future[None] | None = None

    def notice(self, body: Body, arrived: int) -> None:
        if self._matrix is None and self._arrived < OPENING_BYTES:
            self._matrix = json.find_matrix(body, min(arrived, OPENING_BYTES))
        self._arrived = arrived
        if self._matrix and (self._job is None or self._job.done()):
            self._job = self._services.threads.submit(self._catch_up, self._matrix, body)

    async def result(self) -> Matrix | None:
        if self._job:
            await asyncio.wrap_future(self._job)
        return self._matrix

    def _catch_up(self, matrix: Matrix, body: Body) -> None:
        cpus = self._services.admission.cpus
        if not cpus.acquire(blocking=False):
            return
        try:
            while self._seen < self._arrived:
                self._seen = self._arrived
                matrix.read_ahead(body, self._seen)
        finally:
            cpus.release()
