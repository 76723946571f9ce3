"""Sensitive values in history, the feed, leases and replays."""

import pytest

from rowkeep import MASK
from tests.coordination.support import SECRET, SECRET_SCHEMA, whole_feed


def everything_shown(db):
    """Each answer that carries a row, the stored replies included."""
    store = db.acting_as(run="r-1").store("things")
    store.put("k", {"password": SECRET})
    get = {"op": "get", "store": "things", "key": "k"}
    replayed = [
        lambda: store.merge("k", {"n": 1}, idempotency_key="merge"),
        lambda: store.put("k", 1, if_absent=True, idempotency_key="unmet"),
        lambda: store.claim("1h", idempotency_key="claim"),
        lambda: store.acquire("k", "1h", idempotency_key="acquire"),
        lambda: db.transaction([get], idempotency_key="transaction"),
    ]
    answers = [call() for call in replayed * 2]
    assert all(answer.replayed for answer in answers[len(replayed) :])
    expiry = store.changes(after=store.touch("k", ttl="1ms").row.version, wait=25)
    return [*answers, expiry, store.history("k"), whole_feed(store), db.list_run_changes("r-1")]


@pytest.mark.parametrize(("scopes", "shown", "hidden"), [([], MASK, SECRET), (["secrets"], SECRET, MASK)])
def test_only_the_secrets_scope_shows_a_secret(connect, direct, scopes, shown, hidden):
    direct.create_store("things", schema=SECRET_SCHEMA)
    db = connect(direct.create_token("worker", ["read", "write", "history", *scopes]).token)
    for answer in map(repr, everything_shown(db)):
        assert shown in answer and hidden not in answer


def test_marking_a_field_later_masks_its_history_and_replies(connect, direct):
    store = connect(direct.create_token("worker", ["read", "write", "history"]).token).store("things")
    store.put("k", {"password": SECRET}, idempotency_key="once")
    store.delete("k")
    direct.update_store("things", schema=SECRET_SCHEMA)
    replay = store.put("k", {"password": SECRET}, idempotency_key="once")
    assert (replay.replayed, replay.row.data) == (True, {"password": MASK})
    assert SECRET not in repr([store.history("k"), whole_feed(store)])
    assert SECRET in repr(direct.store("things").history("k"))


def test_an_undo_by_a_caller_without_secrets_restores_the_real_one(connect, direct):
    direct.create_store("things", schema=SECRET_SCHEMA)
    direct.store("things").put("k", {"password": SECRET})
    direct.acting_as(run="r-1").store("things").put("k", {"password": "other"})
    undone = connect(direct.create_token("worker", ["read", "write", "history"]).token).undo_run("r-1")
    assert SECRET not in repr(undone)
    assert direct.store("things").get("k").data == {"password": SECRET}
