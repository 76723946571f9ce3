"""`db.run_flow`, which also takes the path of a flow file. Only the client ever reads one."""

import os
from pathlib import Path
from typing import Any

from rowkeep.client.files import read_text
from rowkeep.client.methods import Method
from rowkeep.model.operations import Operation
from rowkeep.model.operations.runs import RunFlow
from rowkeep.model.runs import RunResult

_SUFFIXES = (".yaml", ".yml", ".json")


class FlowMethod(Method[..., RunResult]):
    def __init__(self) -> None:
        super().__init__(RunFlow, on_store=False)

    def build(self, store: str, positional: tuple[Any, ...], named: dict[str, Any]) -> Operation[Any]:
        flow = positional[0] if positional else named.get("flow")
        if isinstance(flow, os.PathLike) or (
            isinstance(flow, str) and "\n" not in flow and flow.lower().endswith(_SUFFIXES)
        ):
            text = read_text(Path(flow))
            named = {"file": Path(flow).name} | named | ({} if positional else {"flow": text})
            positional = (text, *positional[1:]) if positional else ()
        return super().build(store, positional, named)
