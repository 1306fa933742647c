"""The page at `/`, and the files that it loads."""

from importlib.resources import files

from pcaserve.api.call import Call
from pcaserve.api.operation import Routes
from pcaserve.api.replies import Reply
from pcaserve.api.routes.plots import guarded
from pcaserve.errors import NotFoundError

routes = Routes()

# The report is shown in a frame that inherits this, hence its inline style and images.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline';"
    " img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
FILES = {
    "page.js": ("api/static", "text/javascript; charset=utf-8"),
    "page.css": ("api/static", "text/css; charset=utf-8"),
    "wine.json": ("examples", "application/octet-stream"),
}


@routes.add("GET", "/", replies={200: "text/html"}, access="open")
def get_page(call: Call) -> Reply:
    """Get the page on which a file can be analysed by hand."""
    return _file(call, "index.html", "api/static", "text/html; charset=utf-8")


@routes.add(
    "GET",
    "/static/{name}",
    replies={200: "text/javascript text/css application/octet-stream"},
    access="open",
)
def get_page_file(call: Call) -> Reply:
    """Get one of the page's files. `wine.json` is the example table."""
    if (name := call.path["name"]) not in FILES:
        raise NotFoundError("no_such_path", f"The page's files are {', '.join(FILES)}.")
    return _file(call, name, *FILES[name])


def _file(call: Call, name: str, folder: str, media_type: str) -> Reply:
    call.leave_loop()
    reply = guarded(files("pcaserve").joinpath(folder, name).read_bytes(), media_type, POLICY)
    reply.headers["cache-control"] = "no-cache"  # or an old script might meet a new page
    return reply
