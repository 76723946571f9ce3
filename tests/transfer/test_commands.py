"""The command line, and HTTP as another program would use it."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import apsw
import httpx2
import pytest


@pytest.fixture
def run(tmp_path):
    def run(*arguments, db="state.db", stdin=b""):
        command = [Path(sys.executable).with_name("rowkeep"), *arguments, "--db", db]
        return subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, check=False)

    return run


def test_data_goes_in_out_and_across_through_pipes(run):
    summary = run(
        "import", "fees", "-", "--key", "FIPS", "--type", "fee=number", stdin=b"fips;fee\n01001;7,50\n"
    )
    assert json.loads(summary.stdout)["types"] == {"fips": "text", "fee": "number"}
    backup = run("backup", "-")
    assert b"secret key" in backup.stderr
    assert run("restore", "-", db="copy.db", stdin=backup.stdout).returncode == 0
    assert (
        run("export", "fees", "--format", "csv", db="copy.db").stdout
        == b"key,fips,fee\r\n01001,01001,7.5\r\n"
    )


def test_check_exits_with_1_on_a_fault(run, tmp_path):
    run("put", "things", "a", "1")
    assert run("check").returncode == 0
    file = apsw.Connection(str(tmp_path / "state.db"))
    file.execute("DELETE FROM rk_rows")
    file.close()
    failed = run("check")
    assert (failed.returncode, json.loads(failed.stdout)["ok"]) == (1, False)


def test_a_misspelt_database_is_not_backed_up_as_an_empty_one(run, tmp_path):
    failed = run("backup", "nightly.rowkeep", db="misspelt.db")
    assert (failed.returncode, list(tmp_path.iterdir())) == (1, [])
    assert b"there is no database" in failed.stderr


@pytest.fixture
def http(server, direct):
    headers = {"authorization": f"Bearer {direct.create_token('http', ['admin']).token}"}
    with httpx2.Client(base_url=f"{server.url}/v1", headers=headers, timeout=120) as client:
        yield client


def test_an_upload_may_be_larger_than_any_other_request(http):
    blocks = [b"key,text\n", *(b"k%d,%s\n" % (n, b"x" * 2**20) for n in range(33))]
    assert http.post("/stores/things/import?dry_run=true", content=iter(blocks)).json()["rows"] == 33


@pytest.mark.parametrize(
    "framing", [b"Content-Length: 99\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\na\r\n"]
)
def test_an_upload_that_breaks_off_writes_nothing(http, server, direct, framing):
    token = http.headers["authorization"]
    head = f"POST /v1/stores/things/import HTTP/1.1\r\nHost: x\r\nAuthorization: {token}\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=120) as connection:
        connection.sendall(head.encode() + framing + b"key,n\na,1\n\r\n")
        connection.shutdown(socket.SHUT_WR)
        assert not connection.recv(100).startswith(b"HTTP/1.1 200")
    http.post("/stores/other/import", content=b"key,n\na,1\n")
    assert [each.slug for each in direct.list_stores()] == ["other"]


def test_an_export_is_a_download(http):
    http.post("/stores/things/import", content=b"key,n\na,1\n")
    response = http.get("/stores/things/export?format=csv")
    assert response.content == b"key,n\r\na,1\r\n"
    assert response.headers["content-disposition"] == 'attachment; filename="things.csv"'


def test_a_wrong_request_gets_a_problem_that_says_what_to_do(http):
    for response, status, advice in [
        (http.post("/restore", content=b""), 403, "rowkeep restore"),
        (http.post("/stores/things/import", files={"file": b"key\na\n"}), 400, "--data-binary"),
        (http.post("/stores/things/import?dryrun=true", content=b"key\na\n"), 400, "unknown option `dryrun`"),
        (http.post("/stores/things/import?type=n", content=b"key\na\n"), 400, "COLUMN=text"),
        (http.get("/stores/things/export?format=xml"), 400, "format"),
        (http.get("/stores/things/export"), 404, "no store"),
    ]:
        assert (response.status_code, advice in response.json()["detail"]) == (status, True)
