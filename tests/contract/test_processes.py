"""Several processes on one database, forked or started afresh."""

import subprocess
import sys

import pytest

import rowkeep

MERGE_20_FIELDS = """
import sys, rowkeep
target, name = sys.argv[1:]
with rowkeep.open(target) as db:
    for number in range(20):
        assert db.store("things").merge("k", {f"{name}{number}": number})
"""

# In a process of its own, since forking the test runner would copy its threads' locks.
FORK_AND_OUTLIVE = """
import os, sys, rowkeep
db = rowkeep.open(sys.argv[1], token=sys.argv[2] or None, workspace=sys.argv[3])
store = db.store("things")
store.increment("k", "n")
closed, tell_closed = os.pipe()
if child := os.fork():
    for _ in range(20):
        store.increment("k", "n")
    db.close()
    os.write(tell_closed, b"x")
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
os.close(tell_closed)
for number in range(40):
    if number == 20:
        os.read(closed, 1)
    store.increment("k", "n")
os._exit(0)
"""

FORK_UNDER_LOAD = """
import os, sys, threading, rowkeep
db = rowkeep.open(sys.argv[1])
store = db.store("things")
def count():
    for _ in range(100):
        store.increment("k", "n")
        store.list()
threads = [threading.Thread(target=count) for _ in range(3)]
for thread in threads:
    thread.start()
for _ in range(5):
    if not (child := os.fork()):
        store.increment("k", "n")
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
for thread in threads:
    thread.join()
db.close()
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork")


def start(script, *arguments):
    return subprocess.Popen([sys.executable, "-c", script, *arguments])


def test_processes_that_create_one_database_together_lose_no_merge(target):
    processes = [start(MERGE_20_FIELDS, target, name) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    with rowkeep.open(target) as db:
        assert len(db.store("things").get("k").data) == 60


def test_a_forked_child_keeps_writing_after_its_parent_has_closed(target):
    assert start(FORK_AND_OUTLIVE, target, "", "default").wait() == 0
    with rowkeep.open(target) as db:
        assert db.store("things").get("k").data == {"n": 61}


def test_an_http_handle_survives_a_fork(server, direct, workspace):
    token = direct.create_token("forker", ["write"]).token
    assert start(FORK_AND_OUTLIVE, server.url, token, workspace).wait() == 0
    assert direct.store("things").get("k").data == {"n": 61}


def test_forking_while_other_threads_write_loses_nothing(target):
    assert start(FORK_UNDER_LOAD, target).wait() == 0
    with rowkeep.open(target) as db:
        assert db.store("things").get("k").data == {"n": 305}
