"""Sends each operation to both Rowkeep and the model, and compares all that they answer."""

from datetime import datetime

import msgspec

import rowkeep
from rowkeep.model.operations import OPERATIONS, parse
from tests.support.model.keyed import MASK
from tests.support.model.state import NOBODY, Refusal, Unknown
from tests.support.model.workspace import Workspace
from tests.support.oracle import ABSENT, dig

_BLANK = {"data": None, "tags": [], "expires_at": None, "field_expires_at": {}, "masked": []}
_EXACT = ("data", "value", "field_expires_at")


def plain(result):
    return msgspec.to_builtins(result, builtin_types=[datetime])


def assert_agrees(expected, actual, place="result", exact=False):
    """The model may leave out parts of a result, but no part of a row's data."""
    if isinstance(expected, Unknown):
        expected.value = expected.value or actual
        assert actual and actual == expected.value, (
            f"{place} is {actual!r}, but was {expected.value!r} before"
        )
        return
    problem = f"{place} is {actual!r}, and the model has {expected!r}"
    assert type(actual) is type(expected), problem
    if isinstance(expected, dict):
        assert not exact or expected.keys() == actual.keys(), problem
        for name, value in expected.items():
            assert_agrees(value, actual[name], f"{place}.{name}", exact or name in _EXACT)
    elif isinstance(expected, list):
        assert len(expected) == len(actual), problem
        for position, pair in enumerate(zip(expected, actual, strict=True)):
            assert_agrees(*pair, f"{place}[{position}]", exact)
    else:
        assert actual == expected, problem


def _shown_row(row, store, masks, past):
    if row is None or store.deleted:
        return None
    if past and row["version"] in store.purged:
        return row | _BLANK
    masked = [name for name in store.sensitive if masks and dig(row["data"], name) is not ABSENT]
    return row | {
        "masked": masked,
        "data": row["data"] | dict.fromkeys(masked, MASK) if masked else row["data"],
    }


def _shown(result, op, stores, masks, past):
    """A result of the model as a caller gets it: masked, and in the `past` purged too."""
    store, shown = stores.get(op.get("store")), dict(result)
    for name in result.keys() & {"row", "before", "after"}:
        shown[name] = _shown_row(result[name], store, masks, past)
    if "rows" in result:
        shown["rows"] = [_shown_row(row, store, masks, past) for row in result["rows"]]
    for name in result.keys() & {"results", "claims", "changes"}:
        members = op.get("operations", [op] * len(result[name]))
        pairs = zip(result[name], members, strict=False)
        shown[name] = [_shown(*pair, stores, masks, past or name == "changes") for pair in pairs]
    if "value" in result and result["row"] and dig(result["row"]["data"], op["field"]) is not ABSENT:
        value = dig(shown["row"]["data"], op["field"]) if shown["row"] else ABSENT
        shown["value"] = None if value is ABSENT else value
    return shown


class Comparison:
    def __init__(self, db, clock):
        self.db, self.clock, self.model = db, clock, Workspace(clock)
        self.checked = 0
        self.sent = []
        self._followed = {}  # by store of the model: the feed's cursor, and how many changes lie before it

    def send(self, op, run=None, masks=False):
        self.sent.append((op, run, masks))
        self.model.masks = masks
        handle = (self.db.masked() if masks else self.db).acting_as(run=run)
        arguments = {name: value for name, value in op.items() if name != "op"}
        try:
            actual = plain(handle.transport.execute(parse(OPERATIONS[op["op"]], arguments)))
        except rowkeep.RowkeepError as error:
            actual = {"error": error.code}
        try:
            result, stores = self.model.execute(op, NOBODY | {"run": run})
            expected = _shown(result, op, stores, masks, result.get("replayed"))
        except Refusal as refusal:
            expected = {"error": refusal.args[0]}
        assert actual.get("error") == expected.get("error"), f"{op} gave {actual}, and the model {expected}"
        assert_agrees(expected, actual, str(op))
        self.checked += 1

    def tick(self, seconds):
        """Leaves what falls due unswept. What was due before is swept first, so its changes have one time."""
        self.follow_feeds()
        self.sent.append(seconds)
        self.clock.advance(seconds)

    def follow_feeds(self):
        for slug in self.model.stores:
            store = self.model.store(slug)
            cursor, seen = self._followed.get(store, (0, 0))
            feed = self.db.store(slug).changes(after=cursor, limit=1_000)
            actual = plain(feed.changes)
            expected = _shown({"changes": store.log[seen:]}, {"store": slug}, {slug: store}, False, True)
            # Only the expiries of different keys may come in any order.
            by_key = [
                sorted(each, key=lambda change: change["key"]) for each in (expected["changes"], actual)
            ]
            assert_agrees(*by_key, f"the feed of {slug}")
            revisions = [change["revision"] for change in actual]
            assert revisions == list(range(feed.cursor - len(actual) + 1, feed.cursor + 1))
            assert not cursor or feed.cursor == cursor + len(actual)
            self._followed[store] = feed.cursor if store.log else 0, len(store.log)
            self.checked += 1
