"""A request as an endpoint sees it. It reads its table, states its cost, and runs its work.

Where each of those happens is settled before it starts. What is small stays on the event loop,
where a thread would only slow it; the rest waits its turn for memory and a CPU.
"""

import asyncio
import hashlib
import io
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from pcaserve.api.body import BodyReader, Pipe, too_large
from pcaserve.api.services import Services
from pcaserve.engine.threads import one_blas_thread
from pcaserve.errors import InvalidError, TooLargeError, UnavailableError
from pcaserve.models.folding import Folded, fold_tables
from pcaserve.models.model import Model
from pcaserve.models.model_options import ModelOptions
from pcaserve.models.rows import Blank, MatchOptions
from pcaserve.models.work import Cost
from pcaserve.options import Options
from pcaserve.scheduling import tasks
from pcaserve.scheduling.tasks import Task
from pcaserve.settings import MB
from pcaserve.store.models import Models
from pcaserve.tables import formats, json_slices, json_text, reading, upload
from pcaserve.tables.columns import Columns
from pcaserve.tables.formats import Format
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.selection import Selection
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Table
from pcaserve.tables.upload import Upload

# The loop takes about a millisecond's worth. Past some 20 ms' worth, work waits for a CPU.
LOOP_WORK, LIGHT_WORK = 4e6, 2e8  # in multiply-adds
LOOP_BODY_BYTES, LIGHT_BODY_BYTES = MB // 2, MB
LOOP_CELLS = 1 << 16
LONG_WORK = 2e11  # some ten seconds of a CPU or more
BYTES_PER_BODY_BYTE = 3
STREAM_BYTES = 64 * MB  # what is fetched and parsed ahead
WATCH_SECONDS = 0.1
QUEUE_SECONDS = 5.0  # for memory


