"""A marked secret goes through every feature, and must then be found nowhere but in entitled replies."""

import io
import subprocess
from base64 import b64encode
from compression import zstd
from pathlib import Path

import pytest

import rowkeep
from tests.server.support import bearer
from tests.support.doors import Doors, client_of
from tests.support.examples import SCHEMA, STORE, VALUE, furnish
from tests.support.postgres import sql
from tests.support.servers import running_server

SECRET = "canary-90be47c3f1"  # its own, since other tests on this database store theirs in clear
DATA = {"note": VALUE, "password": SECRET, "n": 1}
TOO_LONG = SECRET * 3
# Each is refused because of the secret, or quotes it where an error could repeat it.
MISTAKES = [
    ("put", {"key": "x", "data": {"password": TOO_LONG}}),
    ("put", {"key": "x", "data": {"password": [SECRET]}}),
    ("put", {"key": "x", "data": DATA, "ttl": -1}),
    ("merge", {"key": "a", "data": {"password": {"inner": SECRET}}}),
    ("increment", {"key": "a", "field": "password"}),
    ("increment", {"key": "a", "field": "password.inner"}),
    ("append", {"key": "a", "field": "password", "items": [SECRET]}),
    ("advance", {"key": "a", "field": "password", "to": SECRET}),
    ("list", {"where": {"password": SECRET}}),
    ("list", {"where": {"password": {"$in": SECRET}}}),
    ("list", {"sort": "password"}),
    ("update_store", {"schema": {"properties": {"password": {"type": "integer", "sensitive": True}}}}),
    ("update_store", {"schema": SCHEMA | {"const": 1}}),
]
HELD = "{{ payload.row.data.password }}"
# What a flow that may read the secret does with it next. Anybody with `history` sees how that failed.
MISUSES = [
    {"type": "change_data", "params": {"keys": {"x": f"@calc({HELD} + 1)"}}},
    {"type": "change_data", "params": {"keys": {"x": HELD.replace("}}", "| jsonParse }}")}}},
    {"type": "change_data", "params": {"keys": {"x": HELD.replace("}}", "| formatDate }}")}}},
    {"type": "for_each", "params": {"items": HELD, "do": "read"}},
    {"type": "get_from_store", "params": {"store": HELD, "key": "a"}},
    {"type": "operation", "params": {"op": "put", "store": STORE, "key": "x", "data": 1, "ttl": HELD}},
    {"type": "operation", "params": {"op": "describe_run", "run": HELD}},
    {"type": "operation", "params": {"op": "list", "store": STORE, "sort": f"{HELD}..x"}},
]


def spellings(text):
    """As it is, in hexadecimal, and in base64 at each alignment."""
    raw = text.encode()
    return [raw, raw.hex().encode(), *(b64encode(raw[skip:])[:16] for skip in range(3))]


def places_with(text, places):
    return sorted(
        name for name, content in places.items() if any(each in content for each in spellings(text))
    )


def database_files(backend, target, request):
    if backend == "sqlite":
        return list(Path(target).parent.glob("*.db*"))
    cluster = request.getfixturevalue("postgres")
    sql(target, "CHECKPOINT")
    ((oid,),) = sql(target, "SELECT oid FROM pg_database WHERE datname = current_database()")
    ((log,),) = sql(target, "SELECT pg_walfile_name(pg_current_wal_lsn())")
    return [
        *(cluster.data / "base" / str(oid)).iterdir(),
        cluster.data / "pg_wal" / log,
        cluster.folder / "log",
    ]


def make_mistakes(doors, door, token):
    for op, arguments in MISTAKES:
        if op in Doors.OFFERS[door]:
            code, text = getattr(doors, door)(token, op, {"store": STORE} | arguments)
            assert code, (op, arguments)
            yield text


