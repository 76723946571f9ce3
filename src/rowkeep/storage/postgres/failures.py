"""What a failure means: worth another try, hopeless for now, or a commit that may have happened."""

import time
from contextlib import suppress

from rowkeep.model.errors import Unavailable
from rowkeep.storage.database import Locked, Record, Rejected
from rowkeep.storage.postgres.link import SERVER_LIFE, Broken, Refused, Silent
from rowkeep.storage.postgres.pool import Pool
from rowkeep.storage.postgres.settings import IDLE_WRITER_SECONDS
from rowkeep.storage.postgres.statements import Statement

_SETTLE_SECONDS = 3
_LOCK_TIMEOUT = "55P03"
# Classes of SQLSTATE: bad data, a broken constraint, a deadlock, and a limit passed.
_WORTH_A_RETRY = ("22", "23", "40", "54")

# The idle timeout misses a client that froze halfway through sending or receiving.
_EVICT_FROZEN = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = current_user AND backend_xid IS NOT NULL"
    " AND application_name = current_setting('application_name')"
    " AND wait_event IN ('ClientRead', 'ClientWrite')"
    f" AND state_change < clock_timestamp() - interval '{IDLE_WRITER_SECONDS} s'"
)


def _ask(pool: Pool, *statements: Statement) -> list[Record]:
    link, found = pool.start("query", statements)
    pool.finish("query", link)
    return found[0]


def before_commit(pool: Pool, error: Broken | Refused) -> Unavailable:
    """The error for a transaction that is known not to have committed."""
    if isinstance(error, Broken):
        kind = Unavailable if isinstance(error, Silent) else Rejected
        return kind(f"lost the connection to PostgreSQL: {error}")
    if error.code == _LOCK_TIMEOUT:
        with suppress(Broken, Refused, Unavailable):
            _ask(pool, (_EVICT_FROZEN, ()))
        return Locked("another transaction held a lock for too long")
    kind = Rejected if error.code.startswith(_WORTH_A_RETRY) else Unavailable
    return kind(f"PostgreSQL refused: {error} (SQLSTATE {error.code})")


def unknown_outcome(reason: str) -> Unavailable:
    return Unavailable(f"the commit may or may not have happened: {reason}", outcome="unknown")


def settle(pool: Pool, transaction: str, server_life: str, error: Broken) -> None:
    """Returns if a transaction whose answer was lost did commit, and raises otherwise."""
    status = (f"SELECT pg_xact_status(?::text::xid8), {SERVER_LIFE}", (transaction,))
    # A commit of our own waits for synchronous standbys, which then hold the earlier one too.
    barrier = ("UPDATE rk_meta SET value = value WHERE name = 'format'", ())
    give_up = time.monotonic() + _SETTLE_SECONDS
    while time.monotonic() < give_up and not isinstance(error, Silent):
        outcome = None
        with suppress(Broken, Refused, Unavailable):
            ((outcome, life),) = _ask(pool, status)
            if life != server_life:
                break  # after a crash or a failover, the id may have gone to another transaction
            if outcome == "committed" and _ask(pool, status, barrier) == [(outcome, life)]:
                return
        if outcome == "aborted":
            raise before_commit(pool, error)
        time.sleep(0.05)
    raise unknown_outcome(f"lost the connection to PostgreSQL: {error}")
