"""The reference at /docs. Swagger UI's files come from fastapi-offline, so it needs no network."""

import asyncio
from importlib.resources import files

from fastapi import APIRouter
from fastapi.openapi.docs import get_swagger_ui_html

from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, dumps
from pcaserve.api.routing import PageRoute
from pcaserve.errors import NotFoundError

router = APIRouter(route_class=PageRoute, include_in_schema=False)

FILES = {
    "swagger-ui-bundle.js": "text/javascript; charset=utf-8",
    "swagger-ui.css": "text/css; charset=utf-8",
    "favicon.png": "image/png",
}


@router.get("/docs")
async def get_docs(request: ApiRequest) -> Reply[bytes]:
    page = get_swagger_ui_html(
        title="pcaserve",
        openapi_url=request.path_to("/openapi.json"),
        swagger_js_url=request.path_to("/docs/swagger-ui-bundle.js"),
        swagger_css_url=request.path_to("/docs/swagger-ui.css"),
        swagger_favicon_url=request.path_to("/docs/favicon.png"),
        swagger_ui_parameters={"validatorUrl": None},
    )
    return Reply([page.body], "text/html; charset=utf-8")


@router.get("/docs/{name}")
async def get_docs_file(request: ApiRequest, name: str) -> Reply[bytes]:
    if name not in FILES:
        raise NotFoundError("no_such_path", "No such path. See /docs.")
    file = files("fastapi_offline") / "static" / name
    return Reply([await asyncio.to_thread(file.read_bytes)], FILES[name])


@router.get("/openapi.json")
async def get_document(request: ApiRequest) -> Reply[bytes]:
    document = await asyncio.to_thread(request.app.openapi)
    if root := request.path_to(""):
        document = document | {"servers": [{"url": root}]}
    return Reply([dumps(document)], "application/json")
