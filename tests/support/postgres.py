"""Throwaway PostgreSQL clusters, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

# PostgreSQL refuses to run as root.
UNPRIVILEGED = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}

_INSTALLS = (
    "usr/lib/postgresql/*",
    "usr/pgsql-*",
    "opt/homebrew/opt/postgresql*",
    "usr/local/opt/postgresql*",
)


def missing(program):
    """Skips the test, except in CI, where nothing may go untested."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def _binaries():
    installed = [path for pattern in _INSTALLS for path in sorted(Path("/").glob(f"{pattern}/bin/initdb"))]
    initdb = shutil.which("initdb") or (installed[-1] if installed else missing("PostgreSQL"))
    return Path(initdb).resolve().parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def unprivileged_folder(parent=None):
    with tempfile.TemporaryDirectory(prefix="rowkeep-postgres-", dir=parent) as folder:
        if UNPRIVILEGED:
            shutil.chown(folder, UNPRIVILEGED["user"])
        yield Path(folder)


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data"
        self.port = free_port()

    def run(self, program, *arguments):
        command = [_binaries() / program, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **UNPRIVILEGED)
        log = self.folder / "log"
        assert done.returncode == 0, done.stderr + (log.read_text()[-2000:] if log.exists() else "")

    def configure(self, **settings):
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def start(self):
        self.run("pg_ctl", "start", "-D", self.data, "-l", self.folder / "log", "-t", 150)

    def stop(self, mode="immediate"):
        """The default is as abrupt as a crash: the next start recovers from the WAL."""
        if (self.data / "postmaster.pid").exists():
            self.run("pg_ctl", "stop", "-D", self.data, "-m", mode)

    def promote(self):
        self.run("pg_ctl", "promote", "-D", self.data)

    def url(self, database="postgres"):
        return f"postgresql://rowkeep@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)


def sql(url, statement, parameters=None):
    """Runs one statement from outside Rowkeep, and returns its rows."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def running_cluster(*, standby_of=None, parent=None, **settings):
    """A cluster on a free port of this machine. Its default collation is not C, as in most installations."""
    with unprivileged_folder(parent) as folder:
        cluster = Cluster(folder)
        if standby_of:
            source = ("-d", standby_of.url(), "--checkpoint=fast", "--write-recovery-conf")
            cluster.run("pg_basebackup", "-D", cluster.data, "--no-sync", *source)
        else:
            locale = ("--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US")
            cluster.run("initdb", "-D", cluster.data, "-U", "rowkeep", "--auth=trust", "--no-sync", *locale)
        local = {"listen_addresses": "127.0.0.1", "port": cluster.port, "unix_socket_directories": ""}
        cluster.configure(**local | {"max_connections": 300} | settings)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
