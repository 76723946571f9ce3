"""Each documented recipe, from 20 clients at once, against its own invariant."""

import shutil
import time
from collections import Counter

import pytest

import rowkeep
from tests.coordination.recipes import DIE, PythonRecipes, ShellRecipes
from tests.coordination.support import eventually
from tests.support.expecting import at_once

CLIENTS = 20


@pytest.fixture(params=["python", "python-http", "curl"])
def way(request):
    if request.param == "curl" and not all(map(shutil.which, ("bash", "curl", "jq"))):
        pytest.skip("the shell recipes need bash, curl and jq")
    return request.param


@pytest.fixture
def db(way, request, monkeypatch, secret_key):
    """A direct handle on the data that the recipes will find through the environment."""
    if way == "python":
        monkeypatch.setenv("ROWKEEP_DB", request.getfixturevalue("target"))
        monkeypatch.setenv("ROWKEEP_SECRET_KEY", secret_key)
        with rowkeep.open() as db:
            yield db
    else:
        db, url = request.getfixturevalue("direct"), request.getfixturevalue("server").url
        monkeypatch.setenv("ROWKEEP_DB", url)
        monkeypatch.setenv("ROWKEEP_URL", url)
        monkeypatch.setenv("ROWKEEP_TOKEN", db.create_token("recipes", ["admin"]).token)
        yield db


@pytest.fixture
def recipe(way, db, backend):
    return ShellRecipes() if way == "curl" else PythonRecipes()


def data_in(store):
    return {row.key: row.data for row in store.scan()}


