"""Real `rowkeep serve` processes."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import rowkeep

_START_SECONDS = 90


class RunningServer:
    """Has `url`, `port`, `process` (which leads its own group) and an admin `token`."""

    def __init__(self, process, folder):
        self.process, self._folder = process, folder

    def banner(self):
        """Standard output so far."""
        return (self._folder / "out").read_text()

    def log(self):
        """Standard error so far."""
        return (self._folder / "err").read_text()

    def kill(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def stop(self):
        """Asks it to shut down, and returns its exit code."""
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        return self.process.wait(60)

    def _wait_for_banner(self):
        give_up = time.monotonic() + _START_SECONDS
        while not self.banner().endswith("\n\n"):
            if self.process.poll() is not None or time.monotonic() > give_up:
                raise RuntimeError(f"the server did not start:\n{self.log()}")
            time.sleep(0.02)
        self.url = re.search(r"serving at (\S+)", self.banner())[1]
        self.port = int(self.url.rpartition(":")[2])


@contextmanager
def running_server(target, *cli_args, env=None, port=0, **popen_options):
    """A server on a free loopback port. To restart one at its address, pass its `port`."""
    command = [sys.executable, "-m", "rowkeep", "serve", "--db", target, *cli_args]
    with tempfile.TemporaryDirectory(prefix="rowkeep-server-") as name:
        folder = Path(name)
        with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=os.environ | {"ROWKEEP_PORT": str(port)} | (env or {}),
                start_new_session=True,
                **popen_options,
            )
        server = RunningServer(process, folder)
        try:
            server._wait_for_banner()
            printed = re.search(r"ROWKEEP_TOKEN=(\S+)", server.banner())
            server.token = printed[1] if printed else _new_token(target)
            yield server
            server.stop()
        finally:
            server.kill()


def _new_token(target):
    with rowkeep.open(target) as db:
        return db.create_token(f"admin-{uuid.uuid4().hex[:8]}", ["admin"]).token