class ApiRequest(Request):
    # Most requests set few of these, and a class's defaults cost nothing.
    tenant = ""
    content: Body = b""
    pipe: Pipe | None = None  # the body, if it is streamed
    model_id: str | None = None
    reply_format: Format | None = None  # if not JSON
    is_small = True
    _body_bytes = 0
    _table: Table | None = None  # until its memory has been counted
    _lease: memoryview | None = None  # keeps the buffer of a large body from being lent again
    _task: Task | None = None
    _watcher: asyncio.Task[None] | None = None
    _digest: hashlib._Hash | None = None

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.services: Services = scope["app"].services
        self.raw_headers: dict[bytes, bytes] = dict(scope["headers"])
        self.media_type, self._charset = formats.type_and_charset(self.header(b"content-type"))
        self.limits = self.services.limits
        self.services.keep_chores_running()

    def header(self, name: bytes) -> str:
        return self.raw_headers.get(name, b"").decode("latin-1")

    def path_to(self, path: str) -> str:
        """With any prefix of a proxy, or of the application that this one is mounted in."""
        root = self.scope.get("root_path")
        return quote(root.rstrip("/")) + path if root else path

    @property
    def models(self) -> Models:
        return self.services.models[self.tenant]

    @property
    def idempotency_key(self) -> bytes | None:
        return self.raw_headers.get(b"idempotency-key")

    @property
    def route_path(self) -> str:
        return str(self.scope["route"].path)

    def fingerprint(self) -> str:
        """Equal for a request and its retry, even if the form's boundary is new."""
        body = self._digest or hashlib.sha256(self.content)
        place = repr((self.path_params, self.scope["query_string"]))
        return hashlib.sha256(place.encode() + body.digest()).hexdigest()

    # Receiving.

    async def receive_body(self) -> None:
        reader, limit = self._reader(), self.services.limits.max_bytes
        if reader.length > limit:
            raise too_large(limit)
        if reader.length * BYTES_PER_BODY_BYTE > tasks.FREE_BYTES:
            await self.task.reserve_soon(reader.length * BYTES_PER_BODY_BYTE)
        body, more = await reader.read(reader.length or LOOP_BODY_BYTES)
        if more:  # of unknown length, so memory is reserved as it is needed
            body = bytearray(body)
            while more and len(body) <= limit:
                await self.task.reserve_soon((len(body) + MB) * BYTES_PER_BODY_BYTE)
                piece, more = await reader.read(MB)
                body += piece
        if len(body) > limit:
            raise too_large(limit)
        self.content = body
        self._body_bytes = len(body)
        self._lease = reader.lease
        self.is_small = len(body) <= LOOP_BODY_BYTES
        if not self.is_small:
            await self.hold(len(body))

    async def open_stream(self) -> None:
        reader, limit = self._reader(), int(self.services.settings.max_stream_mb * MB)
        if reader.length > limit:
            raise too_large(limit, "--max-stream-mb")
        await self.hold(min(STREAM_BYTES, self.task.memory.budget // 2))
        self.pipe = Pipe(reader, limit)
        self.is_small = False
        if self.idempotency_key is not None:
            self._digest = hashlib.sha256()
            self.pipe.observer = self._digest.update

    def _reader(self) -> BodyReader:
        length = int(self.raw_headers.get(b"content-length", 0))
        return BodyReader(self.scope, self.receive, length, self.services.stalls)

    # Reading.

    async def model(self, name: str) -> Model:
        """The one that the reply is about."""
        model = await self.load_model(name)
        self.model_id = model.id
        return model

    async def load_model(self, name: str) -> Model:
        return self.models.load_quickly(name) or await self.wait_for(self.models.load, name)

    async def read[T](self, decode: Callable[[Upload], T], *, is_quick: bool = True) -> T:
        """What `decode` makes of the body, once that is out of any form or compression."""
        if is_quick and self.is_small and not self._is_wrapped():
            return decode(self._noted(Upload(self.content, self.media_type, (), self._charset)))
        is_light = self._body_bytes <= LIGHT_BODY_BYTES
        return await self._on_thread(lambda: decode(self._noted(self._unwrapped())), is_light)

    async def skim(self) -> None:
        """Read the body only for its fingerprint."""

        def drain(pipe: Pipe) -> None:
            while pipe.read(MB):
                pass

        if pipe := self.pipe:
            await self._on_thread(lambda: drain(pipe), is_light=False)
        else:
            await self.read(lambda file: None)

    async def read_options[AnyOptions: Options](
        self, kind: type[AnyOptions], in_query: Options
    ) -> AnyOptions:
        """A body that is nothing but options."""

        def decode(file: Upload) -> AnyOptions:
            self.limits.reserve(json_slices.BYTES_PER_PARSED_BYTE * len(file.body))
            given = json_text.parse(file.body)
            if not isinstance(given, dict):
                raise InvalidError("invalid_option", "The body must be a JSON object.")
            return kind.of(given, strict=True).joined(in_query)

        return await self.read(decode)

    def read_table[T, Reading: ReadOptions](
        self, options: Reading, take: Callable[[Table, Reading], T], known: Columns | None = None
    ) -> Awaitable[tuple[T, Reading]]:
        """What `take` makes of the posted table, and the options from every place."""
        format = formats.if_quick(self.content, self.media_type) if self.is_small else None

        def decode(file: Upload) -> tuple[T, Reading]:
            table, given = reading.read(file, options, self.limits, known, format)
            self.content = file.body = b""  # their memory is better spent on the work
            self._lease, self._table = None, table
            if table.values.size > LOOP_CELLS:
                self.is_small = False
            self.choose_format(given.if_present("format"))
            return take(table, given), given

        return self.read(decode, is_quick=format is not None)

    def read_rows[Matching: MatchOptions](
        self, model: Model, options: Matching, blank: Blank = "fill"
    ) -> Awaitable[tuple[Selection, Matching]]:
        """The posted rows that a model is to be applied to, and the options from every place."""
        return self.read_table(
            options, lambda table, given: model.match(table, given, blank), model.columns
        )

    def choose_format(self, name: str | None) -> None:
        self.reply_format = formats.for_reply(name, self.raw_headers.get(b"accept", b""))

    async def read_stream(
        self, how: ReadOptions, options: ModelOptions, columns: Columns | None = None
    ) -> Folded:
        """The rows, summarized as they arrive."""

        def fold() -> Folded:
            assert self.pipe is not None
            limits = self.limits
            file, content_type = io.BufferedReader(self.pipe), self.header(b"content-type")
            tables = reading.read_batches(file, content_type, how, limits, columns)
            return fold_tables(tables, options, limits, columns, of_model=bool(columns))

        folded = await self._on_thread(fold, is_light=False)
        if self.pipe:
            self.pipe.close()
        return folded

    def _is_wrapped(self) -> bool:
        is_encoded = b"content-encoding" in self.raw_headers
        return is_encoded or upload.is_wrapped(self.content, self.media_type)

    def _unwrapped(self) -> Upload:
        content_type, encoding = self.header(b"content-type"), self.header(b"content-encoding")
        return upload.unwrap(self.content, content_type, encoding, self.limits)

    def _noted(self, file: Upload) -> Upload:
        if b"idempotency-key" in self.raw_headers:
            self._digest = hashlib.sha256(file.body)
            self._digest.update(repr(list(file.fields) or ()).encode())
            self._digest.update(file.labels.body if file.labels else b"")
        return file

    # Running.

    async def run[T](self, cost: Cost, work: Callable[[], T], *, waits: bool = False) -> T:
        """Refuse the work, or do it, once. It `waits` if it uses the store."""
        self.limits.check_shape(cost.rows, cost.columns, "answer")
        if cost.work > (most := self.services.settings.max_work):
            raise TooLargeError(
                "too_much_work",
                f"This would take about {cost.work:.1e} multiply-adds; the limit is {most:.1e}."
                " Send less, ask for fewer components, or raise --max-work.",
            )
        format = self.reply_format
        is_quick = cost.work <= LOOP_WORK and (not format or format.writes_quickly(cost.columns))
        if is_quick and self.is_small and not waits:
            return work()
        self.is_small = False

        if cost.work > LONG_WORK:
            self.services.scheduler.note_as_long(self.task, _stopping())
        if table := self._table:  # with its analysed columns, which may be a copy
            self._table = None
            self.task.held_bytes = int(2.2 * table.values.nbytes) + table.label_bytes()
        # Any wait for memory is here, where it holds no thread.
        await self.task.reserve_soon(self.task.held_bytes + int(cost.bytes))

        def reserved() -> T:
            tasks.reserve(cost.bytes)  # so that what the work reserves later adds to it
            return work()

        return await self._on_thread(reserved, is_light=cost.work <= LIGHT_WORK)

    async def hold(self, size: int) -> None:
        """Reserve memory for something that the request keeps."""
        self.task.held_bytes += size
        await self.task.reserve_soon(self.task.held_bytes)

    async def wait_for[T](self, call: Callable[..., T], *arguments: Any) -> T:
        """A call that waits on the store."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self.services.store_threads, call, *arguments)

    async def _on_thread[T](self, work: Callable[[], T], is_light: bool) -> T:
        def on_one_blas_thread() -> T:
            with one_blas_thread():
                return work()

        # Most work is over before a watcher would be worth starting.
        timer = asyncio.get_running_loop().call_later(WATCH_SECONDS, self._start_watching)
        try:
            return await self.services.scheduler.run(
                self.task, on_one_blas_thread, is_light=is_light
            )
        finally:
            timer.cancel()

    def _start_watching(self) -> None:
        if self.pipe is None or self.pipe.closed:  # or else its reader is told
            self._watcher = self._watcher or asyncio.create_task(self._stop_when_client_goes())

    async def _stop_when_client_goes(self) -> None:
        if (await self.receive())["type"] == "http.disconnect":
            self.task.stop(ClientDisconnect())

    @property
    def task(self) -> Task:
        if self._task is None:
            self._task = self.services.scheduler.task(self.tenant, QUEUE_SECONDS)
        return self._task

    def release(self) -> None:
        if self._task:
            self._task.close()
        if self._watcher:
            self._watcher.cancel()
        if self.pipe:
            self.pipe.close()


def _stopping() -> UnavailableError:
    return UnavailableError("stopping", "The server is stopping. Send this again.")
