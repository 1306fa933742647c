"""The `pcaserve` command."""

import argparse
import sys

from pcaserve import __version__
from pcaserve.cli import fit, serve
from pcaserve.errors import PcaserveError


def main() -> None:
    parser = argparse.ArgumentParser(prog="pcaserve", description="PCA as a REST service.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True)
    for name, module in (("serve", serve), ("fit", fit)):
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    arguments = vars(parser.parse_args())
    try:
        arguments.pop("run")(arguments)
    except PcaserveError as error:
        sys.exit(f"pcaserve: {error.detail}")
    except OSError as error:
        sys.exit(f"pcaserve: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
