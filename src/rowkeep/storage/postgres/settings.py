"""Time limits, and the settings that Rowkeep's sessions need whatever the server's defaults are."""

from rowkeep.model import limits
from rowkeep.storage.postgres.statements import Statement

IDLE_WRITER_SECONDS = 8  # less than others wait for a lock, so they outlast a frozen server
STATEMENT_SECONDS = 30
SILENCE_SECONDS = STATEMENT_SECONDS + 2
PLAN_SECONDS = 1  # a plan that was made for an empty table must not outlive its emptiness

_VALUES = {
    "search_path": "rowkeep",
    "lock_timeout": f"{limits.LOCK_WAIT_SECONDS}s",
    "statement_timeout": f"{STATEMENT_SECONDS}s",
    "idle_in_transaction_session_timeout": f"{IDLE_WRITER_SECONDS}s",
    # The shared SQL is written for one plan each: along an index, and with no setting-up.
    "plan_cache_mode": "force_generic_plan",
    "max_parallel_workers_per_gather": "0",
    "jit": "off",
    **{
        f"enable_{way}": "off"
        for way in ("seqscan", "bitmapscan", "hashjoin", "mergejoin", "material", "memoize")
    },
    # One store may be a million times the average, so the plan that fetches the fewest rows must win.
    # By page costs, reading all of an average store is often cheaper than looking up a group's keys.
    "seq_page_cost": "0",
    "random_page_cost": "0",
    "cpu_tuple_cost": "1",
    "cpu_index_tuple_cost": "0.001",
    "cpu_operator_cost": "0.000001",
}


def _setting_all(*, local: bool) -> Statement:
    fixed = "".join(f"set_config('{name}', '{value}', {local}), " for name, value in _VALUES.items())
    # Every other value puts the commit on disk, and some wait for standbys too.
    durable = f"WHEN 'off' THEN set_config('synchronous_commit', 'on', {local})"
    return f"SELECT {fixed}CASE current_setting('synchronous_commit') {durable} END", ()


FOR_SESSION = _setting_all(local=False)
FOR_TRANSACTION = _setting_all(local=True)
