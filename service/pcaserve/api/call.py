"""One request, as a route sees it: its options, its model, its table, and what it may spend."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

from pcaserve.api import options as option_parser
from pcaserve.api.admission import Allowance, Ticket
from pcaserve.api.intake import Pipe
from pcaserve.api.options import BodyOptions
from pcaserve.api.services import Services
from pcaserve.engine.options import Options
from pcaserve.errors import TooLargeError
from pcaserve.models.model import Model
from pcaserve.models.notices import as_warnings
from pcaserve.store.models import Models
from pcaserve.tables import formats, json, upload
from pcaserve.tables.formats import Format
from pcaserve.tables.json_dense import Matrix
from pcaserve.tables.limits import Limits
from pcaserve.tables.selection import Selection
from pcaserve.tables.sources import Body
from pcaserve.tables.table import REPEATED_NAMES, Table

AnyOptions = TypeVar("AnyOptions", bound=Options)
TableOptions = TypeVar("TableOptions", bound=BodyOptions)

# Work is counted in multiply-adds. The loop takes a millisecond's worth, which a thread hop would
# only slow; past some 20 ms' worth, a request waits its turn for a CPU.
LOOP_WORK = 4e6
LIGHT_WORK = 2e8
WORK_PER_REPLY_CELL = 200
_LOOP_LIMITS = Limits(max_bytes=1 << 18)


class NeedsThread(BaseException):
    """Raised on the event loop, before any lasting effect, to have the route rerun on a thread."""


@lru_cache(maxsize=64)
def _media_type(content_type: bytes) -> str:
    return formats.media_type_in(content_type.decode("latin-1"))


def _read_quickly(format: Format, body: Body, options: BodyOptions, limits: Limits) -> Table:
    if not format.is_quick(len(body)):
        raise NeedsThread
    try:  # a small body may be compressed
        small = limits.max_bytes < _LOOP_LIMITS.max_bytes
        return format.codec.read(body, options, limits if small else _LOOP_LIMITS)
    except TooLargeError:
        raise NeedsThread from None


class Call:
    # Most requests set few of these, and a class's defaults cost nothing.
    tenant = ""
    body: Body = b""
    pipe: Pipe | None = None  # the body, if it is streamed
    begun: Matrix | None = None  # the rows that were parsed as they arrived
    on_loop = True
    selection: Selection | None = None
    model_id: str | None = None
    _ticket: Ticket | None = None
    _digest: "hashlib._Hash | None" = None

    def __init__(
        self, services: Services, path: dict[str, str], query: bytes, headers: dict[bytes, bytes]
    ) -> None:
        self.services, self.path, self.query, self.headers = services, path, query, headers
        self.media_type = _media_type(headers.get(b"content-type", b""))
        self.limits = services.limits
        self.warnings: list[dict[str, str]] = []

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    def options(self, kind: type[AnyOptions]) -> AnyOptions:
        """Those in the query."""
        return option_parser.from_query(kind, self.query)  # type: ignore[return-value]

    def warn(self, notices: Iterable[tuple[str, str]]) -> None:
        self.warnings += as_warnings(notices)

    @property
    def models(self) -> Models:
        return self.services.models[self.tenant]

    def model(self) -> Model:
        """The one that the path names."""
        models, name = self.models, self.path["id"]
        if (model := models.load_quickly(name)) is None:
            self.leave_loop()
            model = models.load(name)
        self.model_id = model.id
        return model

    @property
    def is_bare(self) -> bool:
        """Whether the headers declare no form or compression around the table."""
        return not upload.is_wrapped(b"", self.media_type, self.header(b"content-encoding"))

    def unwrapped(self) -> upload.Upload:
        """The body without its compression or its form."""
        encoding = self.header(b"content-encoding")
        if upload.is_wrapped(self.body, self.media_type, encoding):
            self.leave_loop()
            found = upload.unwrap(self.body, self.header(b"content-type"), encoding, self.limits)
        else:
            found = upload.Upload(self.body, self.media_type)
        if b"idempotency-key" in self.headers:
            self._digest = hashlib.sha256(found.body)
            self._digest.update(repr(found.fields).encode())
        return found

    def read(
        self, kind: type[TableOptions], na_values: Sequence[str] = ()
    ) -> tuple[Table, TableOptions]:
        """The posted table, and the options from wherever they were given."""
        options, posted = self.options(kind), self.unwrapped()
        if posted.fields:
            options = option_parser.merged(options, option_parser.from_text(kind, posted.fields))
        format = formats.identify(posted.body, posted.media_type)
        applied = options.also_missing(na_values)
        if self.on_loop:
            table = _read_quickly(format, posted.body, applied, self.limits)
        else:
            if format is formats.JSON and posted.body is self.body:
                table = json.read(posted.body, applied, self.limits, self.begun)
            else:
                table = format.codec.read(posted.body, applied, self.limits)
            self.body, self.begun = b"", None  # their memory is better spent on the work
        if table.options:
            applied = option_parser.with_body(options, table.options).also_missing(na_values)
        if table.number_repeated_names():
            self.warn([REPEATED_NAMES])
        return table, applied

    def stream(self) -> Pipe:
        assert self.pipe is not None
        if b"idempotency-key" in self.headers:
            self._digest = hashlib.sha256()
            self.pipe.observer = self._digest.update
        return self.pipe

    def fingerprint(self) -> str:
        """Equal for a request and its retry, even if the form's boundary is new."""
        body = self._digest or hashlib.sha256(self.body)
        return hashlib.sha256(repr((self.path, self.query)).encode() + body.digest()).hexdigest()

    @property
    def ticket(self) -> Ticket:
        if self._ticket is None:
            self._ticket = Ticket(self.services.admission)
        return self._ticket

    def move_to_thread(self) -> None:
        """Start afresh, where a request may wait for the memory that it needs."""
        self.on_loop, self.warnings = False, []
        most = self.limits.max_bytes
        self.limits = Allowance(most, ticket=self.ticket, body_bytes=len(self.body))

    def leave_loop(self) -> None:
        if self.on_loop:
            raise NeedsThread

    def expect(self, rows: int, columns: int, depth: float = 0) -> None:
        """Announce a result of rows × columns cells, each costing `depth` multiply-adds."""
        self.limits.check(rows, columns, "answer")
        self.spend(rows * columns * (depth + WORK_PER_REPLY_CELL))

    def spend(self, work: float) -> None:
        if work > (most := self.services.settings.max_work):
            raise TooLargeError(
                "too_much_work",
                f"This would take about {work:.1e} multiply-adds; the limit is {most:.1e}."
                " Send less, ask for fewer components, or raise --max-work.",
            )
        if work > LOOP_WORK:
            self.leave_loop()
        if work > LIGHT_WORK:
            self.ticket.take_cpu()

    def close(self) -> None:
        if self._ticket:
            self._ticket.release()
        if self.pipe:
            self.pipe.close()
