"""A file in any encoding and with any line ends, as blocks of whole lines in UTF-8."""

import codecs
import io
from collections.abc import Iterator
from typing import NamedTuple

from pcaserve.errors import InvalidError, TooLargeError, UnreadableError, quoted
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import Body, Source, count_byte, read_fully

FIRST_BYTES = 1 << 18  # the first block settles the layout, and is read cell by cell
BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 64 << 20
_DETECTED = ["utf_8", "utf_16", "cp1252"]
_NOT_FOR_FILES = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7"}


class Block(NamedTuple):
    line: int  # the first one's number
    text: bytes
    lines: int

    @classmethod
    def of(cls, line: int, text: bytes) -> Block:
        return cls(line, text, count_byte(text, b"\n") + (text[-1:] not in b"\n"))


class Blocks:
    """Only the last may lack a line end."""

    def __init__(
        self, file: Source, encoding: str | None, limits: Limits, size: int = BLOCK_BYTES
    ) -> None:
        self.encoding = encoding and _checked(encoding)  # None for as long as all is ASCII
        self._file = file
        self._size = size
        self._longest = min(limits.max_bytes, MAX_LINE_BYTES)

    def cut(self, text: bytes) -> int:
        """Where a block may end, or 0."""
        return text.rfind(b"\n") + 1

    def __iter__(self) -> Iterator[Block]:
        line, rest = 1, b""
        try:
            for piece, is_last in self._pieces():
                text = rest + piece
                if b"\r" in text:
                    held = b"\r" if text.endswith(b"\r") and not is_last else b""  # half of a CRLF
                    text = text.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                    text += held
                end = len(text) if is_last else self.cut(text)
                block, rest = Block.of(line, text[:end]), text[end:]
                if len(rest) > self._longest:
                    raise TooLargeError(
                        "line_too_long",
                        f"Line {line} is over {self._longest:,} bytes long. Give each row a line.",
                        line=line,
                    )
                if block.text:
                    yield block
                    line += block.lines
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise _undecodable(self.encoding, line) from None

    def _pieces(self) -> Iterator[tuple[bytes, bool]]:
        decoder = None
        piece = read_fully(self._file, size := min(FIRST_BYTES, self._size))
        while piece:
            size = min(2 * size, self._size)  # long lines need a second block to be judged by
            following = read_fully(self._file, size)
            if self.encoding or not piece.isascii():
                if decoder is None:
                    self.encoding = self.encoding or _detect(piece + _character_end(following))
                    decoder = codecs.getincrementaldecoder(self.encoding)()
                # Files that were joined can have a byte-order mark on any line.
                piece = decoder.decode(piece, not following).replace("\ufeff", "").encode()
            yield piece, not following
            piece = following


class QuotedBlocks(Blocks):
    """Blocks that don't end within quotes."""

    def cut(self, text: bytes) -> int:
        end = last = super().cut(text)
        quotes = count_byte(text, b'"', 0, end)
        while quotes % 2:
            earlier = text.rfind(b"\n", 0, text.rfind(b'"', 0, end)) + 1
            quotes -= text.count(b'"', earlier, end)
            end = earlier
        return end or last  # no cell is as long as a block, so that quote was an inch mark


def as_utf8(body: Body, encoding: str) -> Body:
    if (name := _checked(encoding)) == "utf-8":
        return body
    try:
        return str(body, name).encode()
    except UnicodeError:
        raise _undecodable(name, None) from None


def _character_end(following: bytes) -> bytes:
    """The first bytes of the next piece, up to where a character ends in UTF-8 and in UTF-16."""
    ends = (at for at in range(2, min(len(following), 4096), 2) if following[at - 1] < 0x80)
    return following[: next(ends, 4096)]


def _detect(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # Tables look like noise by the standards of prose, so the library's ranking is no guide.
    found = from_bytes(sample, cp_isolation=_DETECTED, threshold=100, preemptive_behaviour=False)
    if not found:
        raise _undecodable(None, None)
    return codecs.lookup(min((match.encoding for match in found), key=_DETECTED.index)).name


def _checked(encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding).close()  # refuses codecs such as zlib
        if (name := codecs.lookup(encoding).name) not in _NOT_FOR_FILES:
            return name
    except LookupError, ValueError:
        pass
    raise InvalidError(
        "invalid_option", f"The encoding {quoted(encoding)} isn't known. Try utf-8 or cp1252."
    )


def _undecodable(encoding: str | None, line: int | None) -> UnreadableError:
    return UnreadableError(
        "invalid_encoding",
        f"The text isn't valid {encoding or 'UTF-8, UTF-16 or Windows-1252'}."
        " Save it as UTF-8, or name its encoding with the option encoding.",
        line=line,
    )
