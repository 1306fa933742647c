"""A fitted model, with what is needed to apply it to a posted table."""

import re
import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pcaserve.engine.projection import Projection
from pcaserve.tables.columns import Columns

MODEL_ID = re.compile(r"mdl_[0-9a-f]{44}")


def new_id() -> str:
    """The time in milliseconds, so that ids sort by age, and 128 random bits."""
    return f"mdl_{time.time_ns() // 1_000_000:012x}{secrets.token_hex(16)}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Model:
    method: str
    fitted: Projection
    columns: Columns
    options: dict[str, Any]
    id: str = field(default_factory=new_id)
    created_at: str = field(default_factory=now)

    def summary(self) -> dict[str, Any]:
        count = self.fitted.n_samples
        return {
            "id": self.id,
            "method": self.method,
            "created_at": self.created_at,
            "n_samples": int(count) if count.is_integer() else count,
            "n_features": self.fitted.n_features,
            "n_components": self.fitted.n_components,
        }
