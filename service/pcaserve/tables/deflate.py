"""The content encoding deflate, which tritonclient offers beside gzip."""

import zlib
from collections.abc import Iterator

from pcaserve.errors import UnreadableError
from pcaserve.tables.sources import Body

# zlib copies the input that it has yet to use at every call, so it is given little at a time.
_INPUT_BYTES = 1 << 16


def pieces(body: Body, size: int) -> Iterator[bytes]:
    """The inflated body, at most `size` bytes at a time."""
    # The standard asks for zlib's header, but .NET's DeflateStream and others leave it out.
    inflater = zlib.decompressobj(zlib.MAX_WBITS if _has_header(body) else -zlib.MAX_WBITS)
    try:
        for at in range(0, len(body), _INPUT_BYTES):
            packed = body[at : at + _INPUT_BYTES]
            while piece := inflater.decompress(packed, size):
                yield piece
                packed = inflater.unconsumed_tail
            if inflater.unused_data:
                raise _damaged()
    except zlib.error:
        raise _damaged() from None
    if not inflater.eof:
        raise _damaged()


def _has_header(body: Body) -> bool:
    """By RFC 1950, its first byte names method 8, and its two bytes are a multiple of 31."""
    return len(body) >= 2 and body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0


def _damaged() -> UnreadableError:
    return UnreadableError(
        "invalid_deflate",
        "The body isn't valid deflate, or is cut short. With curl, send files with"
        " --data-binary, not -d.",
    )
