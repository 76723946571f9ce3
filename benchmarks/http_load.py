"""Drives an HTTP server with wrk."""

import itertools
import json
import subprocess
from dataclasses import dataclass, field

# In a path or a body: a random row's number, and a number that no request has carried before.
ROW, FRESH = "@ROW@@@", "@FRESH@@@@@@"

_SCRIPT = """
local template, rows, fresh
function init(args)
  local headers = {}
  for n = 6, #args, 2 do headers[args[n]] = args[n + 1] end
  local file = io.open(args[3])
  local body = file:read("*a")
  template = wrk.format(args[1], args[2], headers, body ~= "" and body or nil)
  rows, fresh = tonumber(args[4]), tonumber(args[5])
end
local function number(mark)
  if mark == "ROW@@@" then return string.format("%07d", math.random(0, rows - 1)) end
  if mark == "FRESH@@@@@@" then fresh = fresh + 1; return string.format("%012.0f", fresh) end
end
function request()
  return (template:gsub("@(%u+@+)", number))
end
function done(summary, latency)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  local rate, p99 = summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3
  print(string.format("[%f, %f, %d, %d]", rate, p99, summary.requests, failures))
end
"""
_fresh_starts = itertools.count(10**11, 10**8)


@dataclass
class Request:
    method: str
    url: str
    path: str
    body: object = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Load:
    rate: float
    p99_ms: float
    requests: int


def load(bench, request: Request, rows: int, connections: int = 64, seconds: int = 2) -> Load:
    script, body = bench.path("load.lua"), bench.path("body.json")
    script.write_text(_SCRIPT)
    text = "" if request.body is None else json.dumps(request.body, separators=(",", ":"))
    body.write_text(text.replace(f'"{FRESH}"', FRESH))
    headers = itertools.chain(*(request.headers | {"Content-Type": "application/json"}).items())
    options = [
        "-t1",
        f"-c{connections}",
        f"-d{1 if bench.quick else seconds}s",
        "--timeout=30s",
        "-s",
        script,
    ]
    arguments = [request.method, request.path, body, rows, next(_fresh_starts), *headers]
    command = ["wrk", *options, request.url, "--", *arguments]
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout
    *figures, failures = json.loads(output.splitlines()[-1])
    if failures:
        raise RuntimeError(f"{failures} requests to {request.url}{request.path} failed:\n{output}")
    return Load(*figures)
