"""Every interface, as one way to send an operation with a token and to learn how it was answered."""

import json
from typing import ClassVar, NamedTuple, get_args
from urllib.parse import quote

import httpx2
import msgspec

import rowkeep
from rowkeep.client.local import LocalTransport
from rowkeep.integrations.mcp.tools import TOOLS
from rowkeep.model.operations import OPERATIONS, STORE_OPERATIONS, keyed, parse
from rowkeep.server.rest import RESOURCES
from tests.server.support import bearer


class Answer(NamedTuple):
    code: str | None  # of the error, if there was one
    text: str


def answer_to(response):
    return Answer(response.json()["code"] if response.is_error else None, response.text)


def client_of(url):
    return httpx2.Client(base_url=url, timeout=120, trust_env=False)


def operation_route(op, arguments):
    """The path and the body."""
    if op not in STORE_OPERATIONS:
        return f"/v1/{op}", arguments
    body = dict(arguments)
    return f"/v1/stores/{quote(body.pop('store'), safe='')}/{op}", body


class Doors:
    """Each method takes a token, an operation's name and its arguments."""

    OFFERS: ClassVar = {
        "python": set(OPERATIONS),
        "operation_routes": set(OPERATIONS),
        "rest": {each.kind.op for each in RESOURCES},
        "transactions": {kind.op for kind in get_args(keyed.Keyed)},
        "flows": OPERATIONS.keys() - {"run_flow", "run_step"},
        "mcp": set(TOOLS),
    }

    def __init__(self, engine, http, mcp_url):
        self._engine, self._http, self._mcp_url = engine, http, mcp_url

    def python(self, token, op, arguments):
        try:
            transport = LocalTransport(self._engine, self._engine.authenticate(token), token)
            result = transport.execute(parse(OPERATIONS[op], arguments))
        except rowkeep.RowkeepError as error:
            return Answer(error.code, f"{error.message} {error.details}")
        return Answer(None, msgspec.json.encode(result).decode())

    def operation_routes(self, token, op, arguments):
        path, body = operation_route(op, arguments)
        return answer_to(self._http.post(path, json=body, headers=bearer(token)))

    def rest(self, token, op, arguments):
        resource, rest = next(each for each in RESOURCES if each.kind.op == op), dict(arguments)
        path = resource.path.replace(":text", "")
        path = path.format(**{name: rest.pop(name) for name in arguments if f"{{{name}}}" in path})
        body, rest = (
            (rest, {}) if resource.takes_body and not resource.is_row else (rest.pop("data", None), rest)
        )
        query = {name: json.dumps(value) if type(value) is dict else value for name, value in rest.items()}
        return answer_to(
            self._http.request(resource.method, path, params=query, json=body, headers=bearer(token))
        )

    def transactions(self, token, op, arguments):
        return self.operation_routes(token, "transaction", {"operations": [{"op": op} | arguments]})

    def flows(self, token, op, arguments):
        node = {"type": "operation", "params": {"op": op} | arguments}
        code, text = self.operation_routes(token, "run_step", {"node": node})
        return Answer(code or (json.loads(text)["error"] or {}).get("code"), text)

    def mcp(self, token, op, arguments):
        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": op, "arguments": arguments},
        }
        headers = bearer(token) | {"accept": "application/json, text/event-stream"}
        response = self._http.post(self._mcp_url, json=call, headers=headers)
        if response.is_error:
            return answer_to(response)
        result = response.json()["result"]
        return Answer(result["structuredContent"]["code"] if result["isError"] else None, response.text)
