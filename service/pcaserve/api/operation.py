"""An endpoint: one record drives both its dispatch and its OpenAPI description."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from pcaserve.api.call import Call
from pcaserve.api.replies import Reply
from pcaserve.engine.options import Options

Handler = Callable[[Call], Reply]
Content = type[BaseModel] | str  # JSON of this shape, or bytes of these media types


@dataclass(frozen=True)
class Operation:
    """The handler's docstring is public.

    With an `example` and no `body`, the operation takes a table. `access` is `tenant` where a key
    is needed, `open` where only foreign pages are refused, and `probe` where anyone may ask.
    """

    method: str
    path: str
    handler: Handler
    options: type[Options] = Options
    body: Content | None = None
    example: Mapping[str, Any] | None = None
    replies: Mapping[int, Content | None] = field(default_factory=dict)
    access: Literal["tenant", "open", "probe"] = "tenant"


class Routes(list[Operation]):
    def add(self, method: str, path: str, **details: Any) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Operation(method, path, handler, **details))
            return handler

        return register
