"""Random moves for a comparison. Keys and values are few, so that moves meet each other's traces."""

from tests.support.model.keyed import KEYED, MASK

SLUGS = ("a", "b")
KEYS = ("k1", "k2", "k3", "x/1", "x/2")
SCALARS = (1, 2, 3, 1.0, 2.5, 2**64, "2", "text", True, None)
SECONDS = (1, 2, 3, 5, 60)
TAGS = ([], ["t"], ["u"], ["u", "t"])
RUNS = (None, "r1", "r2")
WHERES = (
    *({"n": 1}, {"n": {"$gte": 2}}, {"n": {"$exists": False}}, {"n": {"$in": [2, "2", None]}}),
    *({"m.x": {"$lt": 3}}, {"l": {"$contains": 1}}, {"$expires_at": {"$exists": True}}, {"$not": {"n": 1}}),
)
SORTS = ("$key", "-$key", "n", "-n", "m.x", "$expires_at", "-$updated_at", "$created_at")
INDEXES = (
    [],
    ["n"],
    ["n", "m.x", "l"],
    ["$expires_at", "m.x", "n"],
    ["$expires_at", "$updated_at", "$created_at"],
)
DAY = 86_400


class Moves:
    def __init__(self, comparison):
        self.comparison, self.model = comparison, comparison.model
        self._repeatable = []
        self._days = 0

    def _some(self, rng, chance, **choices):
        return {name: rng.choice(values) for name, values in choices.items() if rng.random() < chance}

    def _data(self, rng):
        maps = ({"x": rng.choice(SCALARS)}, {"y": 1}, 1)
        return self._some(rng, 0.4, n=SCALARS, m=maps, l=([], [1, 2]), s=("secret", 7, MASK))

    def _schema(self, rng, sensitive):
        return {"properties": {"n": self._some(rng, 0.4, maximum=(3,)), "s": {"sensitive": sensitive}}}

    def _token(self, rng, store, key):
        """Mostly that of the key's lease, even if it has lapsed since the model last looked."""
        token = store.leases.get(key if rng.random() < 0.9 else rng.choice(KEYS), (None,))[0]
        return (token and token.value) or "never granted"

    def _condition(self, rng, store, key):
        versions = [change["revision"].value for change in store.log if change["key"] == key][-2:]
        token = self._token(rng, store, key)
        conditions = [
            {"if_absent": True},
            {"if_exists": True},
            {"if_version": rng.choice(versions or [1]) or 2**40},
        ]
        conditions += [{"lease_token": token}, {"lease_token": token, "release": True}]
        return rng.choice(conditions) if rng.random() < (0.5 if key in store.leases else 0.2) else {}

    def _keyed(self, rng):
        name, slug, key = rng.choice([*KEYED, "put", "merge", "merge"]), rng.choice(SLUGS), rng.choice(KEYS)
        op, store, ttls = (
            {"op": name, "store": slug, "key": key},
            self.model.stores[slug],
            (*SECONDS, "forever"),
        )
        if name in ("acquire", "renew"):
            op["lease"] = rng.choice(SECONDS)
        if name in ("renew", "release"):
            op["lease_token"] = self._token(rng, store, key)
        elif name not in ("get", "acquire"):
            op |= self._condition(rng, store, key)
            op |= self._some(rng, 0.3, **{"purge": (True,)} if name == "delete" else {"ttl": ttls})
        match name:
            case "put":
                op |= {"data": self._data(rng) if rng.random() < 0.9 else rng.choice(SCALARS)}
                op |= self._some(rng, 0.5, tags=TAGS)
            case "merge":
                op |= {"data": self._data(rng)}
                op |= self._some(rng, 0.4, tags=TAGS, field_ttl=ttls, unset=(["n"], ["m.x"], ["s", "l"]))
            case "touch":
                op |= self._some(rng, 0.5, tags=TAGS)
            case "increment":
                op |= {"field": rng.choice(("n", "n", "m.x", "s")), "by": rng.choice((1, 2, -1, 0, 0.5))}
                op |= self._some(rng, 0.3, min=(0,), max=(1, 3), field_ttl=ttls)
            case "advance":
                op |= {"field": rng.choice(("n", "m.x")), "to": rng.choice((1, 2, 2.5, "3", "10"))}
            case "append":
                op |= {"field": "l", "items": rng.choice(([], [1], [2, [3]]))}
                op |= self._some(rng, 0.3, keep_last=(1, 3), max_ttl=SECONDS)
            case "release":
                op |= self._some(rng, 0.5, delay=SECONDS)
        return op

    def _selection(self, rng, name):
        conditions = self._some(rng, 0.4, prefix=("k", "x/"), tags=TAGS[1:], where=WHERES)
        return {"op": name, "store": rng.choice(SLUGS)} | conditions

    def _send(self, rng, op, repeatable=True):
        run, masks = rng.choice(RUNS), rng.random() < 0.3
        run = run and f"{run} of day {self._days}"
        if repeatable and rng.random() < 0.2:
            op["idempotency_key"] = f"request {len(self._repeatable)}"
            self._repeatable.append((op, run, masks))
        self.comparison.send(op, run, masks)

    def _create(self, rng, slug):
        op = {"op": "create_store", "slug": slug, "schema": self._schema(rng, rng.random() < 0.5)}
        op |= {"row_cap": rng.choice((None, 3)), "default_ttl": rng.choice((None, None, 5))}
        self.comparison.send(op | {"indexes": rng.choice(INDEXES), "history": rng.choice((2 * DAY, 30))})

    def start(self, rng):
        for slug in SLUGS:
            self._create(rng, slug)

    def keyed(self, rng):
        op = self._keyed(rng)
        self._send(rng, op, op["op"] != "get")

    def transaction(self, rng):
        self._send(
            rng, {"op": "transaction", "operations": [self._keyed(rng) for _ in range(rng.randint(1, 4))]}
        )

    def repeat(self, rng):
        if self._repeatable:
            op, run, masks = rng.choice(self._repeatable[-8:])
            altered = {"key": "another"} if "key" in op and rng.random() < 0.1 else {}
            self.comparison.send(op | altered, run, masks)

    def read(self, rng):
        slug, limit = rng.choice(SLUGS), rng.choice((1, 3, 100))
        listing = {"sort": rng.choice(SORTS), "limit": limit, "offset": rng.choice((0, 0, 1)), "count": True}
        reads = [self._selection(rng, "list") | listing] * 3
        reads.append({"op": "get_many", "store": slug, "keys": list(KEYS)})
        reads.append({"op": "history", "store": slug, "key": rng.choice(KEYS), "limit": limit})
        reads.append({"op": "describe_store", "store": slug})
        self._send(rng, rng.choice(reads), repeatable=False)

    def claim(self, rng):
        options = {"lease": rng.choice(SECONDS), "sort": rng.choice(SORTS), "limit": rng.choice((1, 1, 3))}
        self._send(rng, self._selection(rng, "claim") | options)

    def delete_where(self, rng):
        self._send(rng, self._selection(rng, "delete_where") | {"all": True, "purge": rng.random() < 0.3})

    def undo(self, rng):
        run = f"{rng.choice(RUNS[1:])} of day {self._days - (rng.random() < 0.1)}"
        self._send(rng, {"op": "undo_run", "run": run, "dry_run": rng.random() < 0.3})

    def reconfigure(self, rng):
        slug = rng.choice(SLUGS)
        if rng.random() < 0.2:
            self.comparison.send({"op": "delete_store", "store": slug})
            self._create(rng, slug)
            return
        # A mark is never taken off: what the past then shows is not the contract's to say.
        schema = self._schema(rng, bool(self.model.stores[slug].sensitive) or rng.random() < 0.1)
        changes = self._some(
            rng, 0.5, schema=(schema,), row_cap=(None, 2, 4), default_ttl=(None, 3), indexes=INDEXES
        )
        self.comparison.send({"op": "update_store", "store": slug} | changes)

    def tick(self, rng):
        # Runs are forgotten after 30 days, which the model does not follow.
        next_day = self._days < 20 and rng.random() < 0.05
        self._days += next_day
        self.comparison.tick(DAY if next_day else rng.choice((0.5, 1, 1, 2, 3)))


WEIGHTS = {
    Moves.keyed: 45,
    Moves.transaction: 10,
    Moves.repeat: 6,
    Moves.read: 18,
    Moves.claim: 4,
    Moves.delete_where: 1,
    Moves.undo: 3,
    Moves.reconfigure: 2,
    Moves.tick: 10,
}
