"""Shares out webhooks among the processes on one database, and records how their deliveries stand.

A process holds a webhook for a few seconds at a time, so another takes over if it dies or freezes. A
webhook that must back off is let go, and whichever process is running when it is due takes it again.
"""

import asyncio
import logging
import os
import random
import time
from contextlib import suppress

from msgspec import Struct

from rowkeep.engine.engine import Engine
from rowkeep.model.errors import RowkeepError
from rowkeep.model.times import to_micros
from rowkeep.server.delivery_courier import Courier
from rowkeep.server.delivery_http import Refusal
from rowkeep.storage import webhooks
from rowkeep.storage.database import Database
from rowkeep.storage.webhooks import Webhook, WebhookRecord

ATTEMPTS = 1_000  # in a row, which takes about a week
LONGEST_PAUSE_SECONDS = 600
HOLD_SECONDS = 6

_RENEW_SECONDS = 1.5
_ROUND_SECONDS = 0.2  # progress is saved once a round, so delivery adds few commits to the writers'
_TAKEN_PER_ROUND = 100

_log = logging.getLogger("rowkeep")


class _Report(Struct):
    """A courier's progress at one moment."""

    hook: str
    owner: str
    cursor: int
    refusal: Refusal | None
    finished: bool


def pause_after(attempts: int, asked_for: float = 0) -> float:
    """Seconds to the next attempt. The jitter parts webhooks that went down together."""
    doubling = min(2.0 ** (attempts - 1), LONGEST_PAUSE_SECONDS) * random.uniform(0.9, 1)
    return max(doubling, min(asked_for, LONGEST_PAUSE_SECONDS))


def _apply(record: WebhookRecord, report: _Report, now: int) -> None:
    if report.cursor > record.delivered:
        record.delivered = report.cursor
        if record.attempts:
            record.attempts, record.last_error, record.next_attempt_at = 0, None, None
    record.owned_until = now + HOLD_SECONDS * 10**6
    if not report.finished:
        return
    record.owner = record.owned_until = None
    if refusal := report.refusal:
        record.attempts += 1
        record.last_error = refusal.reason
        record.failed = int(refusal.final or record.attempts >= ATTEMPTS)
        pause = pause_after(record.attempts, refusal.retry_after)
        record.next_attempt_at = None if record.failed else now + int(pause * 1e6)
        outlook = "is marked failed" if record.failed else f"will try again in {pause:.0f} s"
        _log.warning("%s %s: %s", record.id, outlook, refusal.reason)


def _save(database: Database, reports: list[_Report]) -> None:
    with database.writing() as connection:
        now = to_micros(connection.now())
        for report in reports:
            if record := webhooks.find_owned(connection, report.hook, report.owner):
                _apply(record, report, now)
                webhooks.save_state(connection, record)


def _take(database: Database) -> list[Webhook]:
    due = webhooks.unattended(database, to_micros(database.now()), _TAKEN_PER_ROUND)
    if not due:
        return []
    owner = os.urandom(8).hex()  # new each time, so that an earlier courier of this process has no say
    with database.writing() as connection:
        now = to_micros(connection.now())
        webhooks.take(connection, due, owner, now, now + HOLD_SECONDS * 10**6)
        found = [webhooks.find(connection, hook) for hook in due]
    return [hook for hook in found if hook and hook.record.owner == owner]


class _Dispatcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._couriers: dict[str, Courier] = {}
        self._renewed_at = 0.0

    async def save(self) -> None:
        """Records progress and refusals, renews the holds, and lets go of what is finished."""
        if renewing := time.monotonic() - self._renewed_at >= _RENEW_SECONDS:
            self._renewed_at = time.monotonic()
        reports = [
            _Report(hook, courier.owner, courier.cursor, courier.refusal, courier.task.done())
            for hook, courier in sorted(self._couriers.items())
            if renewing or courier.task.done() or courier.cursor != courier.saved_cursor
        ]
        if reports:
            await self._engine.threads.run(_save, self._engine.core.database, reports)
        for report in reports:
            self._couriers[report.hook].saved_cursor = report.cursor
            if report.finished:
                del self._couriers[report.hook]

    async def take(self) -> None:
        for hook in await self._engine.threads.run(_take, self._engine.core.database):
            if earlier := self._couriers.get(hook.record.id):
                earlier.task.cancel()
            self._couriers[hook.record.id] = Courier(self._engine, hook)

    async def stop(self) -> None:
        tasks = [courier.task for courier in self._couriers.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(RowkeepError):  # the holds then lapse by themselves
            await self.save()


async def deliver_forever(engine: Engine) -> None:
    """Delivers webhooks until cancelled. Await it after cancelling, so that it can hand them over."""
    dispatcher = _Dispatcher(engine)
    try:
        while True:
            pause = _ROUND_SECONDS
            try:
                await dispatcher.save()
                await dispatcher.take()
            except RowkeepError as error:
                _log.warning("cannot attend to webhooks, and will try again: %s", error)
                pause = 1.0
            await asyncio.sleep(pause)
    finally:
        await dispatcher.stop()
