"""A request of any size for each limit, and a way to make one under caps on memory and processor time."""

import functools
import resource
import time
from pathlib import Path

import rowkeep
from rowkeep.flows import limits as flow_limits
from rowkeep.model import limits
from tests.support.expecting import nested
from tests.support.hardships import limited

SPARE_MIB = 512  # beyond what the idle process has
CPU_SECONDS = 30


def _put(**arguments):
    return lambda db: db.store("rows").put(**{"key": "k", "data": 1} | arguments)


def _list(**arguments):
    return lambda db: db.store("rows").list(**arguments)


def _create(**settings):
    return lambda db: db.create_store(**{"slug": "made"} | settings)


def _render(text, /, **variables):
    return lambda db: db.run_step({"type": "change_data", "params": {"keys": {"made": text}}}, variables)


def _flow(characters):
    text = "nodes: {only: {type: change_data, params: {keys: {a: 1}}}}\n#"
    return lambda db: db.run_flow(text.ljust(characters))


def _aliases(levels):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9) if n else 1}]" for n in range(levels)]
    return lambda db: db.run_flow(
        f"nodes: {{x: {{type: change_data, params: {{keys: {{{', '.join(lines)}}}}}}}}}\n"
    )


def _schema(size):
    return _create(schema={"title": "x" * (size - len('{"title":""}'))})


def _wrapped(name, depth, inner):
    return functools.reduce(lambda value, _: {name: value}, range(depth), inner)


def _gets(count):
    return lambda db: db.transaction([{"op": "get", "store": "rows", "key": "k"}] * count)


# The largest size that must work, a size that must be refused, and the request of a given size.
LIMITS = {
    "slug": (limits.SLUG_CHARACTERS, 10**7, lambda n: _create(slug="s" * n)),
    "store's name": (limits.NAME_CHARACTERS, 10**7, lambda n: _create(name="n" * n)),
    "run's name": (limits.NAME_CHARACTERS, 10**7, lambda n: lambda db: _put()(db.acting_as(run="r" * n))),
    "key": (limits.KEY_BYTES, 10**7, lambda n: _put(key="k" * n)),
    "prefix": (limits.KEY_BYTES, 10**7, lambda n: _list(prefix="k" * n)),
    "text in data": (limits.DATA_BYTES - 2, 10**8, lambda n: _put(data="x" * n)),
    "items in data": (limits.DATA_BYTES // 3 - 1, 10**7, lambda n: _put(data=[[]] * n)),
    "depth of data": (limits.DATA_DEPTH, 10**5, lambda n: _put(data=nested(n))),
    "digits": (4_300, 10**6, lambda n: _put(data=10 ** (n - 1))),
    "tags": (limits.TAGS, 10**6, lambda n: _put(tags=list(map(str, range(n))))),
    "tag": (limits.TAG_CHARACTERS, 10**7, lambda n: _put(tags=["t" * n])),
    "duration": (int(limits.DURATION_SECONDS), 10**400, lambda n: _put(ttl=n)),
    "wait": (limits.WAIT_SECONDS, 10**400, lambda n: lambda db: db.store("rows").acquire("k", "1s", wait=n)),
    "idempotency key": (limits.IDEMPOTENCY_KEY_CHARACTERS, 10**7, lambda n: _put(idempotency_key="i" * n)),
    "page": (limits.BATCH_ITEMS, 10**30, lambda n: _list(limit=n)),
    "offset": (limits.LARGEST_COUNT, 10**30, lambda n: _list(offset=n)),
    "get_many": (limits.BATCH_ITEMS, 10**6, lambda n: lambda db: db.store("rows").get_many(["k"] * n)),
    "transaction": (limits.BATCH_ITEMS, 10**6, _gets),
    "path": (limits.PATH_BYTES, 10**7, lambda n: _list(sort="p" * n)),
    "conditions": (limits.FILTER_CONDITIONS, 10**6, lambda n: _list(where={f"f{i}": 1 for i in range(n)})),
    "depth of a filter": (20, 10**5, lambda n: _list(where=_wrapped("$not", n, {"a": 1}))),
    "$in": (limits.BATCH_ITEMS, 10**6, lambda n: _list(where={"a": {"$in": list(range(n))}})),
    "indexes": (limits.INDEXES, 10**6, lambda n: _create(indexes=[f"f{i}" for i in range(n)])),
    "indexed path": (limits.INDEXED_PATH_BYTES, 10**7, lambda n: _create(indexes=["p" * n])),
    "schema": (limits.SCHEMA_BYTES, 10**8, _schema),
    "depth of a schema": (20, 10**5, lambda n: _create(schema=_wrapped("items", n, {}))),
    "flow": (flow_limits.FLOW_CHARACTERS, 10**7, _flow),
    "aliases in a flow": (4, 30, _aliases),
    "terms": (50, 10**5, lambda n: _render(f"@calc({'+'.join('1' * n)})")),
    "brackets": (20, 10**5, lambda n: _render(f"@calc({'(' * n}1{')' * n})")),
    "power": (99, 10**50, lambda n: _render(f"@calc(10 ^ {n})")),
    "rendered text": (4, 10**4, lambda n: _render("{{ text }}" * n, text="x" * 2**20)),
}


def _outcome(request, db):
    try:
        error = getattr(request(db), "error", None)
    except rowkeep.RowkeepError as raised:
        error = raised
    return error and (error.code, error.message[:1_000])


def try_limit(target, workspace, name):
    """The errors inside and outside. Passing a cap raises MemoryError, or ends the process."""
    inside, outside, request = LIMITS[name]
    with rowkeep.open(target, workspace=workspace) as db:
        db.store("rows").put("k", {"a": 1})
        pages = int(Path("/proc/self/statm").read_text().split()[5])
        with (
            limited(resource.RLIMIT_DATA, pages * resource.getpagesize() + SPARE_MIB * 2**20),
            limited(resource.RLIMIT_CPU, int(time.process_time()) + CPU_SECONDS),
        ):
            return _outcome(request(inside), db), _outcome(request(outside), db)
