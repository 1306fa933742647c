"""Arrow's stream format, and its file format (Feather 2), which is a stream with a footer."""

import io
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa

from pcaserve.errors import InvalidError, UnreadableError, UnsupportedError
from pcaserve.tables.batches import in_step, join
from pcaserve.tables.columnar import arrow_sizes, reading, writing
from pcaserve.tables.formats import Chunks
from pcaserve.tables.limits import LABEL_BYTES, Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body, Source, read_fully
from pcaserve.tables.table import Frame, Table, distinct_names

_FILE_MAGIC = b"ARROW1\0\0"
_HEAD_BYTES = 72
_CONTINUATION = b"\xff\xff\xff\xff"


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    with reading.refusing("invalid_arrow", "Arrow"):
        stream = _stream_in(pa.py_buffer(body))
        # All the headers first, so that a table that is too large is refused before any work.
        source = pa.BufferReader(stream)
        for _ in _checked(pa.ipc.MessageReader.open_stream(source), limits, whole=True):
            pass
        if body[:8] != _FILE_MAGIC:
            _check_ended(source)
        batches = pa.ipc.open_stream(stream)
        return join(in_step(reading.tables(batches, batches.schema, options, limits, True)), limits)


def read_frame(frame: Any, options: ReadOptions, limits: Limits) -> Table:
    """An Arrow or pandas table, or any other that Arrow takes."""
    try:
        if hasattr(frame, "iloc"):  # Arrow wants a pandas table's names distinct, and as text
            frame = frame.set_axis(distinct_names(list(map(str, frame.columns))), axis=1)
        table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InvalidError("not_a_table", f"The table can't be read: {error}") from None
    parts = reading.tables(table.to_batches(), table.schema, options, limits, True)
    return join(in_step(parts), limits)


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    head = read_fully(file, _HEAD_BYTES)
    if is_file := head.startswith(_FILE_MAGIC):
        if (start := _stream_start(head)) is None:
            raise UnsupportedError(
                "not_streamable", "This Arrow file can't be read in order. Write an Arrow stream."
            )
        head = head[start:]
    source = _Capped(head, file, limits)
    with reading.refusing("invalid_arrow", "Arrow"):
        found = pa.ipc.MessageReader.open_stream(source)
        batches = pa.ipc.open_stream(_Replay(_checked(found, limits, whole=False)))
        yield from in_step(reading.tables(batches, batches.schema, options, limits, False))
        if not is_file:
            _check_ended(source)
        elif not _last_bytes(source).endswith(_FILE_MAGIC[:6]):
            raise EOFError


def _check_ended(file: Source) -> None:
    if file.read(1):
        raise UnreadableError(
            "invalid_arrow", "More follows the end of the Arrow stream. Send one stream only."
        )


def _last_bytes(file: Source) -> bytes:
    last = b""
    while piece := file.read(1 << 16):
        last = last[-8:] + piece
    return last


def _stream_start(head: bytes) -> int | None:
    """Where a file's stream starts, after the padding."""
    start = head.find(_CONTINUATION)
    return start if start >= 0 and not head[8:start].strip(b"\0") else None


def write(frame: Frame) -> Chunks:
    return writing.chunks(frame, pa.ipc.new_stream)


def _stream_in(body: Any) -> Any:
    """A file is read as the stream within it: its footer could point at unchecked bytes."""
    if body[:8].to_pybytes() != _FILE_MAGIC:
        return body
    schema = pa.ipc.open_file(body).schema
    if start := _stream_start(body[:_HEAD_BYTES].to_pybytes()):
        return body[start:]
    # Polars leaves the schema unframed, and puts dictionaries after the batches that use them.
    found = pa.ipc.MessageReader.open_stream(body[_first_message(bytes(body)) :])
    ordered = [schema, *sorted(found, key=lambda message: message.type != "dictionary")]
    return pa.py_buffer(b"".join(part.serialize() for part in ordered))


def _first_message(body: bytes) -> int:
    at = 8
    for _ in range(1000):
        at = body.index(_CONTINUATION, at + 1)
        try:
            pa.ipc.read_message(pa.py_buffer(body)[at:])
        except (pa.ArrowException, OSError, EOFError):
            continue
        return at
    raise ValueError


def _checked(found: Iterable[Any], limits: Limits, whole: bool) -> Iterator[Any]:
    """The limits hold for each message or, with `whole`, for all together."""
    rows = cells = size = width = labels = 0
    for message in found:
        if message.type == "schema":
            kinds = [reading.value_type(kind) for kind in pa.ipc.read_schema(message).types]
            width = sum(getattr(kind, "list_size", 1) for kind in kinds)
            labels = sum(not (reading.is_number(k) or reading.is_vector(k)) for k in kinds)
        declared = arrow_sizes.size(message)
        rows, cells, size = (a + b for a, b in zip((rows, cells, size), declared, strict=True))
        limits.check(rows, width)
        limits.check(cells // 2, 1)  # a list's own entries count beside its numbers
        limits.check_expansion(size)
        limits.check_text(rows * labels * LABEL_BYTES)
        yield message
        if not whole and message.type != "dictionary":
            rows, cells, size = 0, cells - declared.cells, size - declared.bytes


class _Capped(io.RawIOBase):
    """A file that won't be asked for more than the limit, whatever a message claims."""

    def __init__(self, head: bytes, rest: BinaryIO, limits: Limits) -> None:
        self._head, self._rest, self._limits = io.BytesIO(head), rest, limits

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        self._limits.check_expansion(size)
        start = self._head.read(size)
        return start + read_fully(self._rest, size - len(start))


class _Replay(io.RawIOBase):
    """Messages as a stream again. pyarrow never reads across the end of one."""

    def __init__(self, found: Iterator[Any]) -> None:
        self._found, self._rest = found, memoryview(b"")

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if size and not self._rest and (message := next(self._found, None)) is not None:
            self._rest = memoryview(message.serialize())
        piece, self._rest = self._rest[:size], self._rest[size:]
        return bytes(piece)
