"""The `pcaserve` command."""

import argparse
import os
import sys
from importlib.resources import files

from pydantic import ValidationError

from pcaserve import __version__
from pcaserve.api import server
from pcaserve.api.services import Services
from pcaserve.errors import PcaserveError
from pcaserve.settings import ENV_PREFIX, Settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="pcaserve", description="PCA as a REST service.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    serve_parser = commands.add_parser(
        "serve", help="run the server", epilog=f"Each flag is also {ENV_PREFIX}<NAME>."
    )
    for name, field in Settings.model_fields.items():
        default = "" if field.default_factory else f" (default: {field.default})"
        serve_parser.add_argument(_flag(name), help=f"{field.description}{default}")
    serve(vars(parser.parse_args()))


def serve(flags: dict[str, str | None]) -> None:
    # Workers are new processes, which get their settings from the environment.
    for name in Settings.model_fields:
        if (value := flags[name]) is not None:
            os.environ[ENV_PREFIX + name.upper()] = value
    try:
        settings = Settings()
        Services.open(settings)  # a bad store is reported once, not by each worker in turn
    except ValidationError as error:
        sys.exit("\n".join(f"{_flag(str(e['loc'][0]))}: {e['msg']}" for e in error.errors()))
    except (OSError, PcaserveError) as error:
        sys.exit(f"The store can't be opened: {error}")
    print(_welcome(settings), flush=True)
    server.run(settings)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _welcome(settings: Settings) -> str:
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    return (
        f"pcaserve {__version__} at {url}, with its reference at {url}/docs. Try:\n\n"
        f"  curl '{url}/v1/models?n_components=2&scores=false'"
        f" --data-binary '@{files('pcaserve') / 'examples' / 'wine.json'}'\n"
    )
