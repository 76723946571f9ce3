"""Takes safeguards out of the running process for good, so call it only in one that is thrown away."""

from functools import partial

import rowkeep
from rowkeep.model.callers import Caller
from rowkeep.storage.postgres.transaction import Transaction
from rowkeep.storage.sqlite import SqliteDatabase
from tests.support import histories, matrix
from tests.support.doors import Doors
from tests.support.examples import furnish
from tests.support.expecting import at_once
from tests.support.linearizability import keys_without_an_order


def remove_write_lock():
    Transaction.for_update = ""
    SqliteDatabase.writing = SqliteDatabase._writer  # each statement then commits by itself


def remove_scope_check():
    Caller.require_scope = lambda *_: None


def remove_store_check():
    Caller.may_use = lambda *_: True


def race(target, workspace, damage):
    """The keys whose history has no order. Each client has a handle of its own, as a process would."""
    with rowkeep.open(target, workspace=workspace) as db:
        for slug in ("rows", "bank", "journal"):
            db.create_store(slug, history="off")  # or its unique revisions would turn some collisions away
        histories.open_bank(db)
    if damage:
        damage()
    record = partial(histories.record, target, {"workspace": workspace}, 1, 60)
    return keys_without_an_order(sum(at_once(6, record), histories.History()).calls)


def try_a_token(target, secret_key, webhook_url, damage, holder):
    damage()
    with rowkeep.open(target, secret_key=secret_key) as db:
        requests = furnish(db, webhook_url)
        send = partial(Doors(db.transport.engine, None, None).python, holder.token(db, target))
        matrix.check(db, holder, requests, matrix.NEEDS, send)
