"""What a receiver gets, and what happens when it misbehaves."""

import threading
from base64 import b64encode

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from rowkeep import MASK
from rowkeep.server import delivery, delivery_http
from rowkeep.storage import webhooks
from tests.coordination.support import SECRET, SECRET_SCHEMA, eventually, finish_upkeep, lines_in, whole_feed
from tests.support.expecting import at_once, put_all


def once(db, **expected):
    """The only webhook, once it has these values."""

    def look():
        (hook,) = db.list_webhooks()
        return all(getattr(hook, name) == value for name, value in expected.items()) and hook

    return eventually(look)


def test_each_kind_of_change_arrives_signed_with_its_rows(timed, clock, delivering, receiver):
    store = timed.acting_as(workflow="sync", run="r-1").store("things")
    store.put("earlier", 0)
    hook = timed.create_webhook("things", f"{receiver.url}/in?team=a%20b")
    store.put("客户/😀", 9007199254740993)
    store.put("客户/😀", 2, ttl="1h")
    store.delete("earlier")
    clock.advance(3600)
    with delivering():
        once(timed, cursor=5, pending=0, state="active")
    changes = [Webhook(hook.secret).verify(each.body, each.headers) for each in receiver.deliveries]
    assert [each["type"] for each in changes] == ["created", "updated", "deleted", "expired"]
    assert (changes[0]["workspace"], changes[0]["store"], changes[0]["key"]) == (
        "default",
        "things",
        "客户/😀",
    )
    assert changes[0]["after"]["data"] == 9007199254740993
    assert changes[0]["written_by"] == {"workflow": "sync", "run": "r-1", "token": None}
    assert (changes[3]["before"]["data"], changes[3]["after"]) == (2, None)
    first = receiver.deliveries[0]
    assert (first.path, first.headers["content-type"]) == ("/in?team=a%20b", "application/json")
    with pytest.raises(WebhookVerificationError):
        Webhook(hook.secret).verify(first.body + b" ", first.headers)


def test_concurrent_writes_arrive_in_commit_order_through_two_deliverers(timed, delivering, receiver):
    timed.create_webhook("things", receiver.url)
    with delivering(), delivering():
        at_once(10, lambda number: [timed.store("things").increment(number, "n") for _ in range(30)])
        once(timed, cursor=300)
    assert [each.change["revision"] for each in receiver.deliveries] == list(range(1, 301))


def test_only_the_wanted_types_and_prefix_arrive(timed, delivering, receiver):
    timed.create_webhook("things", receiver.url, types=["deleted"], prefix="a%")
    keys = ["a%1", "A%2", "ab", *map(str, range(300)), "a%3", "z"]
    put_all(timed, "things", dict.fromkeys(keys, 1))
    timed.store("things").delete_where(all=True)
    with delivering():
        once(timed, pending=0)
    assert receiver.keys() == ["a%1", "a%3"]


def test_a_sensitive_value_is_masked_in_every_delivery(timed, clock, delivering, receiver):
    timed.create_store("logins", schema=SECRET_SCHEMA)
    timed.create_webhook("logins", receiver.url)
    timed.store("logins").put("ada", {"password": SECRET})
    timed.store("logins").merge("ada", {"n": 1}, ttl=1)
    clock.advance(1)
    with delivering():
        once(timed, cursor=3)
    rows = [each.change[side] for each in receiver.deliveries for side in ("before", "after")]
    assert [row["data"]["password"] for row in rows if row] == [MASK] * 4
    assert not any(SECRET.encode() in each.body or b"sealed" in each.body for each in receiver.deliveries)


def test_a_refused_change_backs_off_across_restarts_and_keeps_its_id(timed, clock, delivering, receiver):
    receiver.answer_with(500)
    timed.create_webhook("things", receiver.url)
    timed.store("things").put("a", 1)
    timed.store("things").put("b", 2)
    for attempts in (1, 2, 3):
        with delivering():
            hook = once(timed, attempts=attempts)
        assert (hook.state, hook.pending, hook.last_error) == ("retrying", 2, "the receiver answered 500")
        pause = (hook.next_attempt_at - clock.now).total_seconds()
        assert pause == pytest.approx(2 ** (attempts - 1), rel=0.11)
        clock.advance(pause + 0.001)
    receiver.answer_with(200)
    with delivering():
        once(timed, state="active", pending=0, attempts=0, last_error=None, next_attempt_at=None)
    assert receiver.keys() == ["a", "a", "a", "a", "b"]
    assert len({each.headers["webhook-id"] for each in receiver.deliveries}) == 2


