"""Arrow's stream format, and its file format (Feather 2), which is a stream with a footer."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa

from pcaserve.errors import InvalidError, UnreadableError, UnsupportedError
from pcaserve.tables.columnar import arrow_sizes, reading, writing
from pcaserve.tables.formats import Chunks
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body, Source, read_fully
from pcaserve.tables.table import Frame, Table, distinct_names

_FILE_MAGIC = b"ARROW1\0\0"
_HEAD_BYTES = 72
_CONTINUATION = b"\xff\xff\xff\xff"  # the marker that starts each message
_MOST_FALSE_MARKERS = 1000


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    with reading.refusing("invalid_arrow", "Arrow"):
        stream = _stream_in(pa.py_buffer(body))
        source = pa.BufferReader(stream)
        rows = _checked_rows(source, options.max_rows, limits)
        if body[:8] != _FILE_MAGIC and not _has_enough(rows, options.max_rows):
            _check_ended(source)
        batches = pa.ipc.open_stream(stream)
        return reading.whole(batches, batches.schema, rows, options, limits)


def declared_bytes(body: Body) -> int:
    with reading.refusing("invalid_arrow", "Arrow"):
        messages = pa.ipc.MessageReader.open_stream(_stream_in(pa.py_buffer(body)))
        return sum(arrow_sizes.size(message).bytes for message in messages)


def read_frame(frame: Any, options: ReadOptions, limits: Limits) -> Table:
    """An Arrow or pandas table, or any other that Arrow takes."""
    try:
        if hasattr(frame, "iloc"):  # Arrow wants a pandas table's names distinct, and as text
            names = distinct_names(list(map(str, frame.columns)))
            frame = frame.iloc[: options.max_rows].set_axis(names, axis=1)
        table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InvalidError("not_a_table", f"The table can't be read: {error}") from None
    return reading.whole(table.to_batches(), table.schema, table.num_rows, options, limits)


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
        batches = pa.ipc.open_stream(_Replay(_checked_messages(source, limits)))
        rows = 0
        for table in reading.streamed(batches, batches.schema, options, limits):
            rows += len(table.values)
            yield table
        if _has_enough(rows, options.max_rows):
            return
        if not is_file:
            _check_ended(source)
        elif not _last_bytes(source).endswith(_FILE_MAGIC[:6]):
            raise EOFError


def write(frame: Frame) -> Chunks:
    return writing.chunks(frame, pa.ipc.new_stream)


def _checked_rows(source: Any, max_rows: int | None, limits: Limits) -> int:
    """The rows in the batches that will be read. The limit holds for all of those together."""
    rows = size = 0
    for message in pa.ipc.MessageReader.open_stream(source):
        declared = arrow_sizes.size(message)
        rows += declared.rows
        size += declared.bytes
        limits.check_expansion(size)
        if _has_enough(rows, max_rows):
            break
    limits.reserve(size)
    return rows


def _checked_messages(source: Any, limits: Limits) -> Iterator[Any]:
    """The limit holds for each batch, together with the dictionaries, which stay in memory."""
    dictionary_bytes = 0
    for message in pa.ipc.MessageReader.open_stream(source):
        size = arrow_sizes.size(message).bytes
        limits.check_expansion(dictionary_bytes + size)
        limits.reserve(dictionary_bytes + size)
        if message.type == "dictionary":
            dictionary_bytes += size
        yield message


def _has_enough(rows: int, max_rows: int | None) -> bool:
    return max_rows is not None and rows >= max_rows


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


def _stream_in(body: Any) -> Any:
    """A file is read as the stream within it: its footer could point at unchecked bytes."""
    if body[:8].to_pybytes() != _FILE_MAGIC:
        return body
    schema = pa.ipc.open_file(body).schema
    if start := _stream_start(body[:_HEAD_BYTES].to_pybytes()):
        return body[start:]
    # Polars leaves the schema unframed, and puts dictionaries after the batches that use them.
    messages = pa.ipc.MessageReader.open_stream(body[_first_message(bytes(body)) :])
    ordered = [schema, *sorted(messages, key=lambda message: message.type != "dictionary")]
    return pa.py_buffer(b"".join(part.serialize() for part in ordered))


def _first_message(body: bytes) -> int:
    """The schema before it may hold the marker's bytes by chance."""
    at = len(_FILE_MAGIC)
    for _ in range(_MOST_FALSE_MARKERS):
        at = body.index(_CONTINUATION, at + 1)
        try:
            pa.ipc.read_message(pa.py_buffer(body)[at:])
        except pa.ArrowException, OSError, EOFError:
            continue
        return at
    raise ValueError


class _Capped(io.RawIOBase):
    """A file that won't be asked for more than the limit, whatever a message claims."""

    def __init__(self, head: bytes, rest: BinaryIO, limits: Limits) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest
        self._limits = limits

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        self._limits.check_expansion(size)
        start = self._head.read(size)
        return start + read_fully(self._rest, size - len(start))


class _Replay(io.RawIOBase):
    """Messages as a stream again. pyarrow never reads across the end of one."""

    def __init__(self, messages: Iterator[Any]) -> None:
        self._messages = messages
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if size and not self._rest and (message := next(self._messages, None)) is not None:
            self._rest = memoryview(message.serialize())
        piece, self._rest = self._rest[:size], self._rest[size:]
        return bytes(piece)
