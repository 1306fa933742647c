"""The parameters that several endpoints share."""

from typing import Annotated, Literal

from fastapi import Path
from pydantic import Field

from pcaserve.options import Options

MODEL_PLACEHOLDER = "YOUR_MODEL_ID"
ModelName = Annotated[
    str, Path(description="The `id` that a fit gave, or an alias.", examples=[MODEL_PLACEHOLDER])
]


class JsonBody(Options, defer_build=False):
    """A body that is nothing but options. FastAPI warns of one that isn't built beforehand."""


class ReplyOptions(Options):
    format: Literal["json", "csv", "npy", "arrow", "parquet"] | None = Field(
        None, description="Anything but `json` returns the main matrix alone. Overrides `Accept`."
    )
    dtype: Literal["float64", "float32", "float16"] = Field(
        "float64", description="The main matrix's type."
    )


class Lifetime(Options):
    ttl: float | None = Field(
        None, gt=0, le=1e10, description="Seconds until the model expires. By default, never."
    )


class StreamOptions(Options):
    stream: bool = Field(
        False,
        description="In the query only: fold the rows in as they arrive, in constant memory and"
        " under a far higher size limit, and return no scores.",
    )