def test_a_waiting_webhook_is_left_alone_until_it_is_resumed(timed, clock, delivering, new_receiver):
    busy, other = new_receiver().start(), new_receiver().start()
    busy.answer_with(429, {"Retry-After": "120"})
    hook = timed.create_webhook("things", busy.url)
    timed.store("things").put("a", 1)
    with delivering():
        assert (once(timed, attempts=1).next_attempt_at - clock.now).total_seconds() == 120
    timed.create_webhook("things", other.url)
    timed.store("things").put("b", 1)
    busy.answer_with(200)
    with delivering():
        other.wait_for("b")
        assert busy.keys() == ["a"]
        assert timed.resume_webhook(hook.id).state == "active"
        busy.wait_for("b")


def test_the_pause_stops_growing_at_ten_minutes():
    assert 540 <= delivery.pause_after(delivery.ATTEMPTS) <= 600
    assert delivery.pause_after(1, asked_for=float("9" * 400)) == 600


def test_too_many_attempts_mark_it_failed_and_resuming_loses_nothing(
    timed, clock, delivering, new_receiver, monkeypatch
):
    monkeypatch.setattr(delivery, "ATTEMPTS", 2)
    down = new_receiver()
    hook = timed.create_webhook("things", down.url)
    timed.store("things").put("a", 1)
    with delivering():
        assert "cannot connect" in once(timed, attempts=1).last_error
        clock.advance(1)
        once(timed, state="failed", attempts=2, next_attempt_at=None)
        timed.store("things").put("b", 1)
        down.start()
        resumed = timed.resume_webhook(hook.id)
        assert (resumed.state, resumed.pending, resumed.last_error) == ("active", 2, None)
        once(timed, pending=0)
    assert down.keys() == ["a", "b"]


def test_a_receiver_that_is_gone_fails_its_webhook_at_once(timed, delivering, receiver):
    receiver.answer_with(410)
    timed.create_webhook("things", receiver.url)
    timed.store("things").put("a", 1)
    with delivering():
        once(timed, state="failed", attempts=1, last_error="the receiver answered 410")


@pytest.mark.parametrize("history", ["off", "1m"])
def test_undelivered_changes_outlast_the_stores_history(timed, clock, delivering, receiver, history):
    timed.create_store("things", history=history, history_bytes=1)
    timed.create_webhook("things", receiver.url)
    timed.store("things").put("a", 1)
    timed.store("things").put("b", 1)
    clock.advance(30 * 86_400)
    finish_upkeep(timed)
    assert whole_feed(timed.store("things")) == []
    with delivering():
        once(timed, pending=0)
    assert receiver.keys() == ["a", "b"]
    finish_upkeep(timed)
    assert lines_in(timed, "rk_changes") == 0


def test_past_the_ceiling_it_fails_and_resuming_names_what_was_lost(timed, delivering, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "BACKLOG_BYTES", 5_000)
    timed.create_store("things", history="off", history_bytes=1)
    hook = timed.create_webhook("things", receiver.url)
    timed.store("things").put("small", 1)
    finish_upkeep(timed)
    assert timed.list_webhooks()[0].state == "active"
    timed.store("things").put("large", "x" * 5_000)
    finish_upkeep(timed)
    (failed,) = timed.list_webhooks()
    assert (failed.state, "ceiling of 5,000 bytes" in failed.last_error) == ("failed", True)
    resumed = timed.resume_webhook(hook.id)
    assert (resumed.state, resumed.cursor) == ("active", 2)
    assert "revisions 1 to 2" in resumed.last_error
    timed.store("things").put("later", 1)
    with delivering():
        once(timed, cursor=3, last_error=resumed.last_error)
    assert receiver.keys() == ["later"]


def test_slow_receivers_delay_no_other(timed, delivering, new_receiver, monkeypatch):
    monkeypatch.setattr(delivery_http, "ANSWER_SECONDS", 600)
    slow, quick, let_go = new_receiver(), new_receiver().start(), threading.Event()
    slow.request_queue_size = 64
    slow.answer = lambda request, _: let_go.wait() and request.reply(200)
    slow.start()
    for _ in range(40):  # more than any pool of threads has
        timed.create_webhook("things", slow.url)
    timed.create_webhook("things", quick.url)
    with delivering():
        timed.store("things").put("a", 1)
        eventually(lambda: len(slow.deliveries) == 40)
        timed.store("things").put("b", 1)
        quick.wait_for("b")
        assert slow.keys() == ["a"] * 40
        let_go.set()


