"""Run the server."""

import os
import sys
import tempfile
from argparse import ArgumentParser
from contextlib import ExitStack, suppress
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from pcaserve import __version__
from pcaserve.cli.flags import add_flags, flag
from pcaserve.settings import ENV_PREFIX, Settings
from pcaserve.store import open_store
from pcaserve.store.base import Store
from pcaserve.store.directory import DirectoryStore


def add_arguments(parser: ArgumentParser) -> None:
    add_flags(parser, Settings)
    parser.epilog = f"Each flag is also {ENV_PREFIX}<NAME> in the environment."


def run(flags: dict[str, Any]) -> None:
    # Workers are new processes, which get their settings from the environment.
    for name, value in flags.items():
        if value:
            variable = ENV_PREFIX + name.upper()
            os.environ[variable] = value
            os.environ.pop(f"{variable}_FILE", None)  # it would come before the flag
    settings = _checked_settings()
    store = open_store(settings.store)  # a bad store is reported once, not by each worker in turn
    _find_temporary_folder(store)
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
    except SettingsError as error:
        sys.exit(str(error))
    if settings.is_exposed:
        sys.exit(
            f"Other machines can reach {settings.host}. Give --api-keys tenant:key (or"
            f" {ENV_PREFIX}API_KEYS), or --no-auth to let anyone in."
        )
    if settings.dask and not find_spec("distributed"):
        sys.exit("--dask needs the cluster extra: pip install '.[cluster]'")
    return settings


def _find_temporary_folder(store: Store) -> None:
    """The workers' metrics and matplotlib's cache need one, and on a read-only root /tmp isn't."""
    with suppress(FileNotFoundError):
        tempfile.gettempdir()
        return
    folders = [Path("/dev/shm")]  # containers keep it writable
    if isinstance(store, DirectoryStore):
        folders.append(store.root / ".tmp")
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
        if os.access(folder, os.W_OK):
            os.environ["TMPDIR"] = str(folder)
            return
    sys.exit("No temporary folder can be written to. Set TMPDIR to one.")


def _welcome(settings: Settings) -> str:
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    key = ' -H "Authorization: Bearer $KEY"' if settings.api_keys else ""
    return (
        f"pcaserve {__version__} at {url}, with its reference at {url}/docs. Try:\n\n"
        f"  curl '{url}/v1/models?n_components=2&scores=false'{key}"
        f" --data-binary '@{files('pcaserve') / 'examples' / 'wine.json'}'\n"
    )
