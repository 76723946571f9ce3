"""A furnished workspace, and for every operation in the table a request that suits it."""

from rowkeep.storage import dump

# In every row: a value that only `read` may see, and one that only `secrets` may.
VALUE = "plain-7f3a9c1e5b"
SECRET = "secret-d41c8e6b2a"
DATA = {"note": VALUE, "password": SECRET, "n": 1, "list": [VALUE]}
SCHEMA = {"properties": {"password": {"type": "string", "sensitive": True, "maxLength": 40}}}
STORE, RUN = "ours", "run-1"


def furnish(db, webhook_url, data=DATA):
    """Returns the arguments of each operation, in an order in which they all succeed."""
    db.create_store(STORE, schema=SCHEMA, indexes=["n"])
    puts = [{"op": "put", "store": STORE, "key": key, "data": data, "tags": ["t"]} for key in "abcd"]
    *_, lease = (
        db.acting_as("sync", RUN)
        .transaction([*puts, {"op": "acquire", "store": STORE, "key": "c", "lease": "1h"}])
        .results
    )
    db.create_token("spare", ["read"])
    hook = db.create_webhook(STORE, webhook_url, prefix="hooked")
    store = {"store": STORE}
    row, leased = store | {"key": "a"}, store | {"key": "c", "lease_token": lease.lease_token}
    selection = store | {"prefix": "a", "tags": ["t"], "where": {"n": {"$gte": 0}}}
    node = {"type": "change_data", "params": {"keys": {"sum": "@calc({{n}} + 1)"}}}
    return {
        "get": row,
        "get_many": store | {"keys": ["a", "b"]},
        "list": selection | {"sort": "-n", "limit": 10, "count": True},
        "claim": selection | {"lease": "1m"},
        "history": row,
        "changes": store | {"after": 0},
        "put": row | {"data": data, "ttl": "1h", "tags": ["t"]},
        "put_row": row | {"data": data, "tags": ["t"], "expires_at": "2099-01-01T00:00:00Z"},
        "merge": row | {"data": {"more": {"x": 1}}, "unset": ["gone"]},
        "increment": row | {"field": "n", "by": 2, "max": 100},
        "advance": row | {"field": "n", "to": 50},
        "append": row | {"field": "list", "items": [1], "keep_last": 5},
        "touch": row | {"ttl": "2h"},
        "delete": store | {"key": "b"},
        "delete_where": store | {"prefix": "d"},
        "acquire": store | {"key": "d", "lease": "1m"},
        "renew": leased | {"lease": "2h"},
        "release": leased | {"delay": "1s"},
        "transaction": {"operations": [{"op": "increment", "field": "n"} | row]},
        "run_flow": {"flow": {"nodes": {"only": node}}, "input": {"n": 1}},
        "run_step": {"node": node, "input": {"n": 1}},
        "list_runs": {"limit": 10},
        "describe_run": {"run": RUN},
        "list_run_changes": {"run": RUN},
        "undo_run": {"run": RUN},
        "describe_access": {},
        "describe_workspace": {},
        "update_workspace": {"run_url": "https://example.com/{run}"},
        "create_workspace": {"name": "another"},
        "list_workspaces": {},
        "create_token": {"name": "made", "scopes": ["read"]},
        "list_tokens": {},
        "revoke_token": {"name": "spare"},
        "create_webhook": store | {"url": webhook_url, "prefix": "hooked"},
        "list_webhooks": {},
        "resume_webhook": {"id": hook.id},
        "delete_webhook": {"id": hook.id},
        "create_store": {"slug": "made", "schema": SCHEMA, "row_cap": 10, "default_ttl": "1d"},
        "update_store": store | {"indexes": ["n", "more.x"], "history": "1d"},
        "describe_store": store,
        "list_stores": {},
        "delete_store": store,
    }


def contents(db):
    """All that the workspace holds, straight from its tables; the records of runs and of deliveries aside."""
    database, workspace = db.transport.engine.core.database, db.transport.caller.workspace
    tables = {name: table for name, table in dump.TABLES.items() if table.owned and name != "rk_runs"}
    columns = {name: table.columns.replace(" ", ", ") for name, table in tables.items()}
    columns |= {"rk_webhooks": "id, url", "rk_stores": "slug, id, settings_id, revision"}
    with database.reading() as connection:
        return {
            name: sorted(
                connection.query(f"SELECT {columns[name]} FROM {name} WHERE {table.owned}", (workspace,)),
                key=repr,
            )
            for name, table in tables.items()
        }
