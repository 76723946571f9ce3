"""The model's operations on one key: conditions, results and leases."""

from tests.support.model.state import Refusal, Unknown
from tests.support.model.writes import WRITES, later
from tests.support.oracle import ABSENT, dig, equal

MASK = "••••••••"


def _unmet(store, op, row):
    if "lease_token" in op and not store.holds(op["key"], op["lease_token"]):
        return "lease"
    if row is None:
        return "missing" if "if_exists" in op or "if_version" in op or op["op"] == "touch" else None
    if "if_absent" in op:
        return "exists"
    return "version" if "if_version" in op and op["if_version"] != row["version"].value else None


def _outcome(op, row, reason=None, *, created=False, changed=False):
    result = {"applied": not reason, "created": created, "changed": changed, "reason": reason, "row": row}
    if op["op"] in ("increment", "advance"):
        value = dig(row["data"], op["field"]) if row else ABSENT
        nothing = 0 if (op["op"], reason) == ("increment", "bounds") else None
        result["value"] = nothing if value is ABSENT else value
    return result


def _draft(store, op, old, now):
    """The row before the write's own rule, with the deadline that it will have."""
    blank = {"key": op["key"], "data": {}, "tags": [], "created_at": now, "field_expires_at": {}}
    expiry = later(now, op.get("ttl", store.settings["default_ttl"]))
    if old and op["op"] != "put" and (op["op"] == "increment" or "ttl" not in op):
        expiry = old["expires_at"]
    return (old or blank) | {"expires_at": expiry}


def with_secrets_kept(store, old, data):
    for name in store.sensitive:
        if dig(data, name) == MASK:
            if not old or dig(old["data"], name) is ABSENT:
                raise Refusal("invalid")
            data = data | {name: old["data"][name]}
    return data


def sets_unseen_secret(store, op):
    """Such a write always counts as a change, or its result would confirm a guess."""
    paths = [op.get("field"), *op.get("unset", ())]
    return op["masks"] and any(
        name in paths or dig(op.get("data"), name) not in (MASK, ABSENT) for name in store.sensitive
    )


def write(store, op, now, writer):
    old, blind = store.rows.get(op["key"]), sets_unseen_secret(store, op)
    if blind and op["op"] in ("increment", "advance"):
        raise Refusal("forbidden")
    if reason := _unmet(store, op, old):
        return _outcome(op, old, reason)
    row = _draft(store, op, old, now)
    if (changes := WRITES[op["op"]](row, op, now)) is None:
        result = _outcome(op, old, "bounds")
        if op["op"] == "increment":
            ends = [old["expires_at"], old["field_expires_at"].get(op["field"].split(".")[0])] if old else []
            result["retry_after"] = min(((end - now).total_seconds() for end in ends if end), default=None)
        return result
    row |= changes
    row["data"] = with_secrets_kept(store, old, row["data"])
    row = store.save(row, now, writer, counts_as_change=blind)
    if op["op"] == "put":
        store.attempts.pop(op["key"], None)
    if op.get("release"):
        del store.leases[op["key"]]
    return _outcome(op, row, created=not old, changed=blind or not (old and equal(old["data"], row["data"])))


def delete(store, op, now, writer):
    old = store.rows.get(op["key"])
    if reason := _unmet(store, op, old):
        return _outcome(op, old, reason)
    if old:
        store.record("deleted", op["key"], None, now, writer)
    if op.get("purge"):
        store.purge(op["key"])
    if op.get("release"):
        del store.leases[op["key"]]
    return _outcome(op, old, None if old else "missing", changed=bool(old))


def get(store, op, now, writer):
    return {"found": op["key"] in store.rows, "row": store.rows.get(op["key"])}


def acquire(store, op, now, writer):
    key, row = op["key"], store.rows.get(op["key"])
    if key in store.leases:
        wait = (store.leases[key][1] - now).total_seconds()
        return {"acquired": False, "lease_token": None, "retry_after": wait, "row": row}
    token, until = store.leases[key] = Unknown(), later(now, op["lease"])
    return {"acquired": True, "lease_token": token, "lease_expires_at": until, "row": row}


def renew(store, op, now, writer):
    if held := store.holds(op["key"], op["lease_token"]):
        store.leases[op["key"]] = store.leases[op["key"]][0], later(now, op["lease"])
    return {"applied": held}


def release(store, op, now, writer):
    if held := store.holds(op["key"], op["lease_token"]):
        store.leases[op["key"]] = None, later(now, op.get("delay", 0))
    return {"applied": held}


KEYED = dict.fromkeys(WRITES, write) | {
    each.__name__: each for each in (delete, get, acquire, renew, release)
}
