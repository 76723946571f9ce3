"""Code to copy, made for one store: its address, and data that has its fields."""

import shlex
from typing import Any

from starlette.responses import Response

from rowkeep.console.formats import compact
from rowkeep.console.schema_form import properties_of
from rowkeep.console.visit import Visit

_EXAMPLES = {"integer": 1, "number": 1.5, "boolean": True, "object": {}, "array": [], "null": None}


def _example(schema: dict[str, Any]) -> Any:
    if "const" in schema:
        return schema["const"]
    for keyword in ("examples", "enum"):
        if schema.get(keyword):
            return schema[keyword][0]
    if fields := properties_of(schema):
        return {name: _example(member) for name, member in fields.items()}
    kind = schema.get("type", "string")
    return schema.get("minimum", _EXAMPLES.get(kind if type(kind) is str else kind[0], "example"))


def show(visit: Visit) -> Response:
    info = visit.db.describe_store(visit.slug)
    data = _example(info.schema) if info.schema else {"status": "new"}
    origin, slug = visit.origin, info.slug
    url, body = f"{origin}/v1/stores/{slug}", compact({"key": "example", "data": data})
    headers = """-H "Authorization: Bearer $ROWKEEP_TOKEN" -H 'Content-Type: application/json'"""
    target = f"--db {shlex.quote(origin)}"
    snippets = {
        "curl": f"""\
curl {shlex.quote(f"{url}/put")} \\
  {headers} \\
  -d {shlex.quote(body)}

curl {shlex.quote(f"{url}/get")} \\
  {headers} \\
  -d '{{"key":"example"}}'""",
        "Python": f"""\
import os
import rowkeep

with rowkeep.open({origin!r}, token=os.environ["ROWKEEP_TOKEN"]) as db:
    store = db.acting_as(workflow="my-workflow").store({slug!r})
    store.put("example", {data!r})
    print(store.get("example").data)""",
        "JavaScript": f"""\
const response = await fetch({compact(f"{url}/put")}, {{
  method: "POST",
  headers: {{ Authorization: `Bearer ${{process.env.ROWKEEP_TOKEN}}`, "Content-Type": "application/json" }},
  body: JSON.stringify({body}),
}});
console.log(await response.json());""",
        "Command line": f"""\
rowkeep put {target} -- {slug} example {shlex.quote(compact(data))}
rowkeep list {target} -- {slug}""",
        "n8n HTTP Request node": f"""\
Method   POST
URL      {url}/put
Headers  Authorization: Bearer YOUR_TOKEN
         Rowkeep-Workflow: {{{{ $workflow.id }}}}
         Rowkeep-Run: {{{{ $execution.id }}}}
JSON     {body}""",
    }
    return visit.page("snippets.html", info=info, snippets=snippets)
