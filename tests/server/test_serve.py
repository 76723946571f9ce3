import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

import rowkeep
from rowkeep.engine.secret_key import generate_key
from tests.server.support import bearer, eventually, metrics, open_requests, problem, raw_request
from tests.support.servers import running_server


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


def refusal(*arguments, **env):
    command = [sys.executable, "-m", "rowkeep", "serve", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env, timeout=90)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("rowkeep: ")
    return done.stderr


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


def test_only_the_first_start_prints_a_token_and_its_curl_line_works(path):
    with running_server(path) as first:
        assert first.url.startswith("http://127.0.0.1:")
        line = re.search(r"curl .*", first.banner())[0]
        assert json.loads(subprocess.run(line, shell=True, capture_output=True, check=True).stdout)["created"]
        assert "set-cookie" in httpx2.get(re.search(r"Console +(\S+)", first.banner())[1], timeout=90).headers
    with running_server(path, port=first.port) as second, rowkeep.open(first.url, token=first.token) as db:
        assert "rk_" not in second.banner()
        assert db.store("demo").get("hello").data == {"n": 1}


def test_a_port_that_another_rowkeep_has_is_refused(served, path):
    assert f"port {served.port} is in use" in refusal("--db", path, "--port", served.port)
    assert not path.exists()


def test_a_file_that_is_no_database_is_refused_and_left_alone(path):
    path.write_text("my notes\n" * 100)
    assert str(path) in refusal("--db", path, "--port", 0)
    assert path.read_text() == "my notes\n" * 100


def test_a_wrong_secret_key_is_refused_at_the_start(path):
    with rowkeep.open(path, secret_key=generate_key()) as db:
        db.create_store("cards", schema={"properties": {"pin": {"sensitive": True}}})
        db.store("cards").put("a", {"pin": 1})
    assert "ROWKEEP_SECRET_KEY" in refusal("--db", path, "--port", 0, ROWKEEP_SECRET_KEY=generate_key())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--port", 70_000], "--port"),
        (["--workers", 0], "--workers"),
        (["--tls-cert", __file__], "go together"),
        (["--tls-cert", __file__, "--tls-key", __file__], "PEM"),
    ],
)
def test_a_bad_option_is_named(path, options, cause):
    assert cause in refusal("--db", path, *options)


def test_it_serves_https_to_a_client_that_trusts_its_certificate(path, tmp_path, monkeypatch):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    request = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run([*request, *subject], check=True, capture_output=True)
    with running_server(path, "--tls-cert", certificate, "--tls-key", key) as server:
        with (
            rowkeep.open(server.url, token=server.token) as db,
            pytest.raises(rowkeep.Unavailable, match="certif"),
        ):
            db.list_stores()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with rowkeep.open(server.url, token=server.token) as db:
            assert db.store("things").put("a", 1).created


@pytest.mark.parametrize("padding", [0, 20_000])
def test_shutdown_finishes_a_request_under_way_and_ends_those_that_only_wait(path, padding):
    body = b'{"key": "a", "data": 1}' + b" " * padding
    with (
        running_server(path) as server,
        raw_request(server, "/v1/stores/things/put", body[:5], len(body)) as writing,
        raw_request(server, "/v1/stores/other/changes", b'{"wait": 25}') as waiting,
    ):
        eventually(lambda: open_requests(server) == 1 + bool(padding))
        server.process.terminate()
        assert re.match(rb"HTTP/1.1 503.*retry-after: 1", waiting.recv(4096), re.DOTALL)
        eventually(lambda: not is_listening(server))
        writing.sendall(body[5:])
        assert writing.recv(4096).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0
    with rowkeep.open(path) as db:
        assert db.store("things").get("a").data == 1


def test_a_client_that_never_finishes_does_not_prevent_shutdown(path):
    with running_server(path) as server, raw_request(server, "/v1/transaction", b"{", 100):
        assert httpx2.get(f"{server.url}/healthz", timeout=90).is_success
        assert server.stop() == 0


def test_without_a_database_it_uses_the_data_folder(tmp_path):
    with running_server("", env={"XDG_DATA_HOME": str(tmp_path), "HOME": str(tmp_path)}) as server:
        assert re.search(rf"Database +{re.escape(str(tmp_path))}.*/rowkeep/rowkeep.db", server.banner())


def test_workers_share_the_port_the_data_and_the_metrics(path):
    with running_server(path, "--workers", 3) as server:
        eventually(lambda: server.log().count('"serving"') == 3)

        def increment(_):
            with rowkeep.open(server.url, token=server.token) as db:
                return db.store("things").increment("a", "n").value

        with ThreadPoolExecutor(8) as pool:
            assert sorted(pool.map(increment, range(40))) == list(range(1, 41))
        eventually(lambda: metrics(server)["rowkeep_requests_total", "increment", "2xx"] == 40)
        assert (server.stop(), server.log().count('"stopped"')) == (0, 3)


@pytest.mark.parametrize("victim", ["first", "other"])
def test_no_worker_outlives_a_killed_one(path, victim):
    with running_server(path, "--workers", 2) as server:
        eventually(lambda: server.log().count('"serving"') == 2)
        pids = {json.loads(line)["pid"] for line in server.log().splitlines()}
        os.kill(
            server.process.pid if victim == "first" else (pids - {server.process.pid}).pop(), signal.SIGKILL
        )
        assert server.process.wait(60) != 0
        eventually(lambda: not is_listening(server))


def test_logs_and_metrics_hold_no_key_value_or_token(path):
    with running_server(path, "--log-level", "debug") as server:
        with httpx2.Client(base_url=server.url, headers=bearer(server.token), timeout=90) as http:
            http.put("/v1/stores/things/rows/canary?tag=canary", json="canary")
            http.post("/v1/stores/things/put", json={"key": "canary", "canary": 1})
            http.get("/canary", headers=bearer("canary"))
        seen = eventually(lambda: server.log().count('"request"') >= 3 and metrics(server))
        log = server.log()
    requests = [line for line in map(json.loads, log.splitlines()) if line["message"] == "request"]
    assert [(each["operation"], each["status"]) for each in requests[:3]] == [
        ("put", 201),
        ("put", 400),
        ("other", 404),
    ]
    assert (seen["rowkeep_requests_total", "put", "4xx"], seen["rowkeep_request_seconds_count", "put"]) == (
        1,
        2,
    )
    assert not re.search("canary|rk_", f"{log} {seen}")


def test_health_is_public_and_metrics_are_for_the_default_workspace(served, http):
    assert httpx2.get(f"{served.url}/healthz", timeout=90).json() == {"status": "ok"}
    assert problem(http.get("/metrics")) == (403, "forbidden")
