"""Connections, opened when first needed and again after a restart, a failover or a fork."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Literal
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, Unavailable
from rowkeep.storage.database import Record
from rowkeep.storage.forks import ForkAware
from rowkeep.storage.postgres.link import Broken, Link, Refused, Silent
from rowkeep.storage.postgres.statements import Statement

# Each has a third of the pool, so that writers waiting for locks never keep readers out.
type Purpose = Literal["query", "snapshot", "write"]

_SIZE = 24
_RETRY_SECONDS = 0.1
_DEFAULTS = {
    "connect_timeout": 5,
    # A host that vanishes without closing its connections is noticed in ten seconds.
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "target_session_attrs": "read-write",  # of several hosts, the primary
    "fallback_application_name": "rowkeep",
}


def _read_url(url: str) -> tuple[dict[str, Any], int]:
    """What libpq takes, and `pool_size`, which is Rowkeep's own."""
    address, mark, query = url.partition("?")
    pairs = query.split("&")
    sizes = [unquote(pair.partition("=")[2]) for pair in pairs if pair.startswith("pool_size=")]
    if sizes and not (re.fullmatch(r"[0-9]{1,4}", sizes[-1]) and int(sizes[-1]) >= 3):
        raise Invalid("pool_size in a PostgreSQL URL must be a whole number from 3 to 9999")
    rest = "&".join(pair for pair in pairs if not pair.startswith("pool_size="))
    # libpq's messages quote the URL, and a bare @ or / makes it take part of a password for the host.
    unreadable = Invalid(
        "cannot read the PostgreSQL URL: check the names of its parameters, and percent-encode"
        " any of @ / ? % and spaces in its password"
    )
    try:
        options = conninfo_to_dict(address + mark + rest)
    except psycopg.ProgrammingError, UnicodeError:
        raise unreadable from None
    if "@" in f"{options.get('host')}{options.get('dbname')}" or not re.fullmatch(
        r"[0-9,]*", str(options.get("port", ""))
    ):
        raise unreadable
    return _DEFAULTS | options | {"client_encoding": "UTF8"}, int(sizes[-1]) if sizes else _SIZE


class Pool(ForkAware):
    def __init__(self, url: str) -> None:
        self._options, self._size = _read_url(url)
        self._closed = False
        self._outage = (0.0, "")  # until when connecting is not worth a try, and why
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._idle: list[Link] = []
        self._seats: dict[Purpose, SimpleQueue[None]] = {}
        for purpose in ("query", "snapshot", "write"):
            self._seats[purpose] = SimpleQueue()
            for _ in range(self._size // 3):
                self._seats[purpose].put(None)

    def start(self, purpose: Purpose, statements: Sequence[Statement]) -> tuple[Link, list[list[Record]]]:
        """Takes a connection, and runs statements that commit nothing. Hand it back with `finish`."""
        try:
            self._seats[purpose].get(timeout=limits.LOCK_WAIT_SECONDS)
        except Empty:
            raise Unavailable(
                f"overloaded: no connection to PostgreSQL came free in {limits.LOCK_WAIT_SECONDS} seconds"
            ) from None
        link = None
        try:
            with suppress(IndexError):
                link = self._idle.pop()
            if link:
                try:
                    return link, link.exchange(statements)
                except Broken as error:
                    self._close_idle()  # they are as old as this one
                    if isinstance(error, Silent):
                        raise
            link = self._connect()
            return link, link.exchange(statements)
        except BaseException:
            self.finish(purpose, link)
            raise

    def finish(self, purpose: Purpose, link: Link | None) -> None:
        if link and link.idle:
            link.patient = False
            self._idle.append(link)
        elif link:
            link.close()
        self._seats[purpose].put(None)
        if self._closed:
            self._close_idle()

    def _connect(self) -> Link:
        if self._closed:
            raise Unavailable("this database handle is closed")
        until, reason = self._outage
        if time.monotonic() >= until:
            started = time.monotonic()
            try:
                return Link(self._options)
            except (psycopg.Error, Broken, Refused) as error:
                reason = " ".join(str(error).split())
            # After a slow failure, all who queued behind it fail at once instead of each waiting as long.
            if time.monotonic() - started > 1:
                self._outage = (time.monotonic() + _RETRY_SECONDS, reason)
        raise Unavailable(f"cannot connect to PostgreSQL: {reason}")

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        self._closed = True
        self._close_idle()
