"""Who may do what, written down apart from the product's own table, and the check of one cell."""

from typing import NamedTuple

import rowkeep
from rowkeep.model.callers import SCOPES
from tests.support.examples import SECRET, STORE, VALUE, contents

_NEEDED = {
    "": "describe_access describe_workspace run_flow run_step",
    "read": "get get_many list describe_store list_stores",
    "history": "history changes list_runs describe_run list_run_changes",
    "write": """put put_row merge increment advance append touch delete delete_where transaction
        acquire renew release claim""",
    "admin": """create_store update_store delete_store update_workspace list_workspaces create_token
        list_tokens revoke_token create_webhook list_webhooks resume_webhook delete_webhook""",
    "no token": "create_workspace",
}
NEEDS = {op: {scope} - {""} for scope, ops in _NEEDED.items() for op in ops.split()}
NEEDS["claim"] = {"read", "write"}
NEEDS["undo_run"] = {"write", "history"}

# What a stranger to a store may be told, when it names a run, token or webhook instead of the store.
HIDDEN = ("forbidden", "not_found", "store_not_found")


class Holder(NamedTuple):
    scopes: tuple[str, ...]
    place: str = "here"

    def __str__(self):
        return f"{'+'.join(self.scopes)} {self.place}"

    def has(self, *scopes):
        return set(scopes) <= set(SCOPES if "admin" in self.scopes else self.scopes)

    def token(self, db, target):
        if self.place == "nowhere":
            return "rk_" + "0" * 64
        if self.place == "in another workspace":
            with rowkeep.open(target, workspace=f"{db.transport.caller.workspace}-other") as other:
                return other.create_token("holder", list(self.scopes)).token
        stores = ["theirs"] if self.place == "in another store" else None
        return db.create_token("holder", list(self.scopes), stores).token


HOLDERS = [
    *(Holder((scope,)) for scope in SCOPES),
    Holder(("read", "write", "history")),
    Holder(("read", "write", "history", "secrets")),
    *(Holder(("admin",), place) for place in ("nowhere", "in another store", "in another workspace")),
]


def _assert_shows_no_more_than_allowed(holder, text, what):
    assert VALUE not in text or (holder.place == "here" and holder.has("read")), f"{what} showed a value"
    assert SECRET not in text or (holder.place == "here" and holder.has("read", "secrets")), (
        f"{what} showed a secret"
    )


def _check_insider(db, holder, requests, needs, send):
    """What lacks a scope is forbidden and changes nothing, and all else succeeds."""
    before = contents(db)
    for expected in ("forbidden", None):
        for name, arguments in requests.items():
            if holder.has(*needs[name]) == (expected is None):
                code, text = send(name, arguments)
                assert code == expected, f"{name} with {holder} got {code}, not {expected}: {text[:300]}"
                _assert_shows_no_more_than_allowed(holder, text, name)
        assert expected is None or contents(db) == before, f"something forbidden to {holder} took effect"


def _check_stranger(db, holder, requests, send):
    """Whether it names the store by slug or by id, a stranger learns nothing of it and changes nothing."""
    before, store_id = contents(db), db.describe_store(STORE).id
    for store in (store_id, STORE):
        for name, arguments in requests.items():
            # What a stranger writes, it may be shown again.
            own = arguments | {
                each: mine for each, mine in (("store", store), ("data", {})) if each in arguments
            }
            code, text = send(name, own)
            what = f"{name} on {store} with {holder} ({text[:300]})"
            if holder.place == "nowhere":
                assert code == "unauthorized", what
            elif "store" in arguments and (holder.place == "in another store" or store == store_id):
                assert code in HIDDEN, what
            assert code != "internal", what
            assert store == store_id or store_id not in text, what
            _assert_shows_no_more_than_allowed(holder, text, what)
    assert contents(db) == before, f"{holder} changed something"


def check(db, holder, requests, needs, send):
    if holder.place == "here":
        _check_insider(db, holder, requests, needs, send)
    else:
        _check_stranger(db, holder, requests, send)
