import asyncio
import gc
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

import rowkeep
from tests.support.blocking import blocking
from tests.support.servers import running_server


class Proxy(BaseHTTPRequestHandler):
    """Passes requests on, and spoils one answer for each entry in the server's `faults`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        answer = httpx2.post(
            self.server.upstream + self.path, content=body, headers=self.headers.items(), timeout=90
        )
        self.server.requests += 1
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault != "drop":
            self.send_response(fault or answer.status_code)
            self.send_header("content-type", "text/html" if fault else answer.headers["content-type"])
            self.end_headers()
            self.wfile.write(b"<html>" if fault else answer.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(served):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.upstream, server.faults, server.requests = served.url, [], 0
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["sync", "async"])
def remote(request, proxy, token, monkeypatch):
    monkeypatch.setenv("ROWKEEP_RETRY_FOR", "90s")
    url = f"http://127.0.0.1:{proxy.server_port}"
    sync = request.param == "sync"
    with rowkeep.open(url, token=token) if sync else blocking(rowkeep.open_async(url, token=token)) as db:
        yield db


def test_a_write_whose_answers_are_lost_applies_once(remote, proxy, owner):
    proxy.faults = ["drop", 502, 504]
    count = remote.store("things").increment("a", "n")
    assert (count.value, count.replayed, proxy.requests) == (1, False, 4)
    assert owner.store("things").get("a").data == {"n": 1}


def test_a_winner_whose_answer_is_lost_still_learns_that_it_won(remote, proxy):
    proxy.faults = ["drop", None, "drop"]
    assert remote.transaction([{"op": "put", "store": "things", "key": "a", "data": 1, "if_absent": True}])
    assert remote.store("things").acquire("a", "1h")


@pytest.mark.parametrize("fault", ["drop", 502])
def test_what_is_not_safe_is_sent_once_and_its_outcome_is_unknown(remote, proxy, fault):
    proxy.faults = [fault]
    with pytest.raises(rowkeep.Unavailable) as raised:
        remote.create_store("things")
    assert (raised.value.details["outcome"], proxy.requests) == ("unknown", 1)


def test_giving_up_keeps_the_doubt_about_a_write_but_not_about_a_read(remote, proxy, monkeypatch):
    monkeypatch.setenv("ROWKEEP_RETRY_FOR", "0")
    proxy.faults = ["drop", "drop"]
    with pytest.raises(rowkeep.Unavailable) as write:
        remote.store("things").put("a", 1)
    with pytest.raises(rowkeep.Unavailable) as read:
        remote.store("things").get("a")
    assert (write.value.details, read.value.details) == ({"outcome": "unknown"}, {})


def test_a_refusal_is_not_retried(remote, proxy):
    with pytest.raises(rowkeep.StoreNotFound):
        remote.describe_store("things")
    assert proxy.requests == 1


@pytest.mark.parametrize("status", [200, 301, 404])
def test_an_answer_from_something_else_is_named_as_such(remote, proxy, status):
    proxy.faults = [status]
    with pytest.raises(rowkeep.Unavailable, match="not as Rowkeep does"):
        remote.list_stores()


def test_a_write_that_never_left_is_not_in_doubt():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with rowkeep.open(url, token="t") as db, pytest.raises(rowkeep.Unavailable, match=url) as raised:
            db.store("things").put("a", 1)
    assert raised.value.details == {}


def test_a_write_waits_out_a_restart(tmp_path, monkeypatch):
    monkeypatch.setenv("ROWKEEP_RETRY_FOR", "90s")
    with running_server(tmp_path / "a.db") as first, rowkeep.open(first.url, token=first.token) as db:
        db.store("things").increment("a", "n")
        first.kill()
        with ThreadPoolExecutor() as pool:
            count = pool.submit(db.store("things").increment, "a", "n")
            with running_server(tmp_path / "a.db", port=first.port):
                assert count.result().value == 2


@pytest.mark.parametrize("url", ["http://", "http://user:secret@127.0.0.1", "http://127.0.0.1:port"])
def test_a_bad_address_is_refused_without_being_quoted(url):
    with pytest.raises(rowkeep.Invalid) as raised:
        rowkeep.open(url, token="t")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("bad", [None, " ", "a\nb", "é"])
def test_a_token_that_cannot_be_one_is_refused(served, bad):
    with pytest.raises(rowkeep.Unauthorized):
        rowkeep.open(served.url, token=bad)


def test_a_token_of_another_workspace_is_refused(served, token):
    with rowkeep.open(served.url, token=token, workspace="other") as db, pytest.raises(rowkeep.Forbidden):
        db.list_stores()


def test_a_writer_may_have_any_name(served, token):
    names = (" 客户\r\n😀 ", "UTF-8''%41")
    with rowkeep.open(served.url, token=token) as db:
        writer = db.acting_as(*names).store("things").put("a", 1).row.written_by
    assert (writer.workflow, writer.run) == names


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_and_its_parent_never_share_a_connection(served, token):
    with rowkeep.open(served.url, token=token) as db:
        things = db.store("things")
        things.put("start", 0)
        child, counts = os.fork(), None
        try:
            counts = [things.increment(os.getpid(), "n").value for _ in range(50)]
        finally:
            if not child:
                os._exit(counts != list(range(1, 51)))
        assert (counts, os.waitpid(child, 0)[1]) == (list(range(1, 51)), 0)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # the first loop's connection
def test_an_async_handle_serves_one_event_loop_after_another(served, token):
    db = rowkeep.open_async(served.url, token=token)

    async def count_and_close():
        async with db:
            return await db.store("things").increment("a", "n")

    assert asyncio.run(db.store("things").increment("a", "n")).value == 1
    assert asyncio.run(count_and_close()).value == 2
    gc.collect()
