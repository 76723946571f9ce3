import os
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

import rowkeep
from rowkeep import storage
from rowkeep.model.errors import Invalid, RowkeepError, Unavailable
from tests.support.postgres import free_port, sql


def test_servers_that_start_together_all_find_the_tables(url):
    together = threading.Barrier(8)

    def start(_):
        together.wait()
        with rowkeep.open(url) as db:
            return db.store("counters").increment("starts", "n").value

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(start, range(8))) == list(range(1, 9))


def test_the_tables_live_in_a_schema_of_their_own(url):
    sql(url, "CREATE TABLE public.rk_rows (mine int)")
    with rowkeep.open(url) as db:
        db.store("things").put("k", {})
    assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("rk_rows",)]
    assert sql(url, "SELECT key FROM rowkeep.rk_rows") == [("k",)]


def test_a_role_needs_no_more_than_to_own_the_schema(url, workspace):
    sql(url, f"CREATE ROLE {workspace} LOGIN")
    own_url = url.replace("rowkeep@", f"{workspace}@")
    with pytest.raises(Unavailable, match="permission denied"):
        rowkeep.open(own_url)
    sql(url, f"CREATE SCHEMA rowkeep AUTHORIZATION {workspace}")
    with rowkeep.open(own_url) as db:
        assert db.store("things").put("k", {}).created


def test_a_schema_that_holds_other_tables_is_left_alone(url):
    sql(url, "CREATE SCHEMA rowkeep CREATE TABLE orders (id int)")
    with pytest.raises(Invalid, match="another program"):
        rowkeep.open(url)


def test_a_newer_format_is_refused(url):
    rowkeep.open(url).close()
    sql(url, "UPDATE rowkeep.rk_meta SET value = 99 WHERE name = 'format'")
    with pytest.raises(Invalid, match="upgrade Rowkeep"):
        rowkeep.open(url)


def test_an_encoding_that_cannot_hold_every_key_is_refused(postgres):
    with pytest.raises(Invalid, match="LATIN1"):
        rowkeep.open(postgres.new_database("TEMPLATE template0 ENCODING 'LATIN1'"))


def test_keys_sort_by_code_point_whatever_the_collation(url):
    assert sql(url, "SELECT 'a' < 'B'") == [(True,)]
    with rowkeep.open(url) as db:
        for key in ("a", "B", "é", "_"):
            db.store("things").put(key, {})
        assert [row.key for row in db.store("things").list().rows] == ["B", "_", "a", "é"]


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_durable_whatever_the_default(url, default, used):
    sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = {default}")
    database = storage.connect(url)
    with database.writing() as connection:
        assert connection.query("SHOW synchronous_commit") == [(used,)]
    database.close()


def test_times_come_from_the_database(url):
    with rowkeep.open(url) as db:
        ((before,),) = sql(url, "SELECT clock_timestamp()")
        written = db.store("things").put("k", {}).row.updated_at
        assert before < written < sql(url, "SELECT clock_timestamp()")[0][0]


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("rowkeep:hunter2@127.0.0.1:{closed}/postgres", "refused"),
        ("rowkeep:hunter2@127.0.0.1:{port}/nothing", "does not exist"),
        ("127.0.0.1:{port}/postgres?user=nobody&password=hunter2", "does not exist"),
        ("rowkeep:hunter2%zz@127.0.0.1:{port}/postgres", "percent-encode"),
        ("rowkeep:x@hunter2@127.0.0.1:{port}/postgres", "percent-encode"),
        ("rowkeep:hunter2/x@127.0.0.1:{port}/postgres", "percent-encode"),
        ("rowkeep:hunter2@[127.0.0.1/postgres", "cannot read"),
        ("rowkeep:hunter2@127.0.0.1:{port}/postgres?colour=blue", "parameters"),
        ("rowkeep:hunter2@127.0.0.1:{port}/postgres?pool_size=0", "pool_size"),
        ("rowkeep:hunter2@127.0.0.1:{port}/postgres?connect_timeout=soon", "connect_timeout"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(postgres, address, cause):
    with pytest.raises(RowkeepError, match=cause) as caught:
        rowkeep.open("postgresql://" + address.format(port=postgres.port, closed=free_port()))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_missing_driver_names_the_extra(url):
    program = f"import sys; sys.modules['psycopg'] = None; import rowkeep; rowkeep.open({url!r})"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "rowkeep[postgres]" in done.stderr.splitlines()[-1]


def test_connections_that_the_server_closed_are_replaced_unnoticed(url):
    others = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
    others += " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with rowkeep.open(url) as db:
        store = db.store("things")
        for call in (lambda: store.put("k", {}), lambda: store.get("k"), lambda: store.list().rows):
            assert sql(url, others)
            assert call()


def test_the_pool_stays_within_its_size(url):
    with rowkeep.open(f"{url}?pool_size=3") as db, ThreadPoolExecutor(12) as threads:

        def work(number):
            store = db.store(f"store-{number % 12}")
            return store.put("k", {"n": number}) and store.get("k") and store.list().rows

        assert all(threads.map(work, range(120)))
        count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        assert sql(url, f"{count} AND application_name = 'rowkeep'")[0][0] <= 3


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_and_its_parent_each_use_their_own_connections(url):
    with rowkeep.open(url) as db:
        counters = db.store("counters")
        counters.increment("hits", "n")
        child = os.fork()
        try:
            for _ in range(50):
                counters.increment("hits", "n")
        finally:
            if child == 0:
                db.close()
                os._exit(0)
        os.waitpid(child, 0)
        assert counters.get("hits").data == {"n": 101}


def test_a_commit_too_big_for_one_statement_arrives_whole(url):
    with rowkeep.open(url) as db:
        texts = {key: key * 3_000_000 for key in "abcdefg"}
        db.transaction([{"op": "put", "store": "big", "key": k, "data": {"t": t}} for k, t in texts.items()])
        assert {row.key: row.data["t"] for row in db.store("big").scan()} == texts


def test_the_servers_statistics_keep_no_copy_of_a_row(url):
    with rowkeep.open(url) as db:
        for key in range(5):
            db.store("things").put(key, {"pin": "1234"})
    sql(url, "ANALYZE")
    sampled = {name for (name,) in sql(url, "SELECT attname FROM pg_stats WHERE schemaname = 'rowkeep'")}
    assert "key" in sampled
    assert not sampled & {"doc", "doc_before", "doc_after"}


def test_a_connection_that_turned_read_only_is_replaced(url):
    with rowkeep.open(url) as db:
        db.store("things").put("k", {})
        database = storage.connect(url)
        database.query("SELECT set_config('default_transaction_read_only', 'on', false)")
        with pytest.raises(Unavailable, match="read-only"), database.writing() as connection:
            connection.execute("DELETE FROM rk_rows")
        with database.writing() as connection:
            connection.execute("DELETE FROM rk_rows")
        database.close()
        assert db.store("things").get("k") is None


def test_a_stream_gives_every_row_whatever_their_number_and_size(url):
    database = storage.connect(url)
    select = "SELECT n, doc FROM (SELECT n, repeat('x', CASE n WHEN 2 THEN ? ELSE 1 END)::bytea AS doc"
    select += " FROM generate_series(1, ?::int) AS n) AS made"
    with database.reading() as connection:
        for size, count in [(1, 3), (50_000, 3), (1, 4_096), (1, 4_097), (1, 5_000)]:
            expected = [(n, b"x" * (size if n == 2 else 1)) for n in range(1, count + 1)]
            assert list(connection.stream(select, (size, count))) == expected
    database.close()
