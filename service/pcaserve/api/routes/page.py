"""The page at `/`, and the files that it loads."""

import asyncio
from importlib.resources import files as resources
from typing import Annotated

from fastapi import Path

from pcaserve.api.openapi import files
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply
from pcaserve.api.routes.plots import guarded
from pcaserve.api.routing import PageRoute, api_router
from pcaserve.errors import NotFoundError

router = api_router("page", PageRoute)

# The report is shown in a frame that inherits this, hence its inline style and images.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline';"
    " img-src data:; base-uri 'self'; form-action 'none'; frame-ancestors 'none'"
)
FILES = {
    "page.js": ("api/static", "text/javascript; charset=utf-8"),
    "page.css": ("api/static", "text/css; charset=utf-8"),
    "wine.json": ("examples", "application/octet-stream"),
}


@router.get("/", responses={200: files("text/html")})
async def get_page(request: ApiRequest) -> Reply[bytes]:
    """Get the page on which a file can be analysed by hand."""
    page = await _read("api/static", "index.html")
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
    if name not in FILES:
        raise NotFoundError("no_such_path", f"The page's files are {', '.join(FILES)}.")
    folder, media_type = FILES[name]
    return _uncached(await _read(folder, name), media_type)


async def _read(folder: str, name: str) -> bytes:
    return await asyncio.to_thread(resources("pcaserve").joinpath(folder, name).read_bytes)


def _uncached(content: bytes, media_type: str) -> Reply[bytes]:
    """Or an old script might meet a new page."""
    return guarded(content, media_type, POLICY).with_headers({"cache-control": "no-cache"})
