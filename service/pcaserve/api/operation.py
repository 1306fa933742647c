"""An endpoint: one record drives both its dispatch and its OpenAPI description."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from pcaserve.api.call import Call
from pcaserve.api.replies import Reply
from pcaserve.engine.scaling import Options

Handler = Callable[[Call], Reply]


@dataclass(frozen=True)
class Operation:
    """`example` is a JSON body, for operations that take rows. Handlers' docstrings are public."""

    method: str
    path: str
    handler: Handler
    options: type[Options] = Options
    replies: Mapping[int, type[BaseModel] | None] = field(default_factory=dict)
    example: Mapping[str, Any] | None = None


class Routes(list[Operation]):
    def add(self, method: str, path: str, **details: Any) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Operation(method, path, handler, **details))
            return handler

        return register
