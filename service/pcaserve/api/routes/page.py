"""The page at `/`, and the files that it loads."""

import asyncio
from functools import cache
from importlib.resources import files as resources
from importlib.resources.abc import Traversable
from typing import Annotated

from fastapi import Path

from pcaserve.api.openapi import files
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply
from pcaserve.api.routes.plots import guarded
from pcaserve.api.routing import PageRoute, api_router
from pcaserve.errors import NotFoundError

router = api_router("page", PageRoute)

# Plotly styles its elements inline, and a crowd of points is an image. Nothing needs eval.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline';"
    " img-src data:; base-uri 'self'; form-action 'none'; frame-ancestors 'none'"
)
MEDIA_TYPES = {
    "js": "text/javascript; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "json": "application/octet-stream",
}
LIBRARY = "plotly.min.js"


@router.get("/", responses={200: files("text/html")})
async def get_page(request: ApiRequest) -> Reply[bytes]:
    """Get the page on which a file can be analysed by hand."""
    page = await asyncio.to_thread((resources("pcaserve.api") / "static" / "index.html").read_bytes)
    if root := request.path_to(""):  # its links are relative, and /pca has no slash at its end
        page = page.replace(b"<head>", f'<head>\n<base href="{root}/">'.encode())
    return _uncached(page, "text/html; charset=utf-8")


@router.get(
    "/static/{name}",
    responses={200: files("text/javascript", "text/css", "application/octet-stream")},
)
async def get_page_file(
    request: ApiRequest, name: Annotated[str, Path(examples=["wine.json"])]
) -> Reply[bytes]:
    """Get one of the page's files. `wine.json` is the example table."""
    known = await asyncio.to_thread(_files)
    if name not in known:
        raise NotFoundError("no_such_path", f"The page's files are {', '.join(sorted(known))}.")
    content = await asyncio.to_thread(known[name].read_bytes)
    media_type = MEDIA_TYPES[name.rpartition(".")[2]]
    if name == LIBRARY:  # which is 5 MB, and seldom changes
        return guarded(content, media_type).with_headers({"cache-control": "max-age=86400"})
    return _uncached(content, media_type)


@cache
def _files() -> dict[str, Traversable]:
    own = (resources("pcaserve.api") / "static").iterdir()
    return {file.name: file for file in own if file.name.endswith((".js", ".css"))} | {
        "wine.json": resources("pcaserve") / "examples" / "wine.json",
        LIBRARY: resources("plotly") / "package_data" / LIBRARY,
    }


def _uncached(content: bytes, media_type: str) -> Reply[bytes]:
    """Or an old script might meet a new page."""
    return guarded(content, media_type, POLICY).with_headers({"cache-control": "no-cache"})
