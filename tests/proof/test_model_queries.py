"""Any query gives what a naive oracle gives, with indexes and without."""

import random
from datetime import timedelta
from itertools import batched

import pytest

import rowkeep
from tests.support import oracle
from tests.support.expecting import keys_of
from tests.support.long_runs import LONG, report

pytestmark = pytest.mark.timeout(3_600 if LONG else 300)

STEM = "x" * 197  # index entries are cut at 200 bytes
NUMBERS = (0, -0.0, 1, 1.0, -1, 2, 10, 0.5, 1e-7, 1e15, 10**15, 1e22, 10**22, 10**22 + 1, 2**53, 2**53 + 1)
NUMBERS += (float(2**53), -(2**64), -(2**64) - 1, 1e308, 10**400, -(10**400), 10**600 + 1, 10**600 + 2)
TEXTS = ("", "a", "a\0", "a\0b", "a\1", "ab", "A", "1", "é", '"', "\\", "\n", "\uffff", "😀", "\U0010ffff")
TEXTS += ("[a]", "[^", "*", "?", "%", "_")
TEXTS += tuple(STEM + ending for ending in ("", "a", "aa", "aaa", "aab", "aaz" * 40, "aé", "aê", "😀", "😁"))
# The contract gives lists and maps no order among themselves, so those that get sorted are all equal.
VALUES = (*NUMBERS, *TEXTS, None, True, False, [1, "a"], [1.0, "a"], {"p": 1, "q": 2}, {"q": 2, "p": 1.0})
FIELDS = ("few", "mixed", "deep.text", "serial", "label", "rare", "$created_at", "$expires_at")
PREFIXES = ("B", "a%", "a/", "a", "é", "\U0010ffff")
TAGS = {"most": 0.9, "half": 0.5, "seldom": 0.02}
SLUGS = ("plain", "indexed")
# In the large store each meets thousands of misses first, which makes the search change course half way.
WRONG_END = (
    {"where": {"few": 1, "label": {"$gte": "02500"}}, "sort": "-mixed"},
    {"where": {"label": {"$gte": "03000"}}},
    {"where": {"label": {"$lt": "02500"}}, "sort": "-$key"},
    {"where": {"label": {"$gte": "03000"}}, "sort": "serial"},
    {"where": {"$or": [{"serial": 5_490}, {"serial": {"$lt": 9}}], "few": 1}, "sort": "-label"},
)


