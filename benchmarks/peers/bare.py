"""No peer, but a bound: what the socket, uvicorn and the JSON libraries cost with no work between.

It reads the body, parses it if it is JSON, and replies with about `?N` bytes of numbers.
"""

from functools import cache

import numpy as np
import orjson
import simdjson

parser = simdjson.Parser()


@cache
def numbers(size):
    return np.random.default_rng(0).standard_normal(size // 20)


async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    body, more = bytearray(), True
    while more:
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body")
    if (b"content-type", b"application/json") in scope["headers"] and len(body):
        parser.parse(body)
    size = int(scope["query_string"] or 0)
    reply = orjson.dumps(numbers(size), option=orjson.OPT_SERIALIZE_NUMPY)
    headers = [(b"content-length", b"%d" % len(reply))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": reply})
