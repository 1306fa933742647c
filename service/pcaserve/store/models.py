"""One tenant's models, and the aliases that name them."""

import re
import time
from datetime import datetime
from typing import cast

from pcaserve.errors import (
    ConflictError,
    DamagedError,
    InvalidError,
    NotFoundError,
    StaleError,
    StoreFullError,
    quoted,
)
from pcaserve.models import model_file, record
from pcaserve.models.alignment import obstacle
from pcaserve.models.descriptions import DamagedModel, ModelSummary
from pcaserve.models.ids import MODEL_PREFIX, timestamp
from pcaserve.models.model import Model
from pcaserve.store import expiry
from pcaserve.store.base import Store
from pcaserve.store.cache import Cache, Entry
from pcaserve.store.claims import Claims

MODEL_ID = re.compile(MODEL_PREFIX + "[0-9a-f]{46}")
# Lower case only, since some file systems would take `Prod` for `prod`.
ALIAS = re.compile(rf"(?!{MODEL_PREFIX}|merge$|import$)[a-z0-9][a-z0-9._-]{{0,99}}")
MAX_ALIASES = 10_000
QUICK_BYTES = 1 << 16

Heading = ModelSummary | DamagedModel


class Models:
    """Wherever a `name` is taken, it is an id or an alias."""

    def __init__(self, store: Store, tenant: str, cache: Cache, quota: int | None) -> None:
        self._store, self._cache, self.quota = store, cache, quota
        self._tenant, self._models, self._aliases = tenant, f"{tenant}/models", f"{tenant}/aliases"
        self.claims = Claims(store, tenant, quota)

    def add(self, model: Model, file: bytes) -> None:
        key = self.key(str(model.id))
        if model.expires_at:
            expiry.schedule(self._store, key, datetime.fromisoformat(model.expires_at).timestamp())
        try:
            self._store.add(key, file, self.quota)
        except StoreFullError:
            expiry.sweep(self._store)
            self._store.add(key, file, self.quota)

    def load(self, name: str) -> Model:
        model = self._load(name, None)
        assert model is not None
        return model

    def load_quickly(self, name: str) -> Model | None:
        """The model, unless that takes more than a short read from this machine's disk."""
        entry = self._cache.peek(f"{self._tenant}/{name}")  # models never change, but they can go
        if (
            entry
            and time.monotonic() < entry.trusted_until
            and not _expired(entry.model.expires_at)
        ):
            return entry.model
        return self._load(name, QUICK_BYTES) if self._store.is_local else None

    def _load(self, name: str, limit: int | None) -> Model | None:
        """None if its file must be read, and has `limit` bytes or more."""
        trusted_until = time.monotonic() + self._store.lease_seconds
        cache_key, model_id = f"{self._tenant}/{name}", self._id_of(name)
        entry = self._cache.peek(cache_key)
        if model_id is None:
            entry = None
        elif not (entry and entry.model.id == model_id and self._store.has(self.key(model_id))):
            data = self._store.get(self.key(model_id), limit)
            if data is not None and len(data) == limit:
                return None
            entry = None if data is None else Entry(_decoded(data), len(data))
        if entry is None or _expired(entry.model.expires_at):
            self._cache.forget(cache_key)
            raise _not_found(name)
        self._cache.keep(cache_key, Entry(entry.model, entry.file_bytes, trusted_until))
        return entry.model

    def has(self, model_id: str) -> bool:
        return self._heading(model_id) is not None

    def delete(self, model_id: str) -> None:
        key = self.key(model_id)
        with self._store.lock(self._tenant):
            if not self.has(model_id):
                raise _not_found(model_id)
            if named := [name for name, target in self.aliases().items() if target == model_id]:
                raise ConflictError(
                    "model_in_use",
                    f"The alias {named[0]!r} names this model. Move or delete the alias first.",
                )
            self._store.delete(key)
            self.claims.forget_reply(model_id)
        self._retire(model_id)

    def page(self, after: str | None, count: int) -> tuple[list[Heading], str | None]:
        """Headings, newest first, and the id that the next page comes after."""
        ids = [
            name.removesuffix(".npy") for name in self._store.names(self._models, after, count + 1)
        ]
        headings = [self._heading(id) for id in ids[:count] if MODEL_ID.fullmatch(id)]
        return list(filter(None, headings)), ids[count - 1] if len(ids) > count else None

    def aliases(self) -> dict[str, str]:
        names = filter(ALIAS.fullmatch, self._store.names(self._aliases, None, MAX_ALIASES))
        return {name: target for name in sorted(names) if (target := self._target(name))}

    def alias(self, name: str) -> str:
        if not (ALIAS.fullmatch(name) and (target := self._target(name))):
            raise NotFoundError("alias_not_found", f"There is no alias {quoted(name)}.")
        return target

    def set_alias(self, name: str, target: str, if_match: str = "", *, force: bool = False) -> str:
        if not ALIAS.fullmatch(name):
            raise InvalidError(
                "invalid_alias",
                "An alias is up to 100 lower-case letters, digits, dots, dashes and underscores."
                f" It starts with a letter or digit, but not {MODEL_PREFIX}. merge and import are"
                " reserved.",
            )
        with self._store.lock(self._tenant):
            before = self._matching_target(name, if_match)
            model = self.load(target)
            model_id, is_new = str(model.id), before is None
            if before and not force:
                self._check_can_replace(model, before, name)
            if is_new and len(self._store.names(self._aliases, None, MAX_ALIASES)) == MAX_ALIASES:
                raise StoreFullError("quota_exceeded", f"The limit is {MAX_ALIASES:,} aliases.")
            self._store.put(f"{self._aliases}/{name}", model_id.encode())
        self._retire(name)
        return model_id

    def delete_alias(self, name: str, if_match: str = "") -> None:
        with self._store.lock(self._tenant):
            self.alias(name)
            self._matching_target(name, if_match)
            self._store.delete(f"{self._aliases}/{name}")
        self._retire(name)

    def _matching_target(self, alias: str, if_match: str) -> str | None:
        """An alias's ETag is its model's id, in quotes."""
        target = self._target(alias)
        tags = {tag.strip().strip('"') for tag in if_match.split(",")}
        if if_match and not (target and {"*", target} & tags):
            raise StaleError(
                "alias_changed",
                f"The alias {alias!r} now names {target or 'no model'}, which isn't in If-Match."
                " GET it again, and decide anew.",
            )
        return target

    def _check_can_replace(self, model: Model, old_id: str, alias: str) -> None:
        try:
            old = self.load(old_id)
        except NotFoundError, DamagedError:  # it has no callers left to mislead
            return
        if cause := obstacle(model, old):
            error = ConflictError(
                "incompatible_model",
                f"The new model {cause}, so the callers of {alias!r} would get wrong scores. Fit it"
                f' on the same columns with align_to={alias}, or send "force": true.',
            )
            raise error.settled_by({"force": True})

    def _retire(self, name: str) -> None:
        """Wait until no worker can still be trusting what the name used to mean."""
        self._cache.forget(f"{self._tenant}/{name}")
        time.sleep(self._store.lease_seconds * 1.1)

    def _id_of(self, name: str) -> str | None:
        return self._target(name) if ALIAS.fullmatch(name) else name

    def _target(self, alias: str) -> str | None:
        target = self._store.get(f"{self._aliases}/{alias}")
        return None if target is None else target.decode(errors="replace")

    def _heading(self, model_id: str) -> Heading | None:
        head = self._store.get(self.key(model_id), record.HEAD_BYTES)
        try:
            heading = None if head is None else record.read_heading(head)
        except DamagedError as error:
            return {"id": model_id, "error": error.detail}
        if heading is None or _expired(heading.get("expires_at")):
            return None
        return cast(ModelSummary, heading)

    def key(self, model_id: str) -> str:
        if not MODEL_ID.fullmatch(model_id):
            raise _not_found(model_id)
        return f"{self._models}/{model_id}.npy"


def _decoded(file: bytes) -> Model:
    try:
        return model_file.decode(file)
    except DamagedError as error:
        error.hints.append("Restore it from a backup, or delete it and fit again.")
        raise


def _expired(expires_at: str | None) -> bool:
    return expires_at is not None and expires_at <= timestamp()


def _not_found(name: str) -> NotFoundError:
    return NotFoundError(
        "model_not_found",
        f"There is no model {quoted(name, 60)}. GET /v1/models lists those that exist.",
    )