def use_files(db):
    """Gives what comes out, and every error."""
    store = db.store(STORE)
    store.import_file(io.BytesIO(f"id,password\nimported,{SECRET}\n".encode()), format="csv", key="id")
    for kind, text in (
        ("csv", f"id,password\nx,{TOO_LONG}\n"),
        ("csv", f'id,password\nx,"{SECRET}\n'),
        ("jsonl", f'{{"id": "x", "password": {SECRET}}}\n'),
    ):
        with pytest.raises(rowkeep.RowkeepError) as caught:
            store.import_file(io.BytesIO(text.encode()), format=kind, key="id")
        yield f"{caught.value} {caught.value.details}"
    with pytest.raises(rowkeep.RowkeepError) as caught:
        file = io.BytesIO(f"id,password\nx,{SECRET}\n".encode())
        store.import_file(file, format="csv", key="id", types={"password": "number"})
    yield f"{caught.value} {caught.value.details}"
    for kind in ("csv", "jsonl"):
        store.export(out := io.BytesIO(), format=kind)
        yield out.getvalue().decode()
    yield repr(db.check())


def fail_flows(db):
    read = {"type": "operation", "params": {"op": "get", "store": STORE, "key": "a"}}
    for node in MISUSES:
        nodes = {"first": read | {"on_complete": "misuse"}, "misuse": node}
        result = db.run_flow({"start_node": "first", "nodes": nodes | {"read": read}})
        assert result.status == "failed"
        yield result.run


def test_a_secret_is_found_nowhere(
    backend, doors, server, shared_target, direct, receiver, mcp_folder, secret_key, request
):
    examples, found = furnish(direct, receiver.url, DATA), {}
    hook = direct.create_webhook(STORE, receiver.url)
    admin = direct.create_token("admin", ["admin"]).token
    plain = direct.create_token("plain", ["read", "write", "history"]).token
    found["a reply to an agent with every scope"] = [doors.mcp(admin, "get", examples["get"]).text]
    for door in Doors.OFFERS:
        found[f"errors by {door}"] = [*make_mistakes(doors, door, plain), *make_mistakes(doors, door, admin)]
        found[f"replies by {door}"] = [
            getattr(doors, door)(plain, op, arguments).text
            for op, arguments in examples.items()
            if op in Doors.OFFERS[door] and op != "undo_run"
        ]

    env = {"ROWKEEP_SECRET_KEY": secret_key}
    with (
        running_server(shared_target, "--log-level", "debug", env=env) as verbose,
        rowkeep.open(verbose.url, token=admin) as entitled,
        rowkeep.open(verbose.url, token=plain) as other,
        client_of(verbose.url) as http,
    ):
        assert entitled.store(STORE).get("a").data["password"] == SECRET
        for db in (entitled, entitled, other, other):
            replayed = db.store(STORE).put("again", DATA, idempotency_key="once")
        found["a stored reply"] = [repr(replayed)]
        found["files"] = list(use_files(entitled))
        found["run records"] = [repr(other.describe_run(run)) for run in fail_flows(entitled)]
        found["an undo"] = [repr(other.undo_run("run-1")), repr(other.list_run_changes("run-1"))]
        found["unreadable requests"] = [
            http.put(f"/v1/stores/{STORE}/rows/x", content=body, headers=bearer(plain)).text
            for body in (
                f'{{"password": {SECRET}}}',
                f'{{"password": "{SECRET}',
                f'{{"password": "{SECRET}"}}x',
            )
        ]
        entitled.store(STORE).put("last", DATA)
        receiver.wait_for("last")
        direct.delete_webhook(hook.id)
        found["metrics"] = [http.get("/metrics", headers=bearer(verbose.token)).text]
        found["logs"] = [verbose.log(), server.log(), (mcp_folder / "mcp.log").read_text()]

    direct.backup(backup := io.BytesIO())
    direct.close()
    places = {name: "\n".join(texts).encode() for name, texts in found.items()}
    places["webhook deliveries"] = b"".join(each.body for each in receiver.deliveries)
    places["a backup"] = zstd.decompress(backup.getvalue().partition(b"\n")[2])
    # In another process, since closing a SQLite file here would drop this one's locks on it.
    places["database files"] = subprocess.check_output(
        ["cat", *database_files(backend, shared_target, request)]
    )

    assert [places_with(each, places) for each in (SECRET, admin, plain, secret_key)] == [[]] * 4
    # The search does find what is not secret, where it belongs and nowhere else.
    seen = set(places_with(VALUE, places))
    assert {"a backup", "database files", "files", "replies by mcp", "webhook deliveries"} <= seen
    assert not {"logs", "metrics", "run records"} & seen