def test_a_duplicated_event_is_handled_once_and_all_get_its_result(recipe):
    handled = []

    def handle(event_id):
        handled.append(event_id)
        return {"event": event_id, "receipt": len(handled)}

    assert recipe.die_in("handle_once", "evt-0", DIE)
    results = at_once(CLIENTS, lambda number: recipe("handle_once", f"evt-{number % 2}", handle))
    assert sorted(handled) == ["evt-0", "evt-1"]
    assert results == results[:2] * (CLIENTS // 2)
    assert [result["event"] for result in results[:2]] == ["evt-0", "evt-1"]


def test_overlapping_polls_handle_each_item_once_in_order(recipe, db):
    handled = []

    def fetch(after):
        return [{"id": after + 1}, {"id": after + 2}] if after < 30 else []

    assert recipe.die_in("poll", "orders", fetch, DIE)
    at_once(CLIENTS, lambda _: recipe("poll", "orders", fetch, lambda item: handled.append(item["id"])))
    assert handled == list(range(1, 31))
    assert data_in(db.store("cursors")) == {"orders": {"after": 30}}


def test_session_memory_keeps_the_last_twenty_of_simultaneous_messages(recipe, db):
    def talk(number):
        return [recipe("remember", "s-1", f'"{number}" & {turn}') for turn in range(2)]

    seen = [messages for replies in at_once(CLIENTS, talk) for messages in replies]
    order = [change.after.data["messages"][-1] for change in db.store("sessions").changes().changes]
    assert len(set(order)) == 2 * CLIENTS
    assert sorted(seen) == sorted(order[:end][-20:] for end in range(1, len(order) + 1))
    assert db.store("sessions").get("s-1").expires_at


def test_runs_for_one_customer_never_overlap(recipe):
    totals = Counter()

    def run(customer):
        before = totals[customer]
        time.sleep(0.02)
        totals[customer] = before + 1
        return before

    assert recipe.die_in("run_alone", "c-0", DIE)
    results = at_once(CLIENTS, lambda number: recipe("run_alone", f"c-{number % 2}", run))
    assert sorted(results[0::2]) == sorted(results[1::2]) == list(range(CLIENTS // 2))


def test_invoice_numbers_have_no_gap_and_each_order_has_one(recipe, db):
    def render(order, number):
        return f"{order} is invoice {number}"

    assert recipe.die_in("invoice", "order-0", DIE)
    results = at_once(CLIENTS, lambda number: recipe("invoice", f"order-{number % 12}", render))
    invoices = data_in(db.store("invoices"))
    assert sorted(each["number"] for each in invoices.values()) == list(range(1, 13))
    assert results == [invoices[f"order-{number % 12}"] for number in range(CLIENTS)]
    assert all(each["document"] == render(order, each["number"]) for order, each in invoices.items())


def test_a_rate_limit_admits_exactly_its_limit(recipe):
    waits = at_once(CLIENTS, lambda _: recipe("seconds_to_wait", "ada", 7, "1h"))
    assert waits.count(0) == 7
    assert all(3000 < wait <= 3600 for wait in waits if wait)
    assert recipe("seconds_to_wait", "bob", 7, "1h") == 0


def test_a_shared_token_is_refreshed_once_each_time_it_expires(recipe, db):
    grants = []

    def refresh(service):
        grants.append(f"token-{len(grants)}")
        return {"access_token": grants[-1], "expires_in": 3600}

    recipe("create_token_store")
    assert recipe.die_in("access_token", "crm", DIE)
    for expected in ("token-0", "token-1"):
        assert at_once(CLIENTS, lambda _: recipe("access_token", "crm", refresh)) == [expected] * CLIENTS
        assert db.masked().store("oauth").get("crm").data == {"access_token": rowkeep.MASK}
        db.store("oauth").touch("crm", ttl="1ms")
        eventually(lambda: db.store("oauth").get("crm") is None)
    assert len(grants) == 2


def test_each_job_succeeds_once_or_becomes_a_dead_letter(recipe, db):
    tries = []
    jobs = {f"job-{number:02}": {"number": number, "failures": number % 4} for number in range(CLIENTS)}

    def handle(job):
        tries.append(job["number"])
        if tries.count(job["number"]) <= job["failures"]:
            raise RuntimeError("the job failed")

    def work(_):
        while db.store("jobs").list(limit=1).rows:
            recipe("work_once", handle, 1)

    at_once(CLIENTS, lambda number: recipe("enqueue", *list(jobs.items())[number]))
    assert recipe.die_in("work_once", DIE)
    at_once(CLIENTS, work)
    assert Counter(tries) == {job["number"]: min(job["failures"] + 1, 3) for job in jobs.values()}
    assert data_in(db.store("dead-jobs")) == {key: job for key, job in jobs.items() if job["failures"] == 3}


def expiries_in(slug, recipe, db):
    """What 20 readers hear of, once all rows have expired and a first reader has died on one."""
    heard = []
    eventually(lambda: not db.store(slug).list().rows)
    assert recipe.die_in("on_expiry", slug, DIE)
    at_once(CLIENTS, lambda _: recipe("on_expiry", slug, lambda *expiry: heard.append(expiry), 0))
    return heard


def test_each_chat_message_is_in_exactly_one_burst(recipe, db):
    def chat(number):
        for turn in range(2):
            recipe("buffer_message", f"chat-{number % 2}", f"{number}/{turn}", "1s")

    at_once(CLIENTS, chat)
    bursts = expiries_in("chats", recipe, db)
    assert len(bursts) < 2 * CLIENTS
    for number in range(CLIENTS):
        messages = [text for key, data in bursts if key == f"chat-{number % 2}" for text in data["messages"]]
        assert [text for text in messages if text.startswith(f"{number}/")] == [f"{number}/0", f"{number}/1"]


def test_a_ticket_is_answered_in_time_or_escalated_but_never_both(recipe, db):
    def serve(number):
        within = ("1h", "5ms", "50ms", "500ms")[number % 4]
        recipe("start_timer", f"t-{number}", {"number": number}, within)
        return number % 4 != 1 and recipe("stop_timer", f"t-{number}")

    in_time = at_once(CLIENTS, serve)
    assert all(in_time[0::4])
    late = {f"t-{number}": {"number": number} for number in range(CLIENTS) if not in_time[number]}
    escalated = expiries_in("sla", recipe, db)
    assert (dict(escalated), len(escalated)) == (late, len(late))
