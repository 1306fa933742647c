"""An ASGI application on our connection. It reads a body, then waits for its client to go."""

import sys

import uvicorn

from pcaserve.api.body import BodyReader, Stalls
from pcaserve.api.connection import Connection


async def app(scope, receive, send):
    length = int(dict(scope["headers"]).get(b"content-length", 0))
    reader, more = BodyReader(scope, receive, length, Stalls(30)), True
    while more:
        _, more = await reader.read(1 << 20)
    print("read", flush=True)
    others = 0
    while (await receive())["type"] != "http.disconnect":
        others += 1
    print(f"gone after {others} other messages", flush=True)


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), http=Connection, ws="none", lifespan="off")
