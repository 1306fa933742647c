"""Run the server."""

import os
import sys
import tempfile
from argparse import ArgumentParser
from contextlib import ExitStack
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

from pydantic import ValidationError

from pcaserve import __version__
from pcaserve.cli.flags import add_flags, flag
from pcaserve.settings import ENV_PREFIX, Settings
from pcaserve.store import open_store


def add_arguments(parser: ArgumentParser) -> None:
    add_flags(parser, Settings)
    parser.epilog = f"Each flag is also {ENV_PREFIX}<NAME> in the environment."


def run(flags: dict[str, Any]) -> None:
    # Workers are new processes, which get their settings from the environment.
    os.environ.update({ENV_PREFIX + name.upper(): value for name, value in flags.items() if value})
    settings = _checked_settings()
    open_store(settings.store)  # a bad store is reported once, not by each worker in turn
    print(_welcome(settings), file=sys.stderr)
    with ExitStack() as stack:
        if settings.workers > 1:  # prometheus_client reads this when it is imported
            metrics = stack.enter_context(tempfile.TemporaryDirectory(prefix="pcaserve-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        from pcaserve.api import server

        server.run(settings)


def _checked_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        sys.exit("\n".join(f"{flag(str(e['loc'][0]))}: {e['msg']}" for e in error.errors()))
    if settings.is_exposed:
        sys.exit(
            f"Other machines can reach {settings.host}. Give --api-keys tenant:key (or"
            f" {ENV_PREFIX}API_KEYS), or --no-auth to let anyone in."
        )
    if settings.dask and not find_spec("distributed"):
        sys.exit("--dask needs the cluster extra: pip install '.[cluster]'")
    return settings


def _welcome(settings: Settings) -> str:
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    key = ' -H "Authorization: Bearer $KEY"' if settings.api_keys else ""
    return (
        f"pcaserve {__version__} at {url}, with its reference at {url}/docs. Try:\n\n"
        f"  curl '{url}/v1/models?n_components=2&scores=false'{key}"
        f" --data-binary '@{files('pcaserve') / 'examples' / 'wine.json'}'\n"
    )
