"""The operation table. Python methods, HTTP routes, OpenAPI, MCP tools and flow steps all derive from it."""

from typing import Any, get_args

from rowkeep.model.operations import admin, bulk, keyed, runs
from rowkeep.model.operations.base import Operation, parse

__all__ = ["OPERATIONS", "STORE_OPERATIONS", "WORKSPACE_OPERATIONS", "Operation", "parse"]

type Table = dict[str, type[Operation[Any]]]


def _table(*kinds: type[Operation[Any]]) -> Table:
    return {kind.op: kind for kind in kinds}


# Methods of a store handle, and POST /v1/stores/{store}/{operation}.
STORE_OPERATIONS = _table(
    *get_args(keyed.Keyed),
    bulk.GetMany,
    bulk.List,
    bulk.DeleteWhere,
    bulk.Claim,
    bulk.History,
    bulk.Changes,
)

# Methods of a database handle, and POST /v1/{operation}.
WORKSPACE_OPERATIONS = _table(
    bulk.Transaction,
    admin.CreateStore,
    admin.UpdateStore,
    admin.DescribeStore,
    admin.ListStores,
    admin.DeleteStore,
    admin.DescribeAccess,
    admin.DescribeWorkspace,
    admin.UpdateWorkspace,
    admin.CreateWorkspace,
    admin.ListWorkspaces,
    admin.CreateToken,
    admin.ListTokens,
    admin.RevokeToken,
    admin.CreateWebhook,
    admin.ListWebhooks,
    admin.ResumeWebhook,
    admin.DeleteWebhook,
    runs.RunFlow,
    runs.RunStep,
    runs.ListRuns,
    runs.DescribeRun,
    runs.ListRunChanges,
    runs.UndoRun,
)

OPERATIONS = STORE_OPERATIONS | WORKSPACE_OPERATIONS
