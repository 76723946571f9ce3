"""Sweeps expired rows and trims what has had its time, always in small steps."""

import logging
import threading
import time
from contextlib import suppress

from rowkeep.engine.batch import Batch, StoreName
from rowkeep.engine.core import Core
from rowkeep.engine.expiry import STEP_BYTES, sweep_step
from rowkeep.model import limits
from rowkeep.model.times import to_micros
from rowkeep.storage import changes, leases, replies, runs, stores, tables, webhooks
from rowkeep.storage.database import Locked
from rowkeep.storage.forks import ForkAware

_STEP_ITEMS = 500
_STEP_CHANGES = 2_000  # more than a transaction adds, so that trimming keeps up with any writer
_STEP_STORES = 8
_PAUSE_SECONDS = 1.0


class Upkeep(ForkAware):
    def __init__(self, core: Core) -> None:
        self._core = core
        self._next_step = 0.0
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._busy = threading.Lock()

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_step and not self._busy.locked()

    def step_if_due(self) -> bool:
        """Takes one step, unless a recent one left nothing to do. Returns whether more is left."""
        if not self.is_due() or not self._busy.acquire(blocking=False):
            return False
        more = False
        try:
            more = self.step()
        except Exception as error:  # it runs on a writer's thread, whose own write has succeeded
            logging.getLogger("rowkeep").warning("upkeep failed, and will be tried again: %s", error)
        finally:
            self._next_step = 0.0 if more else time.monotonic() + _PAUSE_SECONDS
            self._busy.release()
        return more

    def step(self) -> bool:
        """One step of every chore. Returns whether there may be more to do."""
        database = self._core.database
        now = to_micros(database.now())
        webhooks.fail_overgrown(database)
        more = [
            sweep_step(self._core),
            self._trim_history(now),
            self._trim_others(now),
            empty_trash_step(self._core),
        ]
        finish_scrub(self._core)
        database.tidy()
        return any(more)

    def _trim_history(self, now: int) -> bool:
        core = self._core
        names: list[StoreName] = changes.stores_to_trim(core.database, now, _STEP_STORES, core.passed_over())
        trimmed = [core.chore(name, _trim_store) for name in names]
        return len(names) == _STEP_STORES or any(trimmed)

    def _trim_others(self, now: int) -> bool:
        database = self._core.database
        old_replies = replies.lapsed(database, now, _STEP_ITEMS)
        old_runs = runs.idle_since(database, now - limits.RUN_RECORD_SECONDS * 10**6, _STEP_ITEMS)
        if not (old_replies or old_runs or leases.any_lapsed(database, now)):
            return False
        with suppress(Locked), database.writing() as connection:
            connection.wait_briefly()
            replies.remove_lapsed(connection, old_replies, now)
            runs.remove(connection, old_runs)
            leases.trim(connection, now, _STEP_ITEMS)
            return _STEP_ITEMS in (len(old_replies), len(old_runs)) or leases.any_lapsed(connection, now)
        return False


def _trim_store(batch: Batch) -> bool:
    (store,) = batch.stores.values()
    last, more = changes.trim(batch.connection, store.record.id, batch.micros, _STEP_CHANGES, 4 * STEP_BYTES)
    if last > store.record.trimmed:
        store.record.trimmed = last
        store.touched = True
    return more


def empty_trash_step(core: Core) -> bool:
    if (store := stores.first_in_trash(core.database)) is None:
        return False
    try:
        with core.database.writing() as connection:
            connection.wait_briefly()
            stores.empty_trash(connection, store, _STEP_ITEMS)
    except Locked:
        return False  # another server is at it
    return True


def request_scrub(batch: Batch) -> None:
    """Noted in the same commit, so that a crash before the scrub does not leave plaintext for good."""
    tables.write_meta(batch.connection, "scrub_pending", stores.new_id())


def finish_scrub(core: Core) -> None:
    if request := tables.read_meta(core.database, "scrub_pending"):
        core.database.scrub()
        with core.database.writing() as connection:
            tables.clear_meta(connection, "scrub_pending", request)
