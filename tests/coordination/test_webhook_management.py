"""Creating, listing and deleting webhooks, through every interface."""

import pytest

import rowkeep
from rowkeep.engine import webhooks


def test_a_webhook_is_listed_without_its_secret_until_it_is_deleted(db, store, receiver):
    store.put("earlier", 1)
    hook = db.create_webhook("things", receiver.url, types=["expired"], prefix="timer/")
    assert hook.secret.startswith("whsec_")
    (listed,) = db.list_webhooks()
    assert (listed.id, listed.store, listed.url) == (hook.id, "things", receiver.url)
    assert (listed.types, listed.prefix) == (["expired"], "timer/")
    assert (listed.state, listed.cursor, listed.pending) == ("active", 1, 0)
    assert hook.secret not in repr(listed)
    assert db.resume_webhook(hook.id) == listed
    assert db.delete_webhook(hook.id)
    assert db.list_webhooks() == []
    with pytest.raises(rowkeep.NotFound):
        db.delete_webhook(hook.id)


def test_a_bad_url_creates_neither_webhook_nor_store(db):
    with pytest.raises(rowkeep.Invalid, match="http"):
        db.create_webhook("things", "not-a-url")
    assert (db.list_webhooks(), db.list_stores()) == ([], [])


def test_only_admins_manage_webhooks(connect, direct, receiver):
    hook = direct.create_webhook("things", receiver.url)
    db = connect(direct.create_token("worker", ["read", "write", "history", "secrets"]).token)
    for call in (
        lambda: db.create_webhook("things", receiver.url),
        db.list_webhooks,
        lambda: db.resume_webhook(hook.id),
        lambda: db.delete_webhook(hook.id),
    ):
        with pytest.raises(rowkeep.Forbidden):
            call()
    direct.delete_webhook(hook.id)


def test_an_admin_sees_only_the_webhooks_of_its_stores_and_workspace(
    connect, direct, shared_target, receiver
):
    db = connect(direct.create_token("team", ["admin"], stores=["mine"]).token)
    with rowkeep.open(shared_target, workspace=f"{direct.describe_access().workspace}-other") as other:
        hidden = [direct.create_webhook("theirs", receiver.url), other.create_webhook("mine", receiver.url)]
    mine = db.create_webhook("mine", receiver.url)
    assert [hook.id for hook in db.list_webhooks()] == [mine.id]
    with pytest.raises(rowkeep.Forbidden):
        db.create_webhook("theirs", receiver.url)
    for hook in hidden:
        for call in (db.resume_webhook, db.delete_webhook):
            with pytest.raises(rowkeep.NotFound):
                call(hook.id)


def test_deleting_a_store_deletes_its_webhooks(db, store, receiver):
    db.create_webhook("things", receiver.url)
    db.delete_store("things")
    store.put("a", 1)
    assert db.list_webhooks() == []


def test_a_store_has_a_limited_number_of_webhooks(timed, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "PER_STORE", 2)
    first, _ = (timed.create_webhook("things", receiver.url) for _ in range(2))
    with pytest.raises(rowkeep.TooLarge, match="at most 2"):
        timed.create_webhook("things", receiver.url)
    timed.delete_webhook(first.id)
    assert timed.create_webhook("things", receiver.url).state == "active"
