"""A result with a main matrix: all of it as JSON, or that matrix alone in the format asked for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from pcaserve.api.parameters import ReplyOptions
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, json_reply
from pcaserve.engine.arrays import Floats, out_of_range
from pcaserve.errors import InvalidError
from pcaserve.tables import formats
from pcaserve.tables.report import Remarks
from pcaserve.tables.selection import Selection
from pcaserve.tables.table import Frame, Label


def matrix_reply[Result: Remarks](
    request: ApiRequest,
    options: ReplyOptions,
    rows: Selection,
    result: Result,
    main: str,
    names: Callable[[], Sequence[str]],
    labels: Mapping[str, Sequence[Label]] | None = None,
) -> Reply[Result]:
    """`names` head the columns of `result[main]`. Without `labels`, its rows are those posted."""
    fields = cast(dict[str, Any], result)
    if options.dtype != "float64" and main in fields:
        fields[main] = _narrowed(fields[main], options.dtype)
    if request.reply_format:
        if main not in fields:
            raise no_matrix(main)
        is_dropping = labels is None and options.if_present("missing") == "drop"
        if request.reply_format is formats.NPY and is_dropping:
            raise InvalidError(
                "conflicting_options",
                "npy can't say which rows remain after missing=drop. Ask for another format.",
            )
        if labels is None:
            frame = Frame(fields[main], names(), rows.labels(), rows.pandas_index())
        else:
            frame = Frame(fields[main], names(), labels)
        return _file_reply(request.reply_format, frame, rows, main)
    # A service that sends rows to a model one at a time doesn't pay for an empty report.
    if request.model_id is None or not rows.is_plain:
        fields["warnings"] = rows.all_warnings()
        fields["input"] = rows.report()
    if labels is None and main in fields and (index := rows.index()) is not None:
        fields["index"] = index
    return json_reply(result, small=request.is_small)


def no_matrix(name: str) -> InvalidError:
    return InvalidError(
        "conflicting_options",
        f"This format holds only {name}, and with these options there is no matrix of that name."
        + (" Give n_components." if name == "approximation" else " Ask for JSON."),
    )


def _file_reply(format: formats.Format, frame: Frame, rows: Selection, name: str) -> Reply[Any]:
    reply: Reply[Any] = Reply(format.codec.write(frame), format.media_types[0])
    if format is not formats.CSV:
        reply.as_file(f"{name}.{format.name}")
    if codes := ", ".join(warning["code"] for warning in rows.all_warnings()):
        reply.with_headers({"warning-codes": codes})
    return reply


@np.errstate(all="ignore")
def _narrowed(values: Floats, dtype: str) -> Floats:
    narrow = values.astype(dtype)
    if np.isinf(narrow).any():
        raise out_of_range(f"answer, with dtype={dtype},")
    return narrow
