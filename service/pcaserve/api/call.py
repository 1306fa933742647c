"""One request, as a route sees it: bytes in, Table, and a Reply out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from pcaserve.api import options as option_parser
from pcaserve.api.options import TableOptions
from pcaserve.api.replies import Reply, json_reply
from pcaserve.api.services import Services
from pcaserve.engine.arrays import Floats, finite
from pcaserve.engine.scaling import Options
from pcaserve.store.model import Model
from pcaserve.tables import formats
from pcaserve.tables.columns import ColumnOptions, Columns, choose, distinct_names, locate
from pcaserve.tables.formats import Body, Format
from pcaserve.tables.selection import Selection, select
from pcaserve.tables.table import Frame, Table

AnyOptions = TypeVar("AnyOptions", bound=Options)
RowOptions = TypeVar("RowOptions", bound=TableOptions)

# Multiply-adds that the event loop may do itself: about a millisecond, and less than a thread hop.
LOOP_WORK = 4_000_000
WORK_PER_REPLY_CELL = 200


class NeedsThread(BaseException):
    """Raised on the event loop, before any lasting effect, to have the route rerun on a thread."""


@dataclass(slots=True)
class Call:
    services: Services
    path: dict[str, str]
    query: bytes
    headers: dict[bytes, bytes]
    body: Body
    on_loop: bool
    warnings: list[dict[str, str]]
    selection: Selection | None = None
    model_id: str | None = None
    output: TableOptions | None = None

    def leave_loop(self) -> None:
        if self.on_loop:
            raise NeedsThread

    def expect(self, rows: int, columns: int, depth: int = 0) -> None:
        """Announce a result of rows × columns cells, each costing `depth` multiply-adds."""
        self.services.limits.check(rows, columns, "answer")
        if rows * columns * (depth + WORK_PER_REPLY_CELL) > LOOP_WORK:
            self.leave_loop()

    def warn(self, code: str, message: str) -> None:
        self.warnings.append({"code": code, "message": message})

    def options(self, kind: type[AnyOptions]) -> AnyOptions:
        return option_parser.from_query(kind, self.query)

    def model(self) -> Model:
        models = self.services.models
        model = models.cached(self.path["id"])
        if model is None:
            self.leave_loop()
            model = models.load(self.path["id"])
        self.model_id = model.id
        return model

    def read(self, kind: type[RowOptions]) -> tuple[Table, RowOptions]:
        """The posted table, and the options from wherever they were given."""
        options = self.options(kind)
        format = formats.identify(self.body, _media_type(self.headers.get(b"content-type", b"")))
        if not format.quick:
            self.leave_loop()
        table = format.codec.read(self.body, options, self.services.limits)
        if not self.on_loop:
            self.body = b""  # its memory is better spent on the work
        if table.names is not None and len(set(table.names)) < len(table.names):
            table.names = distinct_names(table.names)
            self.warn("duplicate_names", "Repeated column names were numbered: a, a.1, a.2.")
        self.output = options = option_parser.with_body(options, table.options)
        return table, options

    def choose(self, table: Table, options: ColumnOptions) -> Selection:
        """The columns that the caller wants analysed."""
        label = [] if options.label is None else [options.label]
        roles = dict.fromkeys(locate(table, label, "label"), "label")
        self.selection = select(table, choose(table, options, roles), roles)
        return self.selection

    def match(self, table: Table, columns: Columns) -> Selection:
        """The columns that a model analyses."""
        self.selection = select(table, columns.find_in(table))
        return self.selection

    def reply_format(self) -> Format | None:
        """The format in which the main matrix goes alone; None for JSON."""
        if self.output is not None and self.output.format:
            return formats.WRITABLE.get(self.output.format)
        return _preferred(self.headers.get(b"accept", b""))

    def reply(self, fields: dict[str, Any], main: str, names: Callable[[], Sequence[str]]) -> Reply:
        """`fields` as JSON, or `fields[main]` alone under the column `names`."""
        assert self.selection is not None
        assert self.output is not None
        if self.output.dtype == "float32" and main in fields:
            fields[main] = _as_float32(fields[main])
        if format := self.reply_format():
            frame = Frame(fields[main], names(), self.selection.labels())
            return Reply(format.codec.write(frame), 200, format.media_types[0])
        # A service that sends rows to a model one at a time doesn't pay for an empty report.
        if self.model_id is None or self.warnings or not self.selection.is_plain:
            fields["warnings"], fields["input"] = self.warnings, self.selection.report()
        if (index := self.selection.index()) is not None and len(fields.get(main, ())) == len(
            index
        ):
            fields["index"] = index
        return json_reply(fields)


@np.errstate(all="ignore")
def _as_float32(values: Floats) -> Floats:
    return finite(values.astype(np.float32), "answer, with dtype=float32,")


def _media_type(header: bytes) -> str:
    return header.partition(b";")[0].strip().lower().decode("latin-1")


@lru_cache(maxsize=64)
def _preferred(accept: bytes) -> Format | None:
    offers: dict[str, Format | None] = {f.media_types[0]: f for f in formats.WRITABLE.values()}
    offers["application/json"] = None
    best, best_quality = None, 0.0
    for item in accept.split(b","):
        try:
            quality = float(item.partition(b"q=")[2].partition(b";")[0] or 1)
        except ValueError:
            continue
        if _media_type(item) in offers and quality > best_quality:
            best, best_quality = offers[_media_type(item)], quality
    return best
