"""Creating, listing, resuming and deleting webhooks, and the rule for where one may point."""

import os
import socket
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import asdict

from rowkeep.engine.batch import Batch
from rowkeep.engine.core import Core
from rowkeep.engine.overlay import Overlay
from rowkeep.model.callers import Caller
from rowkeep.model.catalogue import NewWebhook, WebhookInfo, WebhookList
from rowkeep.model.errors import Invalid, NotFound, TooLarge
from rowkeep.model.operations.admin import CreateWebhook, DeleteWebhook, ListWebhooks, ResumeWebhook
from rowkeep.model.results import Applied
from rowkeep.model.times import from_micros
from rowkeep.model.values import MASK, decode, encode
from rowkeep.storage import stores, webhooks
from rowkeep.storage.database import Source
from rowkeep.storage.webhooks import Webhook, WebhookRecord

ID_PREFIX = "webhook:"
PER_STORE = 100

# Clouds hand out a machine's credentials on link-local addresses, and on these two.
_METADATA = frozenset(map(ip_address, ("fd00:ec2::254", "100.100.100.200")))
_CARRY_IPV4 = tuple(map(ip_network, ("::ffff:0:0/96", "64:ff9b::/96")))


def check_address(text: str) -> None:
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address) and any(address in network for network in _CARRY_IPV4):
        address = IPv4Address(address.packed[-4:])
    if address.is_link_local or address in _METADATA:
        raise Invalid(f"a webhook cannot go to {address}, which is a link-local or cloud metadata address")


def check_url(text: str) -> None:
    """Never asks DNS: a name can change its address, so delivery checks it at each connection."""
    import httpx2  # slow to import; it is the parser that delivery uses, so the two cannot disagree

    try:
        url = httpx2.URL(text)
        urlsplit(text)
    except (httpx2.InvalidURL, ValueError) as error:
        raise Invalid(f"url is not valid: {error}") from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise Invalid("url must start with http:// or https://, followed by a host")
    if text != "".join(text.split()):
        raise Invalid("url has a space in it; write one as %20")
    if url.port is not None and not 0 < url.port < 2**16:
        raise Invalid("url's port must be between 1 and 65535")
    with suppress(socket.gaierror):  # a name. The resolver knows every spelling of a number.
        for *_, address in socket.getaddrinfo(
            url.raw_host.partition(b"%")[0], 0, flags=socket.AI_NUMERICHOST
        ):
            check_address(str(address[0]))


def _without_password(url: str) -> str:
    password = urlsplit(url).password
    return url.replace(f":{password}@", f":{MASK}@", 1) if password else url


def _describe(source: Source, hook: Webhook) -> WebhookInfo:
    record = hook.record
    return WebhookInfo(
        id=record.id,
        store=hook.slug,
        url=_without_password(record.url),
        types=decode(record.types),
        prefix=record.prefix,
        state="failed" if record.failed else "retrying" if record.attempts else "active",
        cursor=record.delivered,
        pending=webhooks.count_pending(source, record),
        attempts=record.attempts,
        last_error=record.last_error,
        next_attempt_at=from_micros(record.next_attempt_at) if record.next_attempt_at else None,
        created_at=from_micros(record.created_at),
    )


def create_webhook(core: Core, caller: Caller, op: CreateWebhook) -> NewWebhook:
    check_url(op.url)
    secret = f"whsec_{b64encode(os.urandom(32)).decode()}"
    types = encode(op.types and list(dict.fromkeys(op.types)))

    def create(batch: Batch) -> NewWebhook:
        (store,) = batch.stores.values()
        line = store.record
        if line.webhooks >= PER_STORE:
            raise TooLarge(f"a store has at most {PER_STORE} webhooks", limit=PER_STORE)
        hook_id = f"{ID_PREFIX}{stores.new_id():012x}"
        record = WebhookRecord(
            hook_id, line.id, op.url, types, op.prefix or None, secret, batch.micros, line.revision
        )
        webhooks.add(batch.connection, record)
        line.webhooks += 1
        store.touched = True
        info = _describe(batch.connection, Webhook(record, line.workspace, line.slug, line.revision))
        return NewWebhook(**asdict(info), secret=secret)

    return core.alone([(caller.workspace, op.store)], create)


def list_webhooks(core: Core, caller: Caller, op: ListWebhooks) -> WebhookList:
    with core.database.reading() as connection:
        hooks = webhooks.in_workspace(connection, caller.workspace)
        return WebhookList([_describe(connection, hook) for hook in hooks if caller.may_use(hook.slug)])


def _find(source: Source, caller: Caller, hook_id: str) -> Webhook:
    hook = webhooks.find(source, hook_id)
    if hook is None or hook.workspace != caller.workspace or not caller.may_use(hook.slug):
        raise NotFound(f"there is no webhook {hook_id!r}")
    return hook


def _change[R](core: Core, caller: Caller, hook_id: str, change: Callable[[Overlay, Webhook], R]) -> R:
    """Changes a webhook under its store's lock, which keeps writers and trimming out."""
    name = (caller.workspace, _find(core.database, caller, hook_id).slug)
    return core.alone(
        [name], lambda batch: change(batch.stores[name], _find(batch.connection, caller, hook_id))
    )


def resume_webhook(core: Core, caller: Caller, op: ResumeWebhook) -> WebhookInfo:
    def resume(store: Overlay, hook: Webhook) -> WebhookInfo:
        webhooks.resume(store.connection, op.id)
        first, last = hook.record.delivered + 1, store.record.trimmed
        if hook.record.failed and first <= last:
            why = f"revisions {first} to {last} were trimmed while it had failed, and are lost to it"
            webhooks.skip_to(store.connection, op.id, last, why)
        return _describe(store.connection, _find(store.connection, caller, op.id))

    return _change(core, caller, op.id, resume)


def delete_webhook(core: Core, caller: Caller, op: DeleteWebhook) -> Applied:
    def delete(store: Overlay, hook: Webhook) -> Applied:
        webhooks.remove(store.connection, op.id)
        store.record.webhooks -= 1
        store.touched = True
        return Applied(True)

    return _change(core, caller, op.id, delete)


HANDLERS: dict[type, Callable[[Core, Caller, Any], Any]] = {
    CreateWebhook: create_webhook,
    ListWebhooks: list_webhooks,
    ResumeWebhook: resume_webhook,
    DeleteWebhook: delete_webhook,
}
