"""The model's workspace: transactions, selections, history, undo, settings and idempotency."""

from tests.support import oracle
from tests.support.model.keyed import KEYED, sets_unseen_secret, with_secrets_kept
from tests.support.model.state import Refusal, Store, Unknown, left_of
from tests.support.model.writes import later

_REPLY_SECONDS = 86_400


def _arguments(op, *names):
    return {name: op[name] for name in names if name in op}


class Workspace:
    """Expires everything the moment that it is due, so that it never needs a sweep."""

    def __init__(self, clock):
        self.clock = clock
        self.stores = {}
        self.runs = set()  # those of deleted stores
        self.masks = False  # whether the present caller gets secrets masked
        self._replies = {}

    def store(self, slug):
        self.stores[slug].expire(self.clock())
        return self.stores[slug]

    def execute(self, op, writer):
        """The result, and the stores as they were named when it was first given."""
        key = op.get("idempotency_key")
        if key in self._replies and self._replies[key][0] > self.clock():
            _, first_op, result, stores = self._replies[key]
            if repr(op) != first_op:
                raise Refusal("invalid")
            return result | {"replayed": True}, stores
        result = self._apply(op, writer)
        if key:
            self._replies[key] = later(self.clock(), _REPLY_SECONDS), repr(op), result, dict(self.stores)
            result = result | {"replayed": False}
        return result, self.stores

    def _apply(self, op, writer):
        if op["op"] in KEYED:
            return KEYED[op["op"]](self.store(op["store"]), op | {"masks": self.masks}, self.clock(), writer)
        return getattr(self, f"_{op['op']}")(op, writer)

    def _savepoint(self):
        snapshots = [(store, store.snapshot()) for store in map(self.store, self.stores)]
        return lambda: [store.restore(snapshot) for store, snapshot in snapshots]

    def _transaction(self, op, writer):
        roll_back, results = self._savepoint(), []
        for position, member in enumerate(op["operations"]):
            try:
                results.append(result := self._apply(member, writer))
            except Refusal:
                roll_back()
                raise
            conditional = "if_exists" in member or "if_version" in member
            gone_already = member["op"] == "delete" and result["reason"] == "missing" and not conditional
            if not (result.get("applied", result.get("acquired", True)) or gone_already):
                roll_back()
                failure = _arguments(result, "applied", "acquired", "reason")
                if result.get("row"):
                    failure["row"] = self.store(member["store"]).rows.get(member["key"])
                return {"applied": False, "failed_at": position, "results": [*[{}] * position, failure]}
        return {"applied": True, "failed_at": None, "results": results}

    def _selected(self, op):
        rows = self.store(op["store"]).rows.values()
        return oracle.select(rows, **_arguments(op, "prefix", "tags", "where", "sort"))

    def _get_many(self, op, writer):
        return {"results": [self._apply(op | {"op": "get", "key": key}, writer) for key in op["keys"]]}

    def _list(self, op, writer):
        rows, end = self._selected(op), op["offset"] + op["limit"]
        cursor = Unknown() if len(rows) > end else None
        return {"rows": rows[op["offset"] : end], "total": len(rows), "cursor": cursor}

    def _delete_where(self, op, writer):
        rows = self._selected(op)
        for row in rows:
            self._apply(_arguments(op, "store", "purge") | {"op": "delete", "key": row["key"]}, writer)
        return {"deleted": len(rows)}

    def _claim(self, op, writer):
        store, claims = self.store(op["store"]), []
        for row in [row for row in self._selected(op) if row["key"] not in store.leases][: op["limit"]]:
            lease = self._apply(op | {"op": "acquire", "key": row["key"]}, writer)
            store.attempts[row["key"]] = attempt = store.attempts.get(row["key"], 0) + 1
            claims.append({"row": row, "lease_token": lease["lease_token"], "attempt": attempt})
        return {"claims": claims}

    def _history(self, op, writer):
        store = self.store(op["store"])
        kept = [
            each for each in store.log[::-1] if each["key"] == op["key"] and store.is_kept(each, self.clock())
        ]
        return {"changes": kept[: op["limit"]], "cursor": Unknown() if len(kept) > op["limit"] else None}

    def _undo_run(self, op, writer):
        roll_back = self._savepoint()
        own = {
            slug: [change for change in store.log if change["written_by"]["run"] == op["run"]]
            for slug, store in self.stores.items()
        }
        if not any(own.values()) and op["run"] not in self.runs:
            raise Refusal("not_found")
        if not all(self.stores[slug].is_kept(change, self.clock()) for slug in own for change in own[slug]):
            raise Refusal("cursor_expired")
        result = {"restored": [], "skipped": []}
        for slug in sorted(own):
            firsts = {}
            for change in own[slug]:
                firsts.setdefault(change["key"], change)
            for first in sorted(firsts.values(), key=lambda change: change["type"] != "created"):
                done = self._put_back(self.store(slug), first, op["run"], writer)
                result["restored" if done else "skipped"].append({"store": slug, "key": first["key"]})
        if op["dry_run"]:
            roll_back()
        return result

    def _put_back(self, store, first, run, writer):
        key, before, now = first["key"], first["before"], self.clock()
        since = [change for change in store.log[store.log.index(first) :] if change["key"] == key]
        if key in store.rows:
            since.append(store.rows[key])  # a write that altered nothing counts too
        if any(each["written_by"]["run"] != run for each in since):
            return False
        if before and before["version"] in store.purged:
            return False
        if row := before and left_of(before, now):
            try:
                blind = sets_unseen_secret(store, {"data": row["data"], "masks": self.masks})
                data = with_secrets_kept(store, store.rows.get(key), row["data"])
                store.save(row | {"data": data}, now, writer, counts_as_change=blind)
            except Refusal:
                return False
            store.attempts.pop(key, None)
        elif key in store.rows:
            store.record("deleted", key, None, now, writer)
        return True

    def _create_store(self, op, writer):
        self.stores[op["slug"]] = Store(op)
        return {"row_count": 0}

    def _update_store(self, op, writer):
        store = self.store(op["store"])
        if "schema" in op and any(
            store.breaks_schema(row["data"], op["schema"]) for row in store.rows.values()
        ):
            raise Refusal("schema_violation")
        store.settings = store.settings | op
        return self._describe_store(op, writer)

    def _describe_store(self, op, writer):
        store = self.store(op["store"])
        settings = _arguments(store.settings, "row_cap", "indexes", "schema")
        return settings | {"row_count": len(store.rows), "sensitive": store.sensitive}

    def _delete_store(self, op, writer):
        store = self.stores.pop(op["store"])
        store.deleted = True
        self.runs |= {change["written_by"]["run"] for change in store.log}
        return {"applied": True}
