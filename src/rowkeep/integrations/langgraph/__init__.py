"""LangGraph's long-term memory in Rowkeep: `graph.compile(store=RowkeepStore(db))`."""

from rowkeep.integrations import needing_extra

with needing_extra("langgraph"):
    from rowkeep.integrations.langgraph.store import RowkeepStore

__all__ = ["RowkeepStore"]
