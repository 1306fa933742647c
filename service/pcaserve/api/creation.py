"""What every call that makes a model shares: its identity, its storing and its 201."""

import time
from collections.abc import Callable

from pcaserve.api import retries
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, json_reply
from pcaserve.models import model_file
from pcaserve.models.descriptions import Fit
from pcaserve.models.ids import new_id
from pcaserve.models.model import Model
from pcaserve.models.work import Cost


def fields_of(model: Model) -> Fit:
    return {**model.describe(), **model.training}


async def create(
    request: ApiRequest,
    cost: Cost,
    make: Callable[[], Model],
    ttl: float | None,
    reply_with: Callable[[Model], Reply[Fit]] | None = None,
) -> Reply[Fit]:
    """The model is stored once nothing else can fail, and before anything is sent."""
    key = request.idempotency_key
    claim = kept = None

    def work() -> tuple[Model, bytes, Reply[Fit]]:
        nonlocal claim, kept
        model = make()
        if key is None:
            model = model.named(new_id(), time.time(), ttl)
        else:  # not before, so that a refused request doesn't use its key up
            claim = retries.claim(request, key, new_id())
            model = model.named(claim.id, claim.time, ttl)
        if reply_with:
            reply = reply_with(model)
        else:
            reply = json_reply(fields_of(model), small=request.is_small)
        if claim:
            kept = retries.to_keep(request, reply)
        return model, model_file.encode(model), reply

    model, file, reply = await request.run(cost, work, waits=key is not None)
    await request.services.saver.save(request.models, model, file)
    if key is not None:
        await request.wait_for(request.models.claims.finish, key, claim, kept, ttl)
    return retries.created(request, reply, str(model.id))
