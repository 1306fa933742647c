"""Clients that are generated from the published document."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.api import ROUTES
from tests.support.matrices import close
from tests.support.server import program

HERE = Path(__file__).parent
DOCUMENT = HERE.parents[1] / "openapi/openapi.json"
PYTHON_CALLER = """
import io, sys
from generated import Client
from generated.types import File
from generated.api.apply import transform
from generated.api.fit import fit_model
from generated.models import FitModelRequest, FitModelScaling, TransformRequest

client = Client(sys.argv[1], httpx_args={"trust_env": False})
body = FitModelRequest(data=[[6, 8], [-6, -8], [-4, 3], [4, -3]], n_components=1)
fit = fit_model.sync_detailed(client=client, body=body, scaling=FitModelScaling.NONE)
assert fit.status_code == 201, fit.content
file = File(io.BytesIO(b"a,b\\n1,2\\n3,5\\n4,4\\n"))
assert fit_model.sync(client=client, body=file).features == ["a", "b"]
print(transform.sync(fit.parsed.id, client=client, body=TransformRequest(data=[3, 4])).scores)
"""


def run(folder, *command):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_typescript(server, tmp_path):
    tools = HERE / "node_modules/.bin"
    generate, compile = (program(str(tools / name)) for name in ("openapi-typescript", "tsc"))
    (tmp_path / "node_modules").symlink_to(tools.parent)
    for name in ("package.json", "fit.ts"):
        shutil.copy(HERE / name, tmp_path)
    run(tmp_path, generate, DOCUMENT, "-o", "api.ts")
    run(tmp_path, compile, "--strict", "--module", "nodenext", "--target", "es2022", "fit.ts")
    close(json.loads(run(tmp_path, "node", "fit.js", server.url)), [[5]])


def test_python(server, tmp_path):
    flags = ["--meta", "none", "--output-path", "generated"]
    run(tmp_path, "openapi-python-client", "generate", "--path", DOCUMENT, *flags)
    assert len(list(tmp_path.glob("generated/api/*/[!_]*.py"))) == len(ROUTES)
    close(json.loads(run(tmp_path, sys.executable, "-c", PYTHON_CALLER, server.url)), [[5]])
