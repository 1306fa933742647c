"""Real HTTP clients. Each posts a file to every (URL, authorization) in turn, and gives the JSON.

`habits` may name "chunked", "close" and "expect", for the headers that go with those.
"""

import http.client
import json
import subprocess
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import requests

from tests.support.server import program

HERE = Path(__file__).parent
SECONDS = 60


def with_http_client(file, habits, targets):
    host = urlsplit(targets[0][0]).netloc
    with closing(http.client.HTTPConnection(host, timeout=SECONDS)) as client:
        for url, key in targets:
            client.request("POST", url, _body(file, habits), _headers(key, habits))
            yield json.load(client.getresponse())


def with_urllib(file, habits, targets):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for url, key in targets:
        request = urllib.request.Request(url, _body(file, habits), _headers(key, habits))
        try:
            reply = opener.open(request, timeout=SECONDS)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            yield json.load(reply)


def with_requests(file, habits, targets):
    with requests.Session() as client:
        client.trust_env = False
        for url, key in targets:
            headers = _headers(key, habits)
            yield client.post(url, _body(file, habits), headers=headers, timeout=SECONDS).json()


def with_httpx(file, habits, targets):
    with httpx.Client(trust_env=False, timeout=SECONDS) as client:
        for url, key in targets:
            yield client.post(
                url, content=_body(file, habits), headers=_headers(key, habits)
            ).json()


def with_curl(file, habits, targets, *flags):
    arguments = []
    for url, key in targets:
        headers = {"Expect": ""} | _headers(key, habits)
        if "chunked" in habits:
            headers["Transfer-Encoding"] = "chunked"
        arguments += ["--next", url, "-sS", "--noproxy", "*", "-w", r"\n", *flags]
        arguments += ["--data-binary", f"@{file}"]
        arguments += [f"-H{name}: {value}" for name, value in headers.items()]
    return _run(program("curl"), *arguments[1:])


def with_curl_http2(file, habits, targets):
    return with_curl(file, habits, targets, "--http2")


def with_java(file, habits, targets):
    may_close = "-Djdk.httpclient.allowRestrictedHeaders=connection"
    return _run(program("java"), may_close, HERE / "Post.java", file, habits, *sum(targets, ()))


def with_fetch(file, habits, targets):
    return _run(program("node"), HERE / "post.mjs", file, habits, *sum(targets, ()))


def _body(file, habits):
    return iter([file.read_bytes()]) if "chunked" in habits else file.read_bytes()


def _headers(key, habits):
    headers = {"Authorization": key}
    if "close" in habits:
        headers["Connection"] = "close"
    if "expect" in habits:
        headers["Expect"] = "100-continue"
    return headers


def _run(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS)
    assert result.returncode == 0, (result.stdout[-500:], result.stderr)
    return map(json.loads, result.stdout.splitlines())
