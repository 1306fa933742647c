"""What every call that makes a model shares: its lifetime, its identity and its 201."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import Field

from pcaserve.api.call import Call
from pcaserve.api.describe import describe
from pcaserve.api.replies import Reply, json_reply
from pcaserve.engine.options import Options
from pcaserve.models.model import Model, new_id
from pcaserve.models.notices import notices
from pcaserve.store import claims, model_file


class Lifetime(Options):
    ttl: float | None = Field(
        None, gt=0, le=1e10, description="Seconds until the model expires. By default, never."
    )


def identity(call: Call, fresh_id: str) -> tuple[str, float]:
    """An id and a time of creation: for a retry, those of the first try."""
    if (key := call.headers.get(b"idempotency-key")) is None:
        return fresh_id, time.time()
    return claims.claim(call.services.store, call.tenant, key, call.fingerprint(), fresh_id)


def create(
    call: Call, model: Model, ttl: float | None, reply_with: Callable[[dict[str, Any]], Reply]
) -> Reply:
    """A 201 for the model, which is stored before that is sent."""
    if b"idempotency-key" in call.headers:
        call.leave_loop()
    model = model.named(*identity(call, new_id()), ttl)
    reply = reply_with(describe(model))
    reply.status = 201
    reply.commit = partial(call.services.saver.save, call.models, model, model_file.encode(model))
    reply.headers |= {"location": f"/v1/models/{model.id}", "model-id": model.id}
    return reply


def create_as_json(
    call: Call, model: Model, ttl: float | None, report: dict[str, Any] | None = None
) -> Reply:
    call.warn(notices(model))
    more = {"warnings": call.warnings} | ({} if report is None else {"input": report})
    return create(call, model, ttl, lambda fields: json_reply(fields | more, small=call.on_loop))
