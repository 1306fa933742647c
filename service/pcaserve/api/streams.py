"""Folding an upload into a summary as it arrives."""

import io

from pydantic import Field

from pcaserve.api.call import Call
from pcaserve.engine.options import Options
from pcaserve.models.folding import Folded, fold_tables
from pcaserve.tables.columns import Columns
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.selection import SampleOptions
from pcaserve.tables.streaming import read_batches


class StreamOptions(Options):
    stream: bool = Field(
        False,
        description="In the query only: fold the rows in as they arrive, in constant memory and"
        " under a far higher size limit, and return no scores.",
    )


def fold(
    call: Call, reading: ReadOptions, options: SampleOptions, columns: Columns | None = None
) -> Folded:
    tables = read_batches(io.BufferedReader(call.stream()), call.media_type, reading, call.limits)
    folded = fold_tables(
        tables, options, call.limits, columns, call.ticket.turn, of_model=bool(columns)
    )
    call.warn(folded.notices)
    return folded
