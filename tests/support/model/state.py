"""One store of the model. Rows are dicts that are replaced and never changed."""

from copy import copy

from tests.support.oracle import equal

NOBODY = {"workflow": None, "run": None, "token": None}


class Refusal(Exception):
    """The model's error. Its argument is the code."""


class Unknown:
    """A version or lease token: Rowkeep may choose it, but must then keep to it."""

    value = None

    def __repr__(self):
        return f"Unknown({self.value})"


def left_of(row, now):
    """What has not expired of a row, or None."""
    lapsed = {name: at for name, at in row["field_expires_at"].items() if at <= now}
    if (row["expires_at"] and row["expires_at"] <= now) or (lapsed and lapsed.keys() == row["data"].keys()):
        return None
    if not lapsed:
        return row
    return row | {
        "data": {name: value for name, value in row["data"].items() if name not in lapsed},
        "field_expires_at": {name: at for name, at in row["field_expires_at"].items() if name not in lapsed},
        "updated_at": max(lapsed.values()),
    }


class Store:
    def __init__(self, settings):
        self.settings = settings
        self.rows = {}
        self.log = []
        self.leases = {}  # by key: the token (None during a delay) and the deadline
        self.attempts = {}
        self.purged = set()  # versions
        self.deleted = False

    def snapshot(self):
        return {name: copy(value) for name, value in vars(self).items()}

    def restore(self, snapshot):
        vars(self).update(snapshot)

    @property
    def sensitive(self):
        properties = self.settings["schema"]["properties"]
        return [name for name, rules in properties.items() if rules.get("sensitive")]

    def expire(self, now):
        for key, row in list(self.rows.items()):
            if (left := left_of(row, now)) is not row:
                self.record("updated" if left else "expired", key, left, now, NOBODY)
        self.leases = {key: lease for key, lease in self.leases.items() if lease[1] > now}

    def record(self, kind, key, after, now, writer):
        revision = Unknown()
        after = after and after | {"version": revision}
        change = {"revision": revision, "type": kind, "key": key, "at": now, "written_by": writer}
        self.log.append(change | {"before": self.rows.pop(key, None), "after": after})
        if after:
            self.rows[key] = after
        else:
            self.attempts.pop(key, None)

    def save(self, row, now, writer, *, counts_as_change=False):
        key, old = row["key"], self.rows.get(row["key"])
        cap = self.settings["row_cap"]
        if self.breaks_schema(row["data"], self.settings["schema"]):
            raise Refusal("schema_violation")
        if old is None and cap and len(self.rows) >= cap:
            raise Refusal("row_cap")
        row = row | {"updated_at": now, "written_by": writer}
        parts = ("data", "tags", "expires_at", "field_expires_at", "created_at")
        if old and not counts_as_change and all(equal(old[part], row[part]) for part in parts):
            self.rows[key] = row | {"version": old["version"]}
        else:
            self.record("updated" if old else "created", key, row, now, writer)
        return self.rows[key]

    @staticmethod
    def breaks_schema(data, schema):
        """The model's schemas set at most a maximum for `n`."""
        most = schema["properties"]["n"].get("maximum")
        value = data.get("n") if isinstance(data, dict) else None
        return most is not None and type(value) in (int, float) and value > most

    def purge(self, key):
        self.purged |= {change["revision"] for change in self.log if change["key"] == key}

    def holds(self, key, token):
        held = self.leases.get(key, (None, None))[0]
        return held is not None and held.value == token

    def is_kept(self, change, now):
        return (now - change["at"]).total_seconds() < self.settings["history"]
