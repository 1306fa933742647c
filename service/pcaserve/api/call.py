"""One request, as a route sees it: its options, its model, its table, and what it may spend."""

import hashlib
from collections.abc import Sequence
from typing import TypeVar

from pcaserve.api import options as option_parser
from pcaserve.api.admission import Allowance, Ticket
from pcaserve.api.options import BodyOptions
from pcaserve.api.services import Services
from pcaserve.api.transfer import Pipe
from pcaserve.engine.options import Options
from pcaserve.errors import TooLargeError
from pcaserve.models.model import Model
from pcaserve.store.models import Models
from pcaserve.tables import formats, upload
from pcaserve.tables.columns import distinct_names
from pcaserve.tables.limits import Limits
from pcaserve.tables.selection import Selection
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Table

AnyOptions = TypeVar("AnyOptions", bound=Options)
TableOptions = TypeVar("TableOptions", bound=BodyOptions)

# Work is counted in multiply-adds. The loop takes a millisecond's worth, which a thread hop would
# only slow; past some 20 ms' worth, a request waits its turn for a CPU.
LOOP_WORK = 4e6
LIGHT_WORK = 2e8
WORK_PER_REPLY_CELL = 200


class NeedsThread(BaseException):
    """Raised on the event loop, before any lasting effect, to have the route rerun on a thread."""


class Call:
    # Most requests set few of these, and a class's defaults cost nothing.
    tenant = ""
    body: Body = b""
    pipe: Pipe | None = None  # the body, if it is streamed
    on_loop = True
    selection: Selection | None = None
    model_id: str | None = None
    _ticket: Ticket | None = None
    _limits: Limits | None = None
    _digest: "hashlib._Hash | None" = None

    def __init__(
        self, services: Services, path: dict[str, str], query: bytes, headers: dict[bytes, bytes]
    ) -> None:
        self.services, self.path, self.query, self.headers = services, path, query, headers
        self.warnings: list[dict[str, str]] = []

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    def options(self, kind: type[AnyOptions]) -> AnyOptions:
        """Those in the query."""
        return option_parser.from_query(kind, self.query)

    def warn(self, code: str, message: str) -> None:
        self.warnings.append({"code": code, "message": message})

    @property
    def models(self) -> Models:
        return self.services.models[self.tenant]

    def model(self) -> Model:
        """The one that the path names."""
        model = self.models.cached(self.path["id"])
        if model is None:
            self.leave_loop()
            model = self.models.load(self.path["id"])
        self.model_id = model.id
        return model

    def unwrapped(self) -> upload.Upload:
        """The body without its compression or its form."""
        content_type, encoding = self.header(b"content-type"), self.header(b"content-encoding")
        if upload.is_wrapped(self.body, content_type, encoding):
            self.leave_loop()
            found = upload.unwrap(self.body, content_type, encoding, self.limits)
        else:
            found = upload.Upload(self.body, content_type.partition(";")[0].strip().lower(), [])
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
        if not format.quick:
            self.leave_loop()
        table = format.codec.read(posted.body, options.also_missing(na_values), self.limits)
        if not self.on_loop:
            self.body = b""  # its memory is better spent on the work
        if table.names is not None and len(set(table.names)) < len(table.names):
            table.names = distinct_names(table.names)
            self.warn("duplicate_names", "Repeated column names were numbered: a, a.1, a.2.")
        return table, option_parser.with_body(options, table.options).also_missing(na_values)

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

    @property
    def limits(self) -> Limits:
        if self.on_loop:
            return self.services.limits
        if self._limits is None:
            most = self.services.limits.max_bytes
            self._limits = Allowance(most, ticket=self.ticket, body_bytes=len(self.body))
        return self._limits

    def leave_loop(self) -> None:
        if self.on_loop:
            raise NeedsThread

    def expect(self, rows: int, columns: int, depth: float = 0) -> None:
        """Announce a result of rows × columns cells, each costing `depth` multiply-adds."""
        work = rows * columns * (depth + WORK_PER_REPLY_CELL)
        if work > LOOP_WORK:
            self.leave_loop()
        self.limits.check(rows, columns, "answer")
        self.spend(work)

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
