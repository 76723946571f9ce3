"""Clients that race on a few rows and a small bank, and record what they were told."""

import random
import time
from collections import Counter
from dataclasses import dataclass, field

import rowkeep
from tests.support.expecting import at_once
from tests.support.linearizability import Call

KEYS = ("k1", "k2", "k3")
ACCOUNTS = ("a", "b", "c", "d")
OPENING_BALANCE = 10

_OPERATIONS = ("get", "get", "put", "put_if_absent", "put_if_version", "increment", "increment", "delete")


@dataclass
class History:
    calls: list = field(default_factory=list)
    transfers: list = field(default_factory=list)  # payer, payee, amount, and whether it applied
    audits: list = field(default_factory=list)  # the numbers that one read saw, by store and key

    def __add__(self, other):
        return History(self.calls + other.calls, self.transfers + other.transfers, self.audits + other.audits)

    def __len__(self):
        return len(self.calls) + len(self.transfers) + len(self.audits)


def open_bank(db):
    for account in ACCOUNTS:
        db.store("bank").put(account, {"n": OPENING_BALANCE})
    for slug in ("bank", "journal"):
        db.store(slug).put("transfers", {"n": 0})


def read_bank(db):
    """Both stores, in one transaction."""
    places = [("bank", key) for key in (*ACCOUNTS, "transfers")] + [("journal", "transfers")]
    results = db.transaction([{"op": "get", "store": slug, "key": key} for slug, key in places]).results
    return {place: found.row.data["n"] for place, found in zip(places, results, strict=True)}


def is_balanced(audit):
    balances = [audit["bank", account] for account in ACCOUNTS]
    counts = {number for (_, key), number in audit.items() if key == "transfers"}
    return sum(balances) == OPENING_BALANCE * len(ACCOUNTS) and min(balances) >= 0 and len(counts) == 1


def bank_after(transfers):
    """What `read_bank` must give once these are over."""
    numbers = Counter({("bank", account): OPENING_BALANCE for account in ACCOUNTS})
    for payer, payee, amount, applied in transfers:
        numbers["bank", payer] -= amount * applied
        numbers["bank", payee] += amount * applied
        numbers.update({("bank", "transfers"): int(applied), ("journal", "transfers"): int(applied)})
    return dict(numbers)


class _Client:
    def __init__(self, db, number):
        self.db, self.number, self.rng = db, number, random.Random(number)
        self.history = History()
        self._versions = dict.fromkeys(KEYS, 1)

    def use_a_row(self):
        store, key, op = self.db.store("rows"), self.rng.choice(KEYS), self.rng.choice(_OPERATIONS)
        number = argument = self.rng.randrange(1, 10**9)
        start = time.monotonic_ns()  # one clock for all the processes of a machine
        match op:
            case "get":
                reply = None
                row = store.get(key) if number % 2 else store.get_many([key])[0]
            case "put":
                reply = store.put(key, {"n": number})
            case "put_if_absent":
                reply = store.put(key, {"n": number}, if_absent=True)
            case "put_if_version":
                argument = self._versions[key], number
                reply = store.put(key, {"n": number}, if_version=self._versions[key])
            case "increment":
                reply = store.increment(key, "n", number)
            case "delete":
                reply = store.delete(key)
        end = time.monotonic_ns()
        if row := row if reply is None else reply.row:
            self._versions[key] = row.version
        state = row and (row.version, row.data["n"])
        self.history.calls.append(Call(self.number, start, end, key, op, argument, bool(reply), state))

    def transfer(self):
        (payer, payee), amount = self.rng.sample(ACCOUNTS, 2), self.rng.randint(1, OPENING_BALANCE)
        steps = [("bank", payee, amount), ("bank", payer, -amount)]
        steps += [("bank", "transfers", 1), ("journal", "transfers", 1)]
        self.rng.shuffle(steps)
        increment = {"op": "increment", "field": "n", "min": 0}
        outcome = self.db.transaction(
            [increment | {"store": slug, "key": key, "by": by} for slug, key, by in steps]
        )
        self.history.transfers.append((payer, payee, amount, outcome.applied))

    def audit(self):
        bank, way = self.db.store("bank"), self.rng.choice(("transaction", "list", "get_many"))
        if way == "transaction":
            self.history.audits.append(read_bank(self.db))
        else:
            rows = bank.list().rows if way == "list" else bank.get_many([*ACCOUNTS, "transfers"])
            self.history.audits.append({("bank", row.key): row.data["n"] for row in rows})

    def run(self, operations):
        for act in self.rng.choices((self.use_a_row, self.transfer, self.audit), (8, 1, 1), k=operations):
            act()
        return self.history


def record(target, options, threads, operations, process):
    """The history of some threads that share one handle, and each make so many operations."""
    with rowkeep.open(target, **options) as db:
        return sum(
            at_once(threads, lambda thread: _Client(db, process * threads + thread).run(operations)),
            History(),
        )
