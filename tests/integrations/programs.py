"""Runs other programs on loopback for the length of a test."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
ROWKEEP = str(Path(sys.executable).with_name("rowkeep"))


def opted_in(variable):
    """The program that an environment variable names. Without it, the test is skipped."""
    return os.environ.get(variable) or pytest.skip(f"set {variable} to the program's path to run this")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(look, seconds=150):
    give_up = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.1)
    return found


@contextmanager
def running(command, log, ready, env):
    """Gives the match of the pattern `ready`, once the program has printed it."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=env, cwd=log.parent, stdout=output, stderr=output, start_new_session=True
        )

    def announced():
        assert process.poll() is None, log.read_text()
        return re.search(ready, log.read_text())

    try:
        yield eventually(announced, 600)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with whatever it started
        process.wait()


@contextmanager
def mcp_over_http(folder, target, *options, env=None):
    command = [ROWKEEP, "mcp", "--http", "--port", "0", "--db", target, *options]
    with running(command, folder / "mcp.log", r"http://\S+/mcp", os.environ | (env or {})) as address:
        yield address[0]


def http_client(**options):
    # Node.js drops an idle connection after five seconds, which could cut off a request on its way.
    limits = httpx2.Limits(max_keepalive_connections=0)
    return httpx2.Client(timeout=120, trust_env=False, limits=limits, **options)
