"""Behind PgBouncer in transaction mode, where each transaction may get another session."""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import rowkeep
from rowkeep import storage
from tests.support.postgres import UNPRIVILEGED, free_port, missing, sql, unprivileged_folder

CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={upstream}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
"""


@pytest.fixture
def pooled(postgres, url):
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer") or missing("PgBouncer")
    sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    port = free_port()
    pooled = url.replace(f":{postgres.port}/", f":{port}/")
    with unprivileged_folder() as folder:
        (folder / "users.txt").write_text('"rowkeep" ""\n')
        (folder / "pgbouncer.ini").write_text(CONFIGURATION.format(upstream=postgres.port, port=port))
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=folder, **UNPRIVILEGED) as process:
            try:
                while process.poll() is None and psycopg.pq.PGconn.ping(pooled.encode()):
                    time.sleep(0.02)
                yield pooled
            finally:
                process.kill()


def test_many_handles_share_two_sessions(pooled):
    def work(number):
        with rowkeep.open(pooled) as db:
            for n in range(20):
                db.store("counters").increment("hits", "n", idempotency_key=f"{number}-{n}")
                db.store(f"own-{number}").put(n, {"n": n}, tags=["a", "b"])
                assert db.store(f"own-{number}").get(n, cached=True).data == {"n": n}
            return len(db.store(f"own-{number}").list(tags=["a"]).rows)

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(work, range(6))) == [20] * 6
    with rowkeep.open(pooled) as db:
        assert [each.after.data["n"] for each in db.store("counters").changes(limit=200).changes] == [
            *range(1, 121)
        ]


def test_settings_hold_in_each_transaction_and_reach_no_other_client(pooled):
    show = (
        "SELECT current_setting('synchronous_commit'), current_setting('idle_in_transaction_session_timeout')"
    )
    database = storage.connect(pooled)
    for _ in range(3):
        with database.writing() as connection:
            assert connection.query(show) == [("on", "8s")]
        assert sql(pooled, show) == [("off", "0")]
    database.close()
