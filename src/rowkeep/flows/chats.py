"""The chat that a bot flow runs for, and the CRM data that outlives the run."""

from collections.abc import Callable
from typing import Any

from rowkeep.flows.language.templates import key_part
from rowkeep.model.operations.keyed import Get, Put
from rowkeep.model.paths import Path
from rowkeep.model.rows import Row
from rowkeep.model.values import deep_merge

# With its dot, it is no collection that a dataStorage node could set or delete in.
CRM_STORE = "chat.crm_data"

type Fields = dict[str, Any]


def _fill_deeply(old: Fields, new: Fields) -> Fields:
    both = {name: value for name, value in new.items() if type(value) is dict and type(old.get(name)) is dict}
    return new | old | {name: _fill_deeply(old[name], value) for name, value in both.items()}


MERGING_MODES: dict[str, Callable[[Fields, Fields], Fields]] = {
    "merge": deep_merge,
    "replace": lambda old, new: new,
    "assign": lambda old, new: old | new,
    "defaults": lambda old, new: new | old,
    "defaultsDeep": _fill_deeply,
}


class Chat:
    def __init__(self, fields: Fields, call: Callable[..., Any]) -> None:
        self.fields = fields
        self._call = call
        given = fields.get("crmData")
        self._given: Fields = given if type(given) is dict else {}
        self._loaded = fields.get("_id") in (None, "")

    def fields_for(self, path: Path) -> Fields:
        """CRM data is read only by a flow that uses it, so other flows need no access to its store."""
        if path[0] == "crmData" and not self._loaded:
            self.fields["crmData"] = self._over_given(self._call(Get, self._place()).row)
            self._loaded = True
        return self.fields

    def update(self, data: Fields, mode: str) -> bool:
        """Gives False, having changed nothing, if another run wrote first."""
        place = self._place()
        row = self._call(Get, place).row
        merged = MERGING_MODES[mode](self._over_given(row), data)
        unchanged = {"if_version": row.version} if row else {"if_absent": True}
        if not self._call(Put, place | unchanged | {"data": merged}):
            return False
        self.fields["crmData"], self._given, self._loaded = merged, {}, True
        return True

    def _place(self) -> Fields:
        return {"store": CRM_STORE, "key": key_part(self.fields.get("_id"), "the input's chat._id")}

    def _over_given(self, row: Row | None) -> Fields:
        return self._given | row.data if row and type(row.data) is dict else self._given
