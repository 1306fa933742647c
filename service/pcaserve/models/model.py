"""A fitted model, with what is needed to apply it to a posted table."""

import secrets
import time
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from pcaserve.engine.arrays import Floats
from pcaserve.engine.choice import Rule
from pcaserve.engine.monitor import ControlLimits
from pcaserve.engine.pca import Pca
from pcaserve.engine.projection import Projection
from pcaserve.engine.summary import Summary
from pcaserve.errors import InvalidError
from pcaserve.models.options import ModelOptions
from pcaserve.tables.columns import Columns

MODEL_PREFIX = "mdl_"


def new_id(prefix: str = MODEL_PREFIX) -> str:
    """The time in microseconds, so that ids sort by age, and 128 random bits."""
    return f"{prefix}{time.time_ns() // 1000:014x}{secrets.token_hex(16)}"


def timestamp(seconds: float | None = None) -> str:
    """A time, by default now, in a form that sorts as text."""
    whole, millis = divmod(int((time.time() if seconds is None else seconds) * 1000), 1000)
    return f"{_to_the_second(whole)}.{millis:03d}Z"


@lru_cache(maxsize=8)
def _to_the_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


@dataclass(frozen=True)
class Model:
    fitted: Projection
    columns: Columns
    options: ModelOptions
    limits: ControlLimits | None = None
    rotated_loadings: Floats | None = None
    suggestions: dict[Rule, int] | None = None
    summary: Summary | None = None  # of the rows, if the model is updatable
    id: str = ""  # until it is `named`
    created_at: str = field(default_factory=timestamp)
    expires_at: str | None = None

    def named(self, id: str, created: float, ttl: float | None) -> "Model":
        """As it is stored. Times are in seconds."""
        expires_at = None if ttl is None else timestamp(created + ttl)
        return replace(self, id=id, created_at=timestamp(created), expires_at=expires_at)

    def heading(self) -> dict[str, Any]:
        """What a listing shows."""
        count = self.fitted.n_samples
        return {
            "id": self.id,
            "method": self.options.method,
            "created_at": self.created_at,
            "expires_at": self.expires_at,
            "n_samples": int(count) if count.is_integer() else count,
            "n_features": self.fitted.n_features,
            "n_components": self.fitted.n_components,
        }

    def pca(self, action: str) -> Pca:
        if not isinstance(self.fitted, Pca):
            raise InvalidError("wrong_method", f"{action} needs a PCA model, and this one is LDA.")
        return self.fitted

    def score_names(self, count: int | None = None) -> list[str]:
        prefix = "PC" if self.options.method == "pca" else "LD"
        return [f"{prefix}{at + 1}" for at in range(count or self.fitted.n_components)]
