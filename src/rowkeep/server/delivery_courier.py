"""Carries one webhook's changes to its receiver, one at a time, until refused or relieved."""

import asyncio
import logging
import time
from contextlib import closing, suppress

from msgspec import Struct
from msgspec.structs import asdict

from rowkeep.engine.engine import Engine
from rowkeep.engine.feed import show_change
from rowkeep.engine.webhooks import ID_PREFIX
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Unavailable
from rowkeep.model.times import to_micros
from rowkeep.model.values import decode, encode
from rowkeep.server.delivery_http import Receiver, Refusal
from rowkeep.storage import changes, webhooks
from rowkeep.storage.webhooks import Webhook

_PAGE_CHANGES = 250
_PAGE_BYTES = 2**20
# A page is sent only for this long, since the webhook may be deleted or taken over, and a key purged.
_FRESH_SECONDS = 1
_GATHER_SECONDS = 0.01  # lets a busy store's changes add up, so that there is not a read per commit

_log = logging.getLogger("rowkeep")


class _Page(Struct):
    bodies: list[tuple[int, bytes]]  # by revision
    end: int  # also counts changes that the webhook does not want
    more: bool


class Courier:
    def __init__(self, engine: Engine, hook: Webhook) -> None:
        self._engine, self._hook = engine, hook
        assert hook.record.owner
        self.owner = hook.record.owner
        self.cursor = self.saved_cursor = hook.record.delivered
        self.refusal: Refusal | None = None
        self.task = asyncio.create_task(self._run(), name=hook.record.id)

    async def _run(self) -> None:
        hook, changed, loop = self._hook, asyncio.Event(), asyncio.get_running_loop()

        def alarm() -> None:
            if not changed.is_set():
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(changed.set)

        try:
            with (
                self._engine.watcher.watching((hook.workspace, hook.slug), alarm),
                closing(Receiver(hook.record.url, hook.record.secret)) as receiver,
            ):
                await self._follow(receiver, changed)
        except Refusal as refusal:
            self.refusal = refusal
        except Unavailable as error:
            _log.warning("%s cannot read its changes, and will try again: %s", hook.record.id, error)
        except Exception as error:
            # As a refusal it is seen, and backs off.
            _log.exception("%s met an internal error", hook.record.id)
            self.refusal = Refusal(f"internal error ({type(error).__name__}); see the server's log")

    async def _follow(self, receiver: Receiver, changed: asyncio.Event) -> None:
        message_prefix = f"msg_{self._hook.record.id.removeprefix(ID_PREFIX)}"
        while True:
            changed.clear()
            stale_at = time.monotonic() + _FRESH_SECONDS
            page = await self._engine.threads.run(self._read_page)
            if page is None:
                return
            for revision, body in page.bodies:
                await receiver.send(f"{message_prefix}_{revision}", body)
                self.cursor = revision
                if time.monotonic() > stale_at:
                    break
            else:
                self.cursor = page.end
                if not page.more:
                    await asyncio.sleep(_GATHER_SECONDS)
                    await changed.wait()

    def _read_page(self) -> _Page | None:
        """The next changes, or None if the webhook is not this courier's for long enough to send them."""
        core = self._engine.core
        with core.database.reading() as connection:
            hook = webhooks.find(connection, self._hook.record.id)
            if hook is None or (record := hook.record).owner != self.owner:
                return None
            if (record.owned_until or 0) < to_micros(connection.now()) + _FRESH_SECONDS * 10**6:
                return None
            reader, types = Caller(hook.workspace).masked(), decode(record.types)
            origin = {"workspace": hook.workspace, "store": hook.slug}
            bodies, end, size = [], hook.revision, 0
            for change in changes.after(connection, record.store, self.cursor, _PAGE_CHANGES):
                end = change.revision
                if change.key.startswith(record.prefix or "") and (not types or change.type in types):
                    bodies.append(
                        (end, encode(origin | asdict(show_change(core, connection, reader, change))))
                    )
                size += len(change.doc_before or b"") + len(change.doc_after or b"")
                if size >= _PAGE_BYTES:
                    break
            return _Page(bodies, end, more=end < hook.revision)