def make_row(rng, serial, size, now):
    """`serial` and `label` rise with the key."""
    prefix = PREFIXES[serial * len(PREFIXES) // size]
    fields = {
        "mixed": rng.choice(VALUES),
        "few": rng.choice((1, 1, 1, 1, 2)),
        "deep": {"text": rng.choice(TEXTS)},
    }
    data = {name: value for name, value in fields.items() if rng.random() < 0.9}
    data |= {"serial": serial, "label": f"{serial:05}"} | (
        {"rare": rng.choice(NUMBERS)} if rng.random() < 0.05 else {}
    )
    if rng.random() < 0.3:  # look-alikes, for a search of the row's text to stumble on
        decoy = {
            name: rng.choice(VALUES) for name in rng.sample(("mixed", "few", "rare", "text", "serial"), 2)
        }
        data = rng.choice([{"decoy": decoy}, {"not rare": 5, "x": '"mixed":5'}]) | data
    return {
        "key": f"{prefix}{serial:05}",
        "data": data if rng.random() < 0.98 else rng.choice(TEXTS),
        "tags": [tag for tag, chance in TAGS.items() if rng.random() < chance],
        "created_at": now - timedelta(seconds=rng.randrange(50)),
        "expires_at": now + timedelta(seconds=rng.randrange(1, 10)) if rng.random() < 0.3 else None,
    }


def make_condition(rng, rows, field):
    def operand(ordered=False):
        value = oracle.read(rng.choice(rows), field)
        if value is oracle.ABSENT or rng.random() < 0.2:
            value = rng.choice(rows)["created_at"] if field.endswith("_at") else rng.choice(VALUES)
        usable = oracle.is_number(value) or isinstance(value, str) or field.endswith("_at")
        return value if usable or not ordered else 1

    if field == "$key":
        keys = [rng.choice(rows)["key"] for _ in range(3)]
        name = rng.choice(("$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$prefix", "$contains", "$in", "$nin"))
        return {name: keys if name in ("$in", "$nin") else keys[0][: rng.choice((1, 4, 99))]}
    match rng.choice(("equal", "range", "range", "between", "among", "exists", "text")):
        case "equal":
            return {rng.choice(("$eq", "$eq", "$ne")): operand()}
        case "range":
            return {rng.choice(("$gt", "$gte", "$lt", "$lte")): operand(ordered=True)}
        case "between":
            return {"$gte": operand(ordered=True), "$lt": operand(ordered=True)}
        case "among":
            return {rng.choice(("$in", "$in", "$nin")): [operand() for _ in range(rng.choice((0, 1, 3, 30)))]}
        case "text" if not field.startswith("$"):
            return rng.choice([{"$prefix": rng.choice(TEXTS)}, {"$contains": rng.choice((1, True, *TEXTS))}])
    return {"$exists": rng.random() < 0.5}


def make_filter(rng, rows, favourite):
    if rng.random() < 0.15:
        parts = [make_filter(rng, rows, favourite) for _ in range(2)]
        return rng.choice([{"$and": parts}, {"$or": parts}, {"$not": parts[0]}])
    fields = [rng.choice((favourite, rng.choice((*FIELDS, "$key")))) for _ in range(rng.choice((1, 1, 2)))]
    return {field: make_condition(rng, rows, field) for field in fields}


def make_query(rng, rows):
    sort = rng.choice((*FIELDS, "$key", "$key", "$key"))
    query = {"sort": rng.choice(("", "-")) + sort}
    if rng.random() < 0.8:
        query["where"] = make_filter(rng, rows, rng.choice((sort, "serial")))
    if rng.random() < 0.35:  # the first index leads a joint one with each of the others
        query["where"] = query.get("where", {}) | {FIELDS[0]: rng.choice((1, 1.0, 2))}
    if rng.random() < 0.2:
        query["prefix"] = rng.choice(PREFIXES)
    if rng.random() < 0.25:
        query["tags"] = rng.sample(list(TAGS), rng.choice((1, 1, 2)))
    return query


def check_listing(rng, db, query, wanted):
    """A few pages, from anywhere in the result."""
    limit = rng.choice((1, 2, 7, 130, 1_000))
    offset = rng.choice((0, 0, rng.randrange(len(wanted) + 2), max(len(wanted) - limit - 1, 0)))
    for store in map(db.store, SLUGS):
        case = f"{store.slug}: {query}, limit {limit}, offset {offset}"
        pages = [store.list(**query, limit=limit, offset=offset, count=True)]
        while pages[-1].cursor and len(pages) < 3:
            pages.append(store.list(**query, limit=limit, cursor=pages[-1].cursor))
        end = offset + 3 * limit
        assert [key for page in pages for key in keys_of(page)] == wanted[offset:end], case
        assert (pages[0].total, bool(pages[-1].cursor)) == (len(wanted), end < len(wanted)), case


def check_claim(rng, db, query, wanted, held):
    """The latest 40 keys stay leased, in `held`, so that later claims must skip them."""
    limit = rng.choice((1, 3, 20))
    free = [key for key in wanted if key not in held][:limit]
    for store in map(db.store, SLUGS):
        claims = store.claim("1h", **query, limit=limit).claims
        assert [claim.row.key for claim in claims] == free, f"{store.slug}: claim {query}"
        for claim in claims:
            held.setdefault(claim.row.key, []).append((store.slug, claim.lease_token))
    db.transaction(
        [
            {"op": "release", "store": slug, "key": key, "lease_token": token}
            for key in list(held)[:-40]
            for slug, token in held.pop(key)
        ]
    )


@pytest.mark.parametrize(
    ("size", "quick", "long"), [(150, 150, 3_000), (5_500, 12, 150)], ids=["small", "large"]
)
def test_list_count_and_claim_equal_the_oracle_with_and_without_indexes(
    target, clock, backend, capsys, size, quick, long
):
    """The large store is past the 2,000 rows at which the planner changes its ways."""
    rng = random.Random(size)
    rows = [make_row(rng, serial, size, clock()) for serial in range(size)]
    with rowkeep.open(target, clock=clock) as db:
        # Some indexes are kept up by the writes, and the others built afterwards.
        db.create_store("indexed", indexes=FIELDS[1::2])
        for slug in SLUGS:
            for some in batched(rows, 1_000, strict=False):
                db.transaction([{"op": "put_row", "store": slug, **row} for row in some])
        db.update_store("indexed", indexes=FIELDS)
        clock.advance(2)
        live = [row for row in rows if not row["expires_at"] or row["expires_at"] > clock()]
        held, queries = {}, [*WRONG_END, *(make_query(rng, rows) for _ in range(long if LONG else quick))]
        for query in queries:
            wanted = [row["key"] for row in oracle.select(live, **query)]
            check_listing(rng, db, query, wanted)
            check_claim(rng, db, query, wanted, held)
    report(
        capsys,
        "checked",
        len(queries) * len(SLUGS) * 2,
        f"operations: queries over {size:,} rows, on {backend}",
    )
