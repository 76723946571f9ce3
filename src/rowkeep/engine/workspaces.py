"""Workspaces. One comes to exist with its first store or token, too."""

from rowkeep.engine.batch import Batch
from rowkeep.engine.core import Core
from rowkeep.model.callers import Caller
from rowkeep.model.catalogue import WorkspaceInfo, WorkspaceList
from rowkeep.model.errors import Conflict, Forbidden
from rowkeep.model.operations.admin import CreateWorkspace, DescribeWorkspace, ListWorkspaces, UpdateWorkspace
from rowkeep.model.times import from_micros
from rowkeep.storage import stores
from rowkeep.storage.database import Source


def _describe(source: Source, name: str | None) -> list[WorkspaceInfo]:
    return [WorkspaceInfo(each, url, from_micros(at)) for each, url, at in stores.workspaces(source, name)]


def describe_workspace(core: Core, caller: Caller, op: DescribeWorkspace) -> WorkspaceInfo:
    found = _describe(core.database, caller.workspace)
    return found[0] if found else WorkspaceInfo(caller.workspace, None, core.database.now())


def list_workspaces(core: Core, caller: Caller, op: ListWorkspaces) -> WorkspaceList:
    return WorkspaceList(_describe(core.database, caller.workspace if caller.token_id else None))


def create_workspace(core: Core, caller: Caller, op: CreateWorkspace) -> WorkspaceInfo:
    if caller.token_id:
        raise Forbidden("a token belongs to one workspace; create others with direct access to the database")

    def create(batch: Batch) -> WorkspaceInfo:
        batch.connection.lock_name(f"workspace {op.name}")
        if _describe(batch.connection, op.name):
            raise Conflict(f"workspace {op.name!r} exists already")
        stores.add_workspace(batch.connection, op.name, batch.micros)
        return WorkspaceInfo(op.name, None, batch.now)

    return core.alone([], create)


def update_workspace(core: Core, caller: Caller, op: UpdateWorkspace) -> WorkspaceInfo:
    if caller.stores is not None:
        raise Forbidden("a token that is limited to some stores cannot change the whole workspace")

    def update(batch: Batch) -> WorkspaceInfo:
        stores.add_workspace(batch.connection, caller.workspace, batch.micros)
        stores.set_run_url(batch.connection, caller.workspace, op.run_url)
        return _describe(batch.connection, caller.workspace)[0]

    return core.alone([], update)
