"""Wakes those who wait on a store, whichever process wrote to it, and keeps timers on time meanwhile."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rowkeep.engine.batch import StoreName
from rowkeep.engine.core import Core
from rowkeep.engine.expiry import sweep_step
from rowkeep.engine.upkeep import Upkeep
from rowkeep.storage import stores
from rowkeep.storage.forks import ForkAware

_POLL_SECONDS = 0.05
_BREATH_SECONDS = 0.002  # between steps of a long chore, so that others get the lock and the interpreter

type Alarm = Callable[[], object]


class Watcher(ForkAware):
    """Its thread runs while somebody waits, and always in a server."""

    def __init__(self, core: Core, upkeep: Upkeep) -> None:
        self._core, self._upkeep = core, upkeep
        self.after_fork_in_child()
        self.watch_forks()
        core.listeners.append(self._ring)

    def after_fork_in_child(self) -> None:
        self._mutex = threading.Lock()
        self._stopped = threading.Event()
        self._alarms: dict[StoreName, set[Alarm]] = {}
        self._pulses: dict[StoreName, int | None] = {}
        self._thread: threading.Thread | None = None
        self.serving = False

    def serve(self) -> None:
        with self._mutex:
            self.serving = True
            self._core.committer.chores = None
            self._start()

    @contextmanager
    def watching(self, name: StoreName, alarm: Alarm) -> Iterator[None]:
        """Calls `alarm`, on any thread, whenever the store may have changed."""
        with self._mutex:
            self._alarms.setdefault(name, set()).add(alarm)
            self._start()
        try:
            yield
        finally:
            with self._mutex:
                self._alarms[name].discard(alarm)
                if not self._alarms[name]:
                    del self._alarms[name]

    def _start(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="rowkeep-watcher", daemon=True)
            self._thread.start()

    def _ring(self, names: list[StoreName]) -> None:
        for name in names:
            if name in self._alarms:
                with self._mutex:
                    alarms = list(self._alarms.get(name, ()))
                for alarm in alarms:
                    alarm()

    def _run(self) -> None:
        pause = _POLL_SECONDS
        while not self._stopped.wait(pause):
            with self._mutex:
                if not (self._alarms or self.serving):
                    self._thread = None
                    return
                names = list(self._alarms)
            try:
                self._poll(names)
                busy = sweep_step(self._core) | self._upkeep.step_if_due()
                pause = _BREATH_SECONDS if busy else _POLL_SECONDS
            except Exception as error:  # if this thread ended, no timer would fire again
                logging.getLogger("rowkeep").warning(
                    "cannot watch for changes, and will try again: %s", error
                )
                pause = 1.0

    def _poll(self, names: list[StoreName]) -> None:
        slugs: defaultdict[str, list[str]] = defaultdict(list)
        for workspace, slug in names:
            slugs[workspace].append(slug)
        pulses: dict[StoreName, int | None] = {}
        for workspace, its_slugs in slugs.items():
            found = stores.pulses(self._core.database, workspace, its_slugs)
            pulses |= {(workspace, slug): found.get(slug) for slug in its_slugs}
        # A store seen for the first time counts as changed, since a write may have come just before.
        self._ring([name for name, pulse in pulses.items() if self._pulses.get(name, -1) != pulse])
        self._pulses = pulses

    def close(self) -> None:
        self._stopped.set()
        if thread := self._thread:
            thread.join()
