"""The command line, on a file and through a server."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from rowkeep.cli import build_app, main
from tests.support.servers import running_server

MANUAL = Path(__file__).parents[1] / "docs" / "cli.md"


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="module")
def file_server(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("cli") / "state.db")
    with running_server(path) as server:
        yield path, server


@pytest.fixture
def run(capsys):
    def run_command(*arguments):
        status = main([str(each) for each in arguments])
        return Done(status, *capsys.readouterr())

    return run_command


@pytest.fixture(params=["file", "server"])
def cli(request, run, file_server, workspace, monkeypatch):
    path, server = file_server
    monkeypatch.setenv("ROWKEEP_DB", path)
    monkeypatch.setenv("ROWKEEP_WORKSPACE", workspace)
    if request.param == "server":
        monkeypatch.setenv("ROWKEEP_TOKEN", run("token", "create", "cli", "--scope", "admin").out.strip())
        monkeypatch.setenv("ROWKEEP_DB", server.url)
    return run


def test_rows_are_written_changed_and_read(cli):
    assert cli("put", "s", "k", '{"n": 1, "x": 0}', "--tag", "a", "--ttl", "1h", "--run", "r1").json[
        "created"
    ]
    cli("merge", "s", "k", '{"m": {"a": 1}}', "--unset", "x")
    assert cli("increment", "s", "k", "n", "-5").json["value"] == -4
    assert cli("advance", "s", "k", "at", "2030-01-01T00:00:00Z").json["applied"]
    cli("append", "s", "k", "log", "[1, 2, 3]", "--keep-last", "2")
    cli("touch", "s", "k", "--ttl", "forever")
    row = cli("get", "s", "k").json
    assert row["data"] == {"n": -4, "m": {"a": 1}, "at": "2030-01-01T00:00:00Z", "log": [2, 3]}
    assert (row["tags"], row["expires_at"]) == (["a"], None)
    assert cli("delete", "s", "k").json["row"] == row


@pytest.mark.parametrize(
    "key", ["a/b", "a%2Fb", "..", "a+b@example.com", "客户/😀", "-1", "007", "[1]", "@x"]
)
def test_any_key_stays_as_typed(cli, key):
    cli("put", "s", key, "9007199254740993")
    assert [(row["key"], row["data"]) for row in cli("list", "s").json["rows"]] == [(key, 9007199254740993)]
    assert cli("get", "s", key).json["key"] == key


def test_a_miss_or_an_unmet_condition_exits_with_3(cli):
    assert cli("get", "s", "k")[:2] == (3, "null\n")
    cli("put", "s", "k", "1")
    refused = cli("put", "s", "k", "2", "--if-absent")
    assert (refused.status, refused.json["reason"]) == (3, "exists")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("put", "s", "k", "{oops"), "DATA is not valid JSON"),
        (("put", "s", "k", "@no-such-file"), "cannot read no-such-file"),
        (("put", "s", "k", "1", "--ttl", "0"), "between 1 millisecond and 100 years"),
        (("put", "s", "\udcff", "1"), "not valid Unicode"),
        (("list", "s", "--where", '{"a": {"$near": 1}}'), "$near"),
        (("delete-where", "s", "--prefix", ""), "none of them empty"),
        (("store", "describe", "nope"), "store_not_found"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(cli, arguments, cause):
    done = cli(*arguments)
    assert (done.status, done.out) == (1, "")
    assert cause in done.err
    assert cli("store", "list").json["stores"] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_file_is_read_however_it_was_saved(cli, tmp_path, encoding):
    (tmp_path / "data.json").write_text('{\r\n"name": "Zoë"\r\n}\r\n', encoding)
    assert cli("put", "s", "k", f"@{tmp_path}/data.json").json["row"]["data"] == {"name": "Zoë"}


def test_lists_filter_sort_and_page(cli):
    operations = [{"op": "put", "store": "s", "key": n, "data": {"n": n}} for n in range(5)]
    assert cli("transaction", json.dumps(operations)).json["applied"]
    query = ("list", "s", "--where", '{"n": {"$gt": 0}}', "--sort", "-n", "--limit", "3")
    first = cli(*query, "--count").json
    assert ([row["key"] for row in first["rows"]], first["total"]) == (["4", "3", "2"], 4)
    assert [row["key"] for row in cli(*query, "--cursor", first["cursor"]).json["rows"]] == ["1"]
    assert [each["found"] for each in cli("get-many", "s", "1", "9").json["results"]] == [True, False]
    assert cli("delete-where", "s", "--all").json["deleted"] == 5


def test_stores_are_created_changed_and_deleted(cli):
    cli("store", "create", "s", "--schema", '{"required": ["n"]}', "--index", "n")
    assert "schema_violation" in cli("put", "s", "k", "{}").err
    changed = cli("store", "update", "s", "--schema", "none", "--row-cap", "none").json
    assert (changed["schema"], changed["row_cap"], changed["indexes"]) == (None, None, ["n"])
    assert cli("store", "update", "s", "--no-indexes").json["indexes"] == []
    cli("store", "delete", "s")
    assert cli("store", "list").json["stores"] == []


def test_leases_history_and_undo(cli):
    cli("put", "s", "k", "1", "--run", "r1")
    token = cli("acquire", "s", "k", "1h").json["lease_token"]
    assert cli("claim", "s", "1h").status == 3
    assert cli("renew", "s", "k", token, "1h").status == cli("release", "s", "k", token).status == 0
    assert cli("claim", "s", "1h").json["claims"][0]["attempt"] == 1
    assert cli("runs").json["runs"][0]["run"] == cli("runs", "r1").json["run"] == "r1"
    assert cli("runs", "r1", "--changes").json["changes"][0]["key"] == "k"
    assert cli("undo-run", "r1").json["restored"] == [{"store": "s", "key": "k"}]
    assert [change["type"] for change in cli("history", "s", "k").json["changes"]] == ["deleted", "created"]
    assert [change["type"] for change in cli("changes", "s").json["changes"]] == ["created", "deleted"]


def test_tokens_and_webhooks_are_managed(cli):
    assert cli("token", "create", "bot", "--scope", "read", "--store", "s").out.count("\n") == 1
    assert cli("token", "list").json["tokens"][0]["stores"] == ["s"]
    assert cli("token", "revoke", "bot").status == 0
    cli("store", "create", "s")
    hook = cli("webhook", "create", "s", "http://127.0.0.1:1/", "--type", "expired").json
    assert cli("webhook", "resume", hook["id"]).json["types"] == ["expired"]
    cli("webhook", "delete", hook["id"])
    assert cli("webhook", "list").json["webhooks"] == []


def test_workspaces_keep_their_rows_apart(run, tmp_path):
    db = ("--db", tmp_path / "state.db")
    run("workspace", "create", "other", *db)
    run("put", "s", "k", "1", *db)
    assert run("get", "s", "k", "--workspace", "other", *db).status == 3
    assert [each["name"] for each in run("workspace", "list", *db).json["workspaces"]] == ["default", "other"]


def test_a_key_from_the_environment_is_rotated(run, tmp_path, monkeypatch):
    old, new = (run("generate-key").out.strip() for _ in range(2))
    monkeypatch.setenv("ROWKEEP_DB", str(tmp_path / "state.db"))
    monkeypatch.setenv("ROWKEEP_SECRET_KEY", old)
    run("store", "create", "s", "--schema", '{"properties": {"pin": {"sensitive": true}}}')
    run("put", "s", "k", '{"pin": 1234}')
    assert "new one must be given" in run("rotate-key").err
    assert run("rotate-key", "--new-key", new).status == 0
    assert "secret_key" in run("get", "s", "k").err
    monkeypatch.setenv("ROWKEEP_SECRET_KEY", new)
    assert run("get", "s", "k").json["data"] == {"pin": 1234}


def test_a_terminal_gets_a_table_in_which_stored_text_stays_text(run, tmp_path):
    db = ("--db", str(tmp_path / "state.db"))
    run("put", "s", "\x1b[2J[bold]k", '{"a": 1}', *db)
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "rowkeep", "list", "s", *db]
    subprocess.run(command, stdout=terminal, check=True, env=os.environ | {"COLUMNS": "100", "TERM": "dumb"})
    screen = os.read(reader, 10_000).decode()
    os.close(reader)
    os.close(terminal)
    assert screen.split() == ["key", "data", "tags", "expires_at", r"\x1b[2J[bold]k", '{"a":', "1}", "[]"]


def test_bash_completes_commands_and_options(run):
    ask = 'COMP_WORDS=(rowkeep $1 $2); COMP_CWORD=$#; _rowkeep rowkeep "${!#}"; echo "${COMPREPLY[@]}"'
    script = f"{run('completion', 'bash').out}\n{ask}"

    def completions(*words):
        return subprocess.run(
            ["bash", "-c", script, "bash", *words], capture_output=True, text=True
        ).stdout.split()

    assert completions("incr") == ["increment"]
    assert completions("put", "--if-a") == ["--if-absent"]


def test_every_command_has_help_and_is_in_the_manual(run):
    manual, app = MANUAL.read_text("utf-8"), build_app()
    for name in (name for name in app if not name.startswith("-")):
        for words in [(name, each) for each in app[name] if not each.startswith("-")] or [(name,)]:
            assert "Usage:" in run(*words, "--help").out
            assert f"`{' '.join(words)}" in manual
