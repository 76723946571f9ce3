"""A fixed sequence of writes of every kind, and what any number of them must leave behind."""

import random

STORES = ("left", "right")


def _members(writer, number):
    rng = random.Random(f"{writer} {number}")

    def member():
        return {"store": rng.choice(STORES), "key": f"{writer}/{rng.randrange(5)}"} | rng.choice(
            [
                {"op": "put", "data": {"by": number, "text": "x" * rng.choice((10, 10, 20_000))}},
                {"op": "merge", "data": {"merged": number}, "tags": [f"t{number % 3}"]},
                {"op": "increment", "field": "n", "by": number + 1},
                {"op": "append", "field": "list", "items": [number]},
                {"op": "delete"},
            ]
        )

    return [member() for _ in range(rng.choice((1, 1, 4)))]


def send(db, writer, number):
    """Safe to repeat: what is not so by nature has an idempotency key."""
    members, once = _members(writer, number), {"idempotency_key": f"{writer}-{number}"}
    if len(members) > 1:
        db.transaction([each for each in members if each["op"] != "delete"], **once)
    else:
        (arguments,) = members
        store, op = db.store(arguments.pop("store")), arguments.pop("op")
        getattr(store, op)(**arguments, **once if op in ("increment", "append") else {})


def rows_after(writer, count):
    rows = {}
    for number in range(count):
        for member in (members := _members(writer, number)):
            place = member["store"], member["key"]
            old = rows.get(place, {})
            match member["op"]:
                case "put":
                    rows[place] = member["data"]
                case "merge":
                    rows[place] = old | member["data"]
                case "increment":
                    rows[place] = old | {"n": old.get("n", 0) + member["by"]}
                case "append":
                    rows[place] = old | {"list": old.get("list", []) + member["items"]}
                case "delete" if len(members) == 1:
                    rows.pop(place, None)
    return rows


def rows_of(db, writer):
    return {(slug, row.key): row.data for slug in STORES for row in db.store(slug).scan(prefix=f"{writer}/")}


def assert_holds(db, writer, acknowledged):
    """The write after the last acknowledged one is there whole, or not at all."""
    allowed = [rows_after(writer, count) for count in (acknowledged, acknowledged + 1)]
    assert rows_of(db, writer) in allowed, f"writer {writer} had {acknowledged} writes acknowledged"
