"""What a table may arrive wrapped in: compression, a form, or both."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from multipart import (  # type: ignore[import-untyped]
    MultipartError,
    MultipartSegment,
    PushMultipartParser,
    parse_options_header,
)

from pcaserve.errors import InvalidError, UnreadableError, UnsupportedError, quoted
from pcaserve.tables import deflate, gzip
from pcaserve.tables.formats import type_and_charset
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import Body

FORM = "multipart/form-data"
MAX_PARTS = 1000
MAX_FIELD_BYTES = 1 << 20
_STEP = 1 << 20
_FILE_FIELDS = ("file", "data")


@dataclass(slots=True)
class Upload:
    """The table's own bytes. `media_type` is empty where they must speak for themselves."""

    body: Body
    media_type: str
    fields: Sequence[tuple[str, str]] = ()
    charset: str | None = None
    labels: Upload | None = None  # a sample sheet


def is_wrapped(body: Body, media_type: str) -> bool:
    return media_type == FORM or body[:2] == gzip.MAGIC


def unwrap(body: Body, content_type: str, content_encoding: str, limits: Limits) -> Upload:
    """`content_type` is the whole header, since a form's boundary is in it."""
    encoding = content_encoding.strip().lower()
    if encoding in ("gzip", "x-gzip"):
        body = _joined(gzip.pieces(body, _STEP), limits)
    elif encoding == "deflate":
        body = _joined(deflate.pieces(body, _STEP), limits)
    elif encoding not in ("", "identity"):
        raise UnsupportedError(
            "unknown_encoding",
            f"The content encoding {quoted(encoding)} isn't known. Send gzip, deflate or none.",
        )
    media_type, charset = type_and_charset(content_type)
    file = (
        _open_form(body, content_type)
        if media_type == FORM
        else Upload(body, media_type, [], charset)
    )
    for each in filter(None, (file, file.labels)):
        if each.body[:2] == gzip.MAGIC:
            each.body = _joined(gzip.pieces(each.body, _STEP), limits)
            each.media_type = gzip.inner_type(each.media_type)
    return file


def _joined(pieces: Iterable[bytes], limits: Limits) -> bytearray:
    plain = bytearray()
    for piece in pieces:
        limits.check_expansion(len(plain) + len(piece))
        limits.reserve(len(plain))
        plain += piece
    return plain


def _open_form(body: Body, content_type: str) -> Upload:
    """A part's type is ignored: browsers take it from the name, and call a CSV file a workbook."""
    files, sheets, fields = [], [], []
    for part, content in _parts(body, content_type):
        if part.name == "labels":
            sheets.append(Upload(content, "", (), part.charset))
        elif part.filename is not None or part.name in _FILE_FIELDS:
            files.append(Upload(content, "", (), part.charset))
        elif len(content) > MAX_FIELD_BYTES:
            raise InvalidError(
                "invalid_form",
                f"The field {quoted(part.name)} is too long for an option."
                " Send the table as a file: curl -F file=@table.csv.",
            )
        else:
            fields.append((part.name or "", content.decode(errors="replace")))
    if len(files) != 1 or len(sheets) > 1:
        raise InvalidError(
            "invalid_form",
            f"The form has {len(files) + len(sheets)} files. Send one table, and at most one"
            " sample sheet: curl -F file=@table.csv -F labels=@samples.csv.",
        )
    return replace(files[0], fields=fields, labels=sheets[0] if sheets else None)


def _parts(body: Body, content_type: str) -> list[tuple[MultipartSegment, bytearray]]:
    parts: list[tuple[MultipartSegment, bytearray]] = []
    try:
        boundary = parse_options_header(content_type)[1].get("boundary", "")
        with PushMultipartParser(boundary, max_segment_count=MAX_PARTS) as parser:
            for at in range(0, len(body), _STEP):
                for event in parser.parse(bytes(body[at : at + _STEP])):
                    if isinstance(event, MultipartSegment):
                        parts.append((event, bytearray()))
                    elif event:
                        parts[-1][1].extend(event)
    except MultipartError, ValueError:
        raise UnreadableError(
            "invalid_multipart",
            f"The form is cut short, doesn't match its boundary, or has over {MAX_PARTS} parts."
            " Let the HTTP client set the content type.",
        ) from None
    return parts
