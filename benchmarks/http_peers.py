"""PocketBase, and Webdis over Redis, on loopback and filled with the benchmark's rows."""

import json
import socket
import subprocess
import sysconfig
import time
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

import httpx2

from benchmarks.harness import sample_row
from benchmarks.loading import key_of

RECORDS = "/api/collections/customers/records"

_FIELDS = {"name": "text", "email": "text", "status": "text", "note": "text"}
_FIELDS |= {"score": "number", "visits": "number", "active": "bool", "address": "json"}
_PUBLIC = {"listRule": "", "viewRule": "", "updateRule": ""}


def record_id(number: int | str) -> str:
    """PocketBase's ids are 15 letters and digits."""
    return f"customer{number:0>7}"


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _listening(port: int, *command):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # In a session of its own, as Rowkeep's server is, since Linux shares the CPU out by session.
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **quiet) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if process.poll() is not None:
                    raise RuntimeError(f"{command[0]} did not start")
                time.sleep(0.05)
            yield
        finally:
            process.kill()


@contextmanager
def pocketbase(bench, rows: int):
    """Yields its URL. It runs at its fastest: it checks no token, and logs no requests.

    Its SQLite is fixed at `synchronous=NORMAL`, so unlike Rowkeep it does not sync each commit.
    """
    port, program = _free_port(), Path(sysconfig.get_path("scripts")) / "pocketbase"
    url, place = (
        f"http://127.0.0.1:{port}",
        ["--dir", bench.path("pocketbase"), "--automigrate=false", "--dev=false"],
    )
    login = {"identity": "bench@example.com", "password": "only-for-this-run"}
    subprocess.run([program, "superuser", "upsert", *login.values(), *place], check=True, capture_output=True)
    with (
        _listening(port, program, "serve", f"--http=127.0.0.1:{port}", *place),
        httpx2.Client(
            base_url=url, timeout=120, event_hooks={"response": [httpx2.Response.raise_for_status]}
        ) as http,
    ):
        token = http.post("/api/collections/_superusers/auth-with-password", json=login).json()["token"]
        http.headers["authorization"] = token
        batches = {"enabled": True, "maxRequests": 1000, "timeout": 120}
        http.patch("/api/settings", json={"logs": {"maxDays": 0}, "batch": batches})
        fields = [{"name": name, "type": kind} for name, kind in _FIELDS.items()]
        for name, indexes in {
            "customers": [],
            "indexed": ["CREATE INDEX by_score ON indexed (score)"],
        }.items():
            http.post("/api/collections", json={"name": name, "fields": fields, "indexes": indexes} | _PUBLIC)
            path = RECORDS.replace("customers", name)
            for numbers in batched(range(rows), 1000, strict=False):
                bodies = [sample_row(n) | {"id": record_id(n)} for n in numbers]
                requests = [{"method": "POST", "url": path, "body": body} for body in bodies]
                http.post("/api/batch", json={"requests": requests})
        yield url


@contextmanager
def webdis(bench, rows: int):
    """Yields its URL. Redis syncs its log before each reply."""
    redis_port, port, folder = _free_port(), _free_port(), bench.path("redis")
    folder.mkdir()
    durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", "", "--dir", folder]
    settings = {
        "redis_host": "127.0.0.1",
        "redis_port": redis_port,
        "http_host": "127.0.0.1",
        "http_port": port,
    }
    settings |= {"threads": 2, "daemonize": False, "verbosity": 0, "logfile": str(folder / "webdis.log")}
    (folder / "webdis.json").write_text(json.dumps(settings))
    with (
        _listening(redis_port, "redis-server", "--bind", "127.0.0.1", "--port", redis_port, *durable),
        _listening(port, "webdis", folder / "webdis.json"),
    ):
        commands = "".join(f"SET {key_of(n)} '{json.dumps(sample_row(n))}'\r\n" for n in range(rows))
        fill = ["redis-cli", "-p", str(redis_port), "--pipe"]
        subprocess.run(fill, input=commands, text=True, check=True, capture_output=True)
        yield f"http://127.0.0.1:{port}"