def test_a_silent_receiver_times_out(timed, delivering, receiver, monkeypatch):
    monkeypatch.setattr(delivery_http, "ANSWER_SECONDS", 0.2)
    receiver.answer = lambda *_: None
    timed.create_webhook("things", receiver.url)
    timed.store("things").put("a", 1)
    with delivering():
        assert "no answer" in once(timed, attempts=1).last_error


def test_a_reply_that_is_not_http_is_not_quoted(timed, delivering, receiver):
    receiver.answer = lambda request, _: request.wfile.write(b"private banner\r\n\r\n")
    timed.create_webhook("things", receiver.url)
    timed.store("things").put("a", 1)
    with delivering():
        assert "private" not in once(timed, attempts=1).last_error


@pytest.mark.parametrize("flood", [True, False], ids=["endless", "stalled"])
def test_a_reply_whose_body_never_ends_counts_as_accepted(timed, delivering, receiver, flood):
    def answer(request, _):
        request.reply(200, {"content-length": str(2**50)})
        while flood:
            request.wfile.write(bytes(65_536))

    receiver.answer = answer
    timed.create_webhook("things", receiver.url)
    timed.store("things").put("a", 1)
    timed.store("things").put("b", 1)
    with delivering():
        once(timed, pending=0, attempts=0)
    assert receiver.keys() == ["a", "b"]


def test_a_receiver_that_hangs_up_after_each_answer_is_dialled_again(timed, delivering, receiver):
    def answer(request, _):
        request.wfile.write(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        request.reply(200)
        request.close_connection = True

    receiver.answer = answer
    timed.create_webhook("things", receiver.url)
    put_all(timed, "things", {"small": 1, "large": "x" * 4_000_000, "last": 1})
    with delivering():
        once(timed, pending=0, attempts=0)
    assert receiver.keys() == ["small", "large", "last"]


def test_neither_redirects_nor_proxies_are_followed(timed, delivering, new_receiver, monkeypatch):
    moved, elsewhere = new_receiver().start(), new_receiver().start()
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, elsewhere.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    moved.answer_with(307, {"Location": elsewhere.url})
    timed.create_webhook("things", moved.url)
    timed.store("things").put("a", 1)
    with delivering():
        assert "redirects are not followed" in once(timed, attempts=1).last_error
    assert (moved.keys(), elsewhere.keys()) == (["a"], [])


def test_a_password_in_the_url_is_sent_as_basic_auth_and_never_shown(timed, delivering, receiver):
    timed.create_webhook("things", receiver.url.replace("//", "//ada:p%40ss@"))
    timed.store("things").put("a", 1)
    with delivering():
        assert receiver.wait_for("a").headers["authorization"] == f"Basic {b64encode(b'ada:p@ss').decode()}"
    assert timed.list_webhooks()[0].url == receiver.url.replace("//", f"//ada:{MASK}@")


def test_a_deleted_webhook_gets_nothing_more(timed, delivering, new_receiver):
    dropped, kept = new_receiver().start(), new_receiver().start()
    hook = timed.create_webhook("things", dropped.url)
    timed.create_webhook("things", kept.url)
    with delivering():
        timed.store("things").put("a", 1)
        dropped.wait_for("a")
        timed.delete_webhook(hook.id)
        timed.store("things").put("b", 1)
        once(timed, cursor=2)
    assert (dropped.keys(), kept.keys()) == (["a"], ["a", "b"])


def test_a_receiver_that_writes_the_same_data_back_causes_no_loop(timed, delivering, receiver):
    store = timed.store("things")

    def write_back(request, delivery):
        store.put(delivery.change["key"], delivery.change["after"]["data"])
        request.reply(200)

    receiver.answer = write_back
    timed.create_webhook("things", receiver.url)
    store.put("a", {"x": 1, "y": [1.5]})
    with delivering():
        once(timed, pending=0)
    assert (receiver.keys(), len(whole_feed(store))) == (["a"], 1)
