"""A route's result as a reply: all of it as JSON, or its main matrix in the format asked for."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pcaserve.api.call import Call
from pcaserve.api.options import ReplyOptions
from pcaserve.api.replies import Reply, json_reply
from pcaserve.engine.arrays import Floats, out_of_range
from pcaserve.errors import InvalidError
from pcaserve.tables import formats
from pcaserve.tables.formats import Format
from pcaserve.tables.table import Frame, Label

Labels = Mapping[str, Sequence[Label]]

BYTES_PER_COLUMN = 64  # writers spend time on each, however few the rows


def reply_format(call: Call, options: ReplyOptions) -> Format | None:
    """The format in which the main matrix goes alone; None for JSON."""
    if options.format:
        return formats.WRITABLE.get(options.format)
    return _preferred(call.headers.get(b"accept", b""))


def answer(
    call: Call,
    options: ReplyOptions,
    fields: dict[str, Any],
    main: str,
    names: Callable[[], Sequence[str]],
    labels: Labels | None = None,
) -> Reply:
    """`names` head the columns of `fields[main]`. Without `labels`, its rows are those posted."""
    rows = call.selection
    assert rows is not None
    if options.dtype == "float32" and main in fields:
        fields[main] = _as_float32(fields[main])
    if format := reply_format(call, options):
        if main not in fields:
            raise no_matrix(main)
        if format is formats.NPY and labels is None and vars(options).get("missing") == "drop":
            raise InvalidError(
                "conflicting_options",
                "npy can't say which rows remain after missing=drop. Ask for another format.",
            )
        if not format.is_quick(BYTES_PER_COLUMN * fields[main].shape[1]):
            call.leave_loop()
        frame = Frame(fields[main], names(), rows.labels() if labels is None else labels)
        codes = ", ".join(warning["code"] for warning in call.warnings)
        headers = {"warning-codes": codes} if codes else {}
        return Reply(format.codec.write(frame), 200, format.media_types[0], headers)
    # A service that sends rows to a model one at a time doesn't pay for an empty report.
    if call.model_id is None or call.warnings or not rows.is_plain:
        fields["warnings"], fields["input"] = call.warnings, rows.report()
    if labels is None and main in fields and (index := rows.index()) is not None:
        fields["index"] = index
    return json_reply(fields, small=call.on_loop)


def no_matrix(name: str) -> InvalidError:
    return InvalidError(
        "conflicting_options",
        f"This format holds only {name}, and with these options there is no matrix of that name."
        + (" Give n_components." if name == "approximation" else " Ask for JSON."),
    )


@np.errstate(all="ignore")
def _as_float32(values: Floats) -> Floats:
    narrow = values.astype(np.float32)
    if np.isinf(narrow).any():
        raise out_of_range("answer, with dtype=float32,")
    return narrow


@lru_cache(maxsize=64)
def _preferred(accept: bytes) -> Format | None:
    offers: dict[str, Format | None] = {f.media_types[0]: f for f in formats.WRITABLE.values()}
    offers["application/json"] = None
    best, best_quality = None, 0.0
    for item in accept.decode("latin-1").lower().split(","):
        media_type = item.partition(";")[0].strip()
        try:
            quality = float(item.partition("q=")[2].partition(";")[0] or 1)
        except ValueError:
            continue
        if media_type in offers and quality > best_quality:
            best, best_quality = offers[media_type], quality
    return best
