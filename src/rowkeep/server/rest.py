"""The REST routes. Each is an operation under another name, with HTTP's statuses for its outcomes."""

from typing import Any, NamedTuple

from starlette.convertors import PathConvertor, register_url_convertor
from starlette.routing import Route, compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from rowkeep.engine.engine import Engine
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Invalid, NotFound
from rowkeep.model.operations import admin, bulk, keyed, runs
from rowkeep.model.results import Found, Page, Write
from rowkeep.model.rows import Row
from rowkeep.model.values import encode
from rowkeep.server import etags
from rowkeep.server.access import Headers, identify
from rowkeep.server.arguments import Kind, body_arguments, build, json_body, typed, url_fields
from rowkeep.server.traffic import JSON, HeaderList, Traffic


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # Starlette's own `path` stops at a line break


register_url_convertor("text", _AnyText())

_ROW = "/v1/stores/{store}/rows/{key:text}"
_ROW_PATTERN = compile_path(_ROW)[0]


class Resource(NamedTuple):
    method: str
    path: str
    kind: Kind
    status: int = 200

    @property
    def is_row(self) -> bool:
        return self.path == _ROW

    @property
    def takes_body(self) -> bool:
        """On a row the body is the data, and the query has the arguments. Elsewhere the body has them."""
        return self.method in ("POST", "PUT", "PATCH")


RESOURCES = (
    Resource("GET", _ROW, keyed.Get),
    Resource("PUT", _ROW, keyed.Put),
    Resource("PATCH", _ROW, keyed.Merge),
    Resource("DELETE", _ROW, keyed.Delete),
    Resource("GET", "/v1/stores/{store}/rows", bulk.List),
    Resource("GET", "/v1/stores", admin.ListStores),
    Resource("POST", "/v1/stores", admin.CreateStore, 201),
    Resource("GET", "/v1/stores/{store}", admin.DescribeStore),
    Resource("PATCH", "/v1/stores/{store}", admin.UpdateStore),
    Resource("DELETE", "/v1/stores/{store}", admin.DeleteStore),
    Resource("GET", "/v1/tokens", admin.ListTokens),
    Resource("POST", "/v1/tokens", admin.CreateToken, 201),
    Resource("DELETE", "/v1/tokens/{name:text}", admin.RevokeToken),
    Resource("GET", "/v1/webhooks", admin.ListWebhooks),
    Resource("POST", "/v1/webhooks", admin.CreateWebhook, 201),
    Resource("POST", "/v1/webhooks/{id}/resume", admin.ResumeWebhook),
    Resource("DELETE", "/v1/webhooks/{id}", admin.DeleteWebhook),
    Resource("GET", "/v1/runs", runs.ListRuns),
    Resource("POST", "/v1/flows/run", runs.RunFlow),
    Resource("POST", "/v1/steps/run", runs.RunStep),
    Resource("GET", "/v1/runs/{run:text}/changes", runs.ListRunChanges),
    Resource("GET", "/v1/runs/{run:text}", runs.DescribeRun),
    Resource("POST", "/v1/runs/{run:text}/undo", runs.UndoRun),
)


def routes(engine: Engine, traffic: Traffic) -> list[Route]:
    return [Route(each.path, _Endpoint(engine, traffic, each), methods=[each.method]) for each in RESOURCES]


class RowRoutes:
    """Finds the endpoint of a row without Starlette's router, which takes a third of a read's time."""

    def __init__(self, engine: Engine, traffic: Traffic) -> None:
        self._endpoints = {each.method: _Endpoint(engine, traffic, each) for each in RESOURCES if each.is_row}

    def find(self, scope: Scope) -> ASGIApp | None:
        if found := _ROW_PATTERN.match(scope["path"]):
            scope["path_params"] = found.groupdict()
            return self._endpoints.get(scope["method"])
        return None


def _path_arguments(scope: Scope) -> dict[str, Any]:
    # Granian decodes bytes that are not UTF-8 as this character, which would make different keys one.
    if "\N{REPLACEMENT CHARACTER}" in scope["path"]:
        raise Invalid("the URL's path is not percent-encoded UTF-8, or holds U+FFFD; use an operation route")
    return dict(scope["path_params"])


class _Endpoint:
    def __init__(self, engine: Engine, traffic: Traffic, resource: Resource) -> None:
        self._engine, self._traffic, self._resource = engine, traffic, resource

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        resource, kind, headers = self._resource, self._resource.kind, dict(scope["headers"])
        scope["operation"] = kind.op
        caller = await identify(self._engine, headers)
        op: Any = await self._operation(scope, receive, headers)
        result: object = await self._engine.execute_async(caller, op)
        status, reply_headers = resource.status, JSON
        if isinstance(result, Found):
            if not result.row:
                await self._require_store(caller, op.store)
                raise NotFound("there is no such row")
            status, reply_headers = _read_status(result.row, headers), _with_etag(result.row)
            result = result.row
        elif isinstance(result, Write):
            status = _write_status(op, result)
            if result.row and kind is not keyed.Delete:
                reply_headers = _with_etag(result.row)
        elif isinstance(result, Page) and not result.rows:
            await self._require_store(caller, op.store)
        body = b"" if status == 304 else encode(result)
        del op, result  # a slow reader then holds only the bytes, which are counted
        await self._traffic.reply(send, status, reply_headers, body, repeatable=not kind.writes)
        scope["status"] = status

    async def _operation(self, scope: Scope, receive: Receive, headers: Headers) -> Any:
        resource, kind = self._resource, self._resource.kind
        fixed, arguments = _path_arguments(scope), {}
        if query := scope["query_string"]:
            arguments = typed(
                kind, [("tags" if name == "tag" else name, text) for name, text in url_fields(query)]
            )
        if resource.is_row and kind.writes:
            fixed |= etags.write_conditions(headers)
        if resource.takes_body:
            body = await self._traffic.read(receive, headers)
            if not resource.is_row:
                arguments, fixed = body_arguments(kind, body, headers), arguments | fixed
            elif "data" in arguments:
                raise Invalid("the row's data belongs in the body")
            else:
                arguments["data"] = json_body(kind, body)
        return build(kind, arguments, fixed, headers)

    async def _require_store(self, caller: Caller, store: str) -> None:
        await self._engine.execute_async(caller, admin.DescribeStore(store))


def _with_etag(row: Row) -> HeaderList:
    return [*JSON, (b"etag", etags.etag(row))]


def _read_status(row: Row, headers: Headers) -> int:
    if b"if-match" in headers and not etags.matches(headers[b"if-match"], row):
        raise etags.unmet("version")
    return 304 if b"if-none-match" in headers and etags.matches(headers[b"if-none-match"], row) else 200


def _write_status(op: keyed.RowWrite[Write], write: Write) -> int:
    if write.applied:
        return 201 if write.created else 200
    if write.reason == "missing" and not (op.if_exists or op.if_version):
        raise NotFound("there is no such row")
    raise etags.unmet(write.reason)
