"""One run: the values that it holds, its limits, and its way to the engine."""

import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from rowkeep.engine.engine import Engine
from rowkeep.flows import limits
from rowkeep.flows.chats import Chat
from rowkeep.flows.errors import Halt, Overflow, Revoked
from rowkeep.flows.language.functions import PREDEFINED_TIMES
from rowkeep.flows.meter import Meter
from rowkeep.model.callers import Caller
from rowkeep.model.operations import Operation, parse
from rowkeep.model.operations.keyed import Merge, Put
from rowkeep.model.paths import Path
from rowkeep.model.results import Write
from rowkeep.model.values import MISSING
from rowkeep.storage import tokens

_TOKEN_CHECK_SECONDS = 0.5
_SLOT_BYTES = 128  # for a value's place in a map or list
_SLIGHT_BYTES = 256  # a flow has too few expressions for values this small to add up


def _member(holder: dict[str, Any], name: str) -> dict[str, Any]:
    """A copy to change. An input may also have a `state` of its own, such as "OR", which is not for bots."""
    value = holder.get(name)
    return dict(value) if type(value) is dict else {}


class Run:
    """Values are shared freely and never changed in place: only the maps made here are."""

    def __init__(self, engine: Engine, caller: Caller, given: dict[str, Any]) -> None:
        self.engine, self.caller = engine, caller
        self._never_creating = replace(caller, creates_stores=False)
        self.variables = dict(given)
        self.payload: Any = given
        self.state = _member(given, "state")
        self.state |= {"node": _member(self.state, "node"), "store": _member(self.state, "store")}
        self.chat = Chat(_member(given, "chat"), self.call)
        self.answers = _member(given, "answers")
        self.messages: list[Any] = []
        self.operands: dict[str, Any] = {}
        self.origins: dict[str, tuple[str, str, str]] = {}  # the node, group and record behind a variable
        self.node = ""  # the name of the one in hand
        self.handled_error: Any = MISSING
        self.size = Meter().size
        self.payload_size = self._held = self._spent = 0
        self._sizes: dict[tuple[int, str], int] = {}
        started = time.monotonic()
        self._give_up = started + limits.RUN_SECONDS
        self._next_check = started + min(_TOKEN_CHECK_SECONDS, limits.RUN_SECONDS)

    def call[R](self, kind: type[Operation[R]], arguments: Mapping[str, Any]) -> R:
        return self.engine.execute(self.caller, parse(kind, arguments))

    def write_in_existing(self, op: Put | Merge) -> Write:
        """Refuses, in the same commit, to create the store."""
        return self.engine.execute(self._never_creating, op)

    def now(self) -> datetime:
        return self.engine.core.database.now()

    def variable(self, name: str) -> Any:
        if name == "payload":
            return self.payload
        if name == "error" and self.handled_error is not MISSING:
            return self.handled_error
        value = self.variables.get(name, MISSING)
        if value is MISSING and name in PREDEFINED_TIMES:
            return PREDEFINED_TIMES[name](self.now())
        return value

    def chat_for(self, path: Path) -> dict[str, Any]:
        return self.chat.fields_for(path)

    def start_step(self, node: str) -> None:
        self.node = node
        self._spent = 0
        self.check_time()

    def check_time(self) -> None:
        now = time.monotonic()
        if now < self._next_check:
            return
        if now >= self._give_up:
            raise Halt(f"a run lasts at most {limits.RUN_SECONDS} seconds", limit=limits.RUN_SECONDS)
        self._next_check = now + _TOKEN_CHECK_SECONDS
        caller = self.caller
        if caller.token_id is not None:
            live = tokens.in_workspace(self.engine.core.database, caller.workspace)
            if all(token.id != caller.token_id for token in live):
                raise Revoked("the token was revoked while the flow ran")

    def spend[T](self, value: T) -> T:
        size = len(value) if isinstance(value, str) else self.size(value)
        if size > _SLIGHT_BYTES:
            self._spent += size
            if self._spent > limits.RUN_BYTES:
                raise _too_much("one step's expressions produce")
            self.check_time()
        return value

    def hold(self, size: int) -> None:
        """Counts memory that stays in use."""
        self._held += size
        if self._held > limits.RUN_BYTES:
            raise _too_much("a run holds")

    def release(self, size: int) -> None:
        self._held -= size

    def keep(self, holder: dict[str, Any], name: str, value: Any) -> None:
        size = self.size(value) + len(name) + _SLOT_BYTES
        self.hold(size - self._sizes.get((id(holder), name), 0))
        self._sizes[id(holder), name] = size
        holder[name] = value

    def set_payload(self, value: Any) -> None:
        size = self.size(value)
        self.hold(size - self.payload_size)
        self.payload, self.payload_size = value, size

    def set_result(self, value: Any) -> None:
        """What a bot node leaves at `%state:node.NAME%`."""
        self.keep(self.state["node"], self.node, value)

    def set_variable(self, name: str, value: Any) -> None:
        self.keep(self.variables, name, value)
        self.origins.pop(name, None)

    def clear_variable(self, name: str) -> None:
        self.release(self._sizes.pop((id(self.variables), name), 0))
        self.variables.pop(name, None)
        self.origins.pop(name, None)

    def add_message(self, message: Any) -> None:
        self.hold(self.size(message) + _SLOT_BYTES)
        self.messages.append(message)


def _too_much(what: str) -> Overflow:
    return Overflow(f"{what} at most {limits.RUN_BYTES >> 20} MiB of values", limit=limits.RUN_BYTES)
