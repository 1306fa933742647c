"""What every call that makes a model shares: its identity, its storing and its 201."""

from __future__ import annotations

import time
from collections.abc import Callable

from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, json_reply
from pcaserve.models import model_file
from pcaserve.models.costs import Cost
from pcaserve.models.descriptions import Fit
from pcaserve.models.ids import new_id
from pcaserve.models.model import Model
from pcaserve.store import claims


def identity(request: ApiRequest, fresh_id: str) -> tuple[str, float]:
    """An id and a time of creation: for a retry, those of the first try."""
    if (key := request.idempotency_key) is None:
        return fresh_id, time.time()
    store, tenant = request.services.store, request.tenant
    return claims.claim(store, tenant, key, request.fingerprint(), fresh_id)


def fields_of(model: Model) -> Fit:
    return {**model.describe(), **model.training}


async def create(
    request: ApiRequest,
    cost: Cost,
    make: Callable[[], Model],
    ttl: float | None,
    reply_with: Callable[[Model], Reply[Fit]] | None = None,
    *,
    waits: bool = False,
) -> Reply[Fit]:
    """The model is stored once nothing else can fail, and before anything is sent."""

    def work() -> tuple[Model, bytes, Reply[Fit]]:
        model = make().named(*identity(request, new_id()), ttl)
        if reply_with:
            reply = reply_with(model)
        else:
            reply = json_reply(fields_of(model), small=request.is_small)
        return model, model_file.encode(model), reply

    waits = waits or request.idempotency_key is not None
    model, file, reply = await request.run(cost, work, waits=waits)
    await request.services.saver.save(request.models, model, file)
    reply.status = 201
    location = request.path_to(f"/v1/models/{model.id}")
    return reply.with_headers({"location": location, "model-id": str(model.id)})
