"""Timers, webhooks and event streams on real server processes, which get killed and frozen."""

import os
import signal

import httpx2
import pytest
from standardwebhooks import Webhook

import rowkeep
from tests.coordination.support import SECRET, SECRET_SCHEMA, eventually
from tests.support.expecting import at_once
from tests.support.servers import running_server


@pytest.fixture
def db(target):
    with rowkeep.open(target) as db:
        yield db


def test_a_timer_due_while_server_and_receiver_were_down_arrives_afterwards(target, new_receiver):
    receiver = new_receiver()
    with running_server(target) as server, rowkeep.open(server.url, token=server.token) as remote:
        hook = remote.create_webhook("timers", receiver.url, types=["expired"])
        for key in ("due", "deleted", "extended"):
            remote.store("timers").put(key, {"ticket": key}, ttl="1h")
        remote.store("timers").delete("deleted")
        server.kill()
    with rowkeep.open(target) as db:
        db.store("timers").touch("extended", ttl="2h")
        db.store("timers").touch("due", ttl="200ms")
        eventually(lambda: db.store("timers").get("due") is None)
        with running_server(target):
            eventually(lambda: db.list_webhooks()[0].state == "retrying")
        receiver.start()
        with running_server(target):
            eventually(lambda: db.list_webhooks()[0].pending == 0)
    (delivery,) = receiver.deliveries
    change = Webhook(hook.secret).verify(delivery.body, delivery.headers)
    assert (change["type"], change["key"], change["before"]["data"]) == ("expired", "due", {"ticket": "due"})


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "freezes"])
def test_another_server_takes_over_when_the_deliverer(db, target, receiver, fate):
    def write(keys):
        db.transaction([{"op": "put", "store": "things", "key": key, "data": 1} for key in keys])

    def strike_half_way(request, delivery):
        if len(receiver.deliveries) == 10:
            # The lock keeps it from freezing in mid-commit, which on SQLite would stop every writer.
            with db.transport.engine.core.database.writing():
                os.killpg(first.process.pid, fate)
        request.reply(200)

    receiver.answer = strike_half_way
    db.create_webhook("things", receiver.url)
    with running_server(target) as first:
        write([1])
        receiver.wait_for("1")
        with running_server(target):
            write(range(2, 21))
            eventually(lambda: db.list_webhooks()[0].cursor == 20)
            before_thaw = len(receiver.deliveries)
            if fate == signal.SIGSTOP:
                os.killpg(first.process.pid, signal.SIGCONT)
                first.stop()
            write([21])
            eventually(lambda: db.list_webhooks()[0].cursor == 21)
    assert list(dict.fromkeys(receiver.keys())) == [str(number) for number in range(1, 22)]
    assert len({each.headers["webhook-id"] for each in receiver.deliveries}) == 21
    assert set(receiver.keys()[before_thaw:]) == {"21"}


def test_several_workers_deliver_each_webhook_in_order(db, target, receiver):
    for number in range(4):
        db.create_webhook("things", f"{receiver.url}/{number}")
    with (
        running_server(target, "--workers", 2) as server,
        rowkeep.open(server.url, token=server.token) as remote,
    ):
        at_once(10, lambda number: [remote.store("things").increment(number, "n") for _ in range(5)])
        eventually(lambda: all(hook.cursor == 50 for hook in db.list_webhooks()))
    for number in range(4):
        revisions = [each.change["revision"] for each in receiver.deliveries if each.path == f"/{number}"]
        assert list(dict.fromkeys(revisions)) == list(range(1, 51))


def test_an_event_stream_masks_secrets_that_another_process_wrote(server, direct):
    direct.create_store("things", schema=SECRET_SCHEMA)
    headers = {"Authorization": f"Bearer {direct.create_token('reader', ['read', 'history']).token}"}
    text = ""
    with httpx2.stream(
        "GET", f"{server.url}/v1/stores/things/events", headers=headers, timeout=90, trust_env=False
    ) as stream:
        direct.store("things").put("k", {"password": SECRET}, ttl="100ms")
        for line in stream.iter_lines():
            text += line
            if line.startswith("data:") and '"expired"' in line:
                break
    assert (text.count(rowkeep.MASK), SECRET in text) == (2, False)
