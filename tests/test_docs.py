"""The docs' examples run, and their tables are complete."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pcaserve.cli.flags import flag
from pcaserve.settings import Settings
from tests.support.server import pcaserve, program

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A failed call, or a field that isn't there, fails the example.
STRICT = """
set -euo pipefail
curl() { command curl --noproxy '*' --fail-with-body "$@"; }
jq() { command jq --exit-status "$@"; }
"""


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    program("jq")
    if "import onnxruntime" in page.read_text():
        pytest.importorskip("onnxruntime", reason="it has no wheels for this Python yet")
    (tmp_path / "examples").symlink_to(ROOT / "examples")  # what the examples write stays outside
    with pcaserve(tmp_path / "store", "--data-root", "examples", cwd=ROOT) as server:
        script = STRICT
        for language, code in EXAMPLE.findall(page.read_text()):
            script += code if language == "sh" else f"python - <<'END'\n{code}END\n"
        result = subprocess.run(
            ["bash", "-c", script.replace("localhost:8000", f"localhost:{server.port}")],
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
            capture_output=True,
        )
    assert result.returncode == 0, (result.stdout[-1000:], result.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_every_setting_is_documented():
    documented = re.findall(
        r"^\| `(--[\w-]+)` \|", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE
    )
    assert documented == list(map(flag, Settings.model_fields))


def test_every_error_code_is_documented():
    raised = set()
    for file in (ROOT / "service").rglob("*.py"):
        for call in ast.walk(ast.parse(file.read_text())):
            if isinstance(call, ast.Call) and re.search(
                r"^[\w.]*(Error|\bfault|_fault|refusing)$", ast.unparse(call.func)
            ):
                texts = [each.value for each in call.args[:2] if isinstance(each, ast.Constant)]
                raised |= {text for text in texts if re.fullmatch(r"[a-z_]+", str(text))}
    rows = re.findall(
        r"^\| (?:\d{3}|job) \| ([^|]+) \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE
    )
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == raised
