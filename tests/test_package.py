"""The package as users install it: outside the checkout, without extras."""

import json
import re
import subprocess
import sys
import venv
from pathlib import Path

import httpx2
import pytest

ROOT = Path(__file__).parents[1]


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(folder):
    output_of(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return str(next(folder.glob("rowkeep-*.whl")))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(params=[built_wheel, git_url])
def installed(request, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    programs = tmp_path / "env" / "bin"
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    output_of(
        *pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", request.param(tmp_path)
    )
    return programs


@pytest.mark.timeout(900)
def test_an_installed_rowkeep_runs_a_flow_serves_the_console_and_names_missing_extras(installed, tmp_path):
    def rowkeep(*arguments):
        return [installed / "rowkeep", *arguments, "--db", tmp_path / "state.db"]

    flow = ROOT / "examples" / "rate-limit.yaml"
    result = output_of(*rowkeep("run", flow, "--input", '{"userId": "u1"}'), cwd=tmp_path)
    assert json.loads(result)["status"] == "completed"

    for extra, command in {
        "mcp": rowkeep("mcp"),
        "postgres": [installed / "rowkeep", "get", "s", "k", "--db", "postgresql://127.0.0.1:1/none"],
        "langgraph": [installed / "python", "-c", "import rowkeep.integrations.langgraph"],
    }.items():
        failed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert failed.returncode != 0
        assert f"[{extra}]" in failed.stderr

    command = rowkeep("serve", "--port", "0")
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next(
                found[0] for line in server.stdout if (found := re.search(r"http://\S+/console\S+", line))
            )
            with httpx2.Client(follow_redirects=True, transport=httpx2.HTTPTransport(retries=8)) as browser:
                page = browser.get(link)
                assert page.status_code == 200
                stylesheet = re.search(r'href="([^"]+\.css[^"]*)"', page.text)[1]
                assert browser.get(page.url.join(stylesheet)).status_code == 200
        finally:
            server.terminate()
