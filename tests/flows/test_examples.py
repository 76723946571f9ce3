"""Every flow in examples/, on each database and through each interface."""

import time
from pathlib import Path

from tests.flows.building import EXAMPLES


def run(db, name, **given):
    result = db.run_flow(EXAMPLES / f"{name}.yaml", given)
    assert result.error is None
    return result


def test_every_example_is_run_here():
    source = Path(__file__).read_text(encoding="utf-8")
    assert [path.stem for path in EXAMPLES.glob("*.yaml") if f'run(db, "{path.stem}"' not in source] == []


def test_only_a_qualifying_deposit_joins_the_campaign(db):
    assert not run(db, "deposit-campaign", playerId="small", amount=49.99).variables["enrolled"]
    assert (
        run(db, "deposit-campaign", playerId="p", amount=120.5).variables["reply"]
        == "You have a bonus of 12.05."
    )
    assert [row.key for row in db.store("campaigns").scan()] == ["p"]


def test_a_session_lasts_from_login_to_logout(db):
    run(db, "user-session", action="login", userId=1, requestIp="203.0.113.9", email="ana@example.com")
    assert run(db, "user-session", action="visit", userId=1).variables["userEmail"] == "ana@example.com"
    run(db, "user-session", action="logout", userId=1)
    assert not run(db, "user-session", action="visit", userId=1).variables["found"]


def test_an_api_response_is_cached(db):
    assert run(db, "api-cache").variables["stale"]
    run(db, "api-cache", apiResponse={"data": [{"sku": "A1"}]})
    assert run(db, "api-cache").variables["products"] == [{"sku": "A1"}]


def test_a_form_is_complete_once_it_has_both_pages(db):
    for page, status in [("person", "in_progress"), ("address", "complete")]:
        run(db, "multi-step-form", sessionId="s", page=page, formData={"zip": "01001"})
        assert db.store("formSubmissions").get("s").data["status"] == status


def test_the_fourth_request_in_an_hour_is_refused(db):
    assert [run(db, "rate-limit", userId="u").variables["allowed"] for _ in range(4)] == [
        True,
        True,
        True,
        False,
    ]
    assert db.store("rateLimits").get("u").data.keys() == {"requestCount", "firstRequest"}


def test_county_fees_are_overwritten_by_a_second_run(db):
    for fee in (10, 19.99):
        run(db, "county-fees", counties=[{"fips": "01001", "name": "Autauga", "fee": fee, "url": "u"}])
    expected = {"fee_cents": 1999, "source_url": "u", "county": {"name": "Autauga"}}
    assert [(row.key, row.data) for row in db.store("county-fees").scan()] == [("01001", expected)]


def test_state_accumulates_without_wiping_notes(db):
    run(db, "accumulating-state", customer="ana", channel="email")
    db.store("customers").merge("ana", {"notes": "Call first"})
    result = run(db, "accumulating-state", customer="ana", channel="chat")
    assert result.payload["summary"] == {"notes": "Call first", "channels": 2}


def test_a_second_flow_fills_the_queued_rows_in_batches(db):
    run(db, "work-queue-add", articles=[{"id": n, "text": "Tides turn twice"} for n in range(51)])
    assert [step.node for step in run(db, "work-queue-fill").steps].count("each_row") == 2
    assert [row.data["summary"] for row in db.store("articles").scan()] == ["Tides turn…"] * 51


def test_an_overdue_phone_number_is_handed_off_in_a_later_chat(db):
    phone = {"channelInfo": {"id": "+15035550100"}}
    for chat in ("c1", "c2"):
        assert run(db, "sla-timer", chat=phone | {"_id": chat}).steps[-1].node == "reassure"
    db.store("sla_chats").merge("+15035550100", {"timestamp": int(time.time() - 31 * 60) * 1000})
    assert run(db, "sla-timer", chat=phone | {"_id": "c3"}).chat["crmData"] == {"slaMissed": True}
    assert db.store("sla_chats").list().rows == []


def test_the_campaign_list_holds_those_who_said_yes(db):
    for name, answer in [("Ana", "Yes"), ("Bo", "no"), ("Cy", " YES ")]:
        result = run(db, "campaign-list", chat={"_id": name, "title": name}, answers={"offer": answer})
    assert result.messages[-1] == "2 interested: Ana, Cy"


def test_a_repeated_event_is_counted_once(db):
    repeats = [run(db, "deduplicate", eventId=event, amount=25).variables["duplicate"] for event in "aab"]
    assert (repeats, db.store("totals").get("sales").data) == ([False, True, False], {"amount": 50})
