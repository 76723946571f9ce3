"""Schemathesis makes requests from our own OpenAPI document, and checks the answers against it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.examples import furnish
from tests.support.long_runs import LONG, report

pytestmark = [pytest.mark.timeout(3_600), pytest.mark.skipif(not LONG, reason="part of the long run")]

ROOT = Path(__file__).parents[2]
ENVIRONMENT = ROOT / ".venv-schemathesis"  # apart, so that its pins never hold Rowkeep's libraries back
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"

# No made-up address may ever be called, so nothing here can make a webhook: its routes are left out, and
# flows, which could do it too, run without `admin`. Revoking could lock the run out, and events never end.
FLOWS = "run_flow|run_step|flows/run|steps/run"
NOT_FOR_ADMIN = f"{FLOWS}|create_webhook|^/v1/webhooks$|revoke_token|^/v1/tokens/"
ROUTES = {
    "admin": ["--exclude-path-regex", f"{NOT_FOR_ADMIN}|/events$"],
    "write": ["--include-path-regex", NOT_FOR_ADMIN],
}


@pytest.fixture(scope="session")
def program():
    if not (ENVIRONMENT / "bin/schemathesis").exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([ENVIRONMENT / "bin/python", "-m", "pip", "install", "-q", "schemathesis"], check=True)
    return ENVIRONMENT / "bin/schemathesis"


@pytest.mark.parametrize("scope", ROUTES)
def test_every_answer_fits_the_document(scope, program, backend, server, direct, receiver, tmp_path, capsys):
    furnish(direct, receiver.url)
    token = direct.create_token("schemathesis", ["read", scope]).token
    options = ["--header", f"Authorization: Bearer {token}", "--checks", CHECKS, *ROUTES[scope]]
    options += ["--phases", "coverage,fuzzing" if backend == "sqlite" else "fuzzing", "--max-examples", "30"]
    options += ["--seed", "1", "--suppress-health-check", "all", "--request-timeout", "120", "--no-shrink"]
    done = subprocess.run(
        [program, "run", f"{server.url}/openapi.json", "--max-redirects", "0", "--no-color", *options],
        env=os.environ | {"SCHEMATHESIS_HOOKS": str(ROOT / "tests/support/schemathesis_hooks.py")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [hook.url for hook in direct.list_webhooks()] in ([], [receiver.url])
    cases = int(re.search(r"(\d+) generated", done.stdout)[1])
    report(capsys, "answered", cases, f"Schemathesis requests: with {scope} on {backend}")
