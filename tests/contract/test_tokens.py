"""What a token may do."""

import time

import pytest

from tests.support.expecting import refused


@pytest.fixture
def holder(connect, direct):
    """Opens the workspace with a new token, named after its scopes."""
    return lambda *scopes, **limits: connect(direct.create_token("+".join(scopes), scopes, **limits).token)


def test_a_write_names_its_token(holder):
    row = holder("read", "write").acting_as(workflow="é 😀", run="r\t1").store("things").put("k", 1).row
    assert (row.written_by.token, row.written_by.workflow, row.written_by.run) == (
        "read+write",
        "é 😀",
        "r\t1",
    )


def test_an_unknown_token_is_unauthorized(connect):
    with refused("unauthorized"):
        connect("rk_" + "0" * 64).store("things").get("k")


def test_a_reader_can_do_nothing_else(holder, direct):
    row = direct.store("things").put("k", 1).row
    reader = holder("read")
    store = reader.store("things")
    for attempt in (
        lambda: store.put("k", 2),
        lambda: store.delete_where(all=True),
        lambda: reader.transaction([{"op": "delete", "store": "things", "key": "k"}]),
        lambda: store.history("k"),
        lambda: reader.delete_store("things"),
        lambda: reader.create_token("more", ["read"]),
    ):
        with refused("forbidden", "scope"):
            attempt()
    assert store.get("k") == row


def test_without_read_a_reply_carries_no_row_or_value(holder, direct):
    direct.store("things").put("k", {"n": 41})
    writer = holder("write")
    store = writer.store("things")
    counts = [store.increment("k", "n"), store.increment("k", "n", max=0), store.advance("k", "n", 0)]
    counts += writer.transaction([{"op": "increment", "store": "things", "key": "k", "field": "n"}]).results
    others = [store.put("k", 1, if_absent=True), store.touch("k"), store.delete("k")]
    assert [reply.applied for reply in counts + others] == [True, False, False, True, False, True, True]
    assert {reply.row for reply in counts + others} == {reply.value for reply in counts} == {None}
    with refused("forbidden"):
        store.get("k")
    with refused("forbidden"):
        writer.transaction([{"op": "get", "store": "things", "key": "k"}])


def test_a_token_limited_to_stores_reaches_no_other(holder, direct):
    other_id = direct.create_store("other").id
    limited = holder("admin", stores=["things"])
    assert limited.store("things").put("k", 1)
    for attempt in (
        lambda: limited.store("other").get("k"),
        lambda: limited.store(other_id).put("k", 1),
        lambda: limited.transaction([{"op": "put", "store": "other", "key": "k", "data": 1}]),
        lambda: limited.create_store("new"),
        lambda: limited.delete_store("other"),
    ):
        with refused("forbidden"):
            attempt()
    assert [info.slug for info in limited.list_stores()] == ["things"]


def test_a_token_cannot_make_a_wider_one(holder):
    limited = holder("admin", stores=["things"])
    assert limited.create_token("narrow", ["read"], ["things"]).stores == ["things"]
    for stores in (None, ["things", "other"]):
        with refused("forbidden"):
            limited.create_token("wide", ["read"], stores)
    with refused("forbidden"):
        limited.create_workspace("another")


def test_a_token_s_text_is_shown_only_once(db):
    made = db.create_token("bot", ["read"])
    assert "bot" in [info.name for info in db.list_tokens()]
    assert made.token not in repr(db.list_tokens())
    with refused("conflict"):
        db.create_token("bot", ["read"])
    for arguments in (([],), (["root"],), (["read"], [])):
        with refused("invalid"):
            db.create_token("bad", *arguments)


def test_revocation_holds_within_a_second(holder, direct):
    store = holder("read").store("things")
    assert store.get("k") is None
    direct.revoke_token("read")
    time.sleep(1)
    with refused("unauthorized"):
        store.get("k")
