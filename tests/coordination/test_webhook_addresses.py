"""Where a webhook may point. These call the checks themselves, and nothing here connects."""

import asyncio

import pytest

from rowkeep import Invalid
from rowkeep.engine.webhooks import check_address, check_url
from rowkeep.server import delivery_http


@pytest.mark.parametrize(
    "host",
    [
        "169.254.1.1",
        "2851995905",
        "0xa9fe0101",
        "169.254.257",
        "user@169.254.1.1:8080",
        "[fe80::1]",
        "[fe80::1%25eth0]",
        "[::ffff:169.254.1.1]",
        "[64:ff9b::a9fe:101]",
    ],
)
def test_every_spelling_of_a_link_local_address_is_refused(host):
    with pytest.raises(Invalid, match="link-local"):
        check_url(f"http://{host}/hook")


@pytest.mark.parametrize(
    "url",
    ["example.com", "ftp://example.com", "http://", "http://a:0", "http://a:70000", "http://a:x", "http://[::1",
     "http://a/b c", " http://a", "http://a/\r\nb: c", "http://xn--/\0"],
)  # fmt: skip
def test_a_malformed_url_is_refused(url):
    with pytest.raises(Invalid, match="url"):
        check_url(url)


@pytest.mark.parametrize("host", ["127.0.0.1", "10.0.0.7:5678", "[::1]", "n8n", "bücher.example"])
def test_private_addresses_and_names_are_allowed(host):
    assert check_url(f"https://{host}/hook") is None


def test_a_scoped_address_from_the_resolver_is_refused():
    with pytest.raises(Invalid):
        check_address("fe80::1%eth0")


@pytest.fixture
def dialled(monkeypatch):
    """Replaces the network with a list of the addresses that would have been dialled."""
    addresses = []

    async def dial(host, port, **_):
        addresses.append(host)
        raise ConnectionRefusedError("this is a mock")

    monkeypatch.setattr(asyncio, "open_connection", dial)
    return addresses


def refusal_when_the_name_resolves_to(addresses, monkeypatch):
    receiver = delivery_http.Receiver("http://receiver.invalid/", "whsec_AAAA")
    monkeypatch.setattr(delivery_http, "resolve", lambda host: addresses)
    with pytest.raises(delivery_http.Refusal) as refused:
        asyncio.run(receiver.send("msg_1", b"{}"))
    return refused.value.reason


def test_a_name_with_any_link_local_address_is_never_dialled(dialled, monkeypatch):
    assert "link-local" in refusal_when_the_name_resolves_to(["192.0.2.1", "169.254.1.1"], monkeypatch)
    assert dialled == []


def test_the_checked_addresses_are_dialled_in_turn_and_never_the_name(dialled, monkeypatch):
    assert "cannot connect" in refusal_when_the_name_resolves_to(["2001:db8::1", "192.0.2.1"], monkeypatch)
    assert dialled == ["2001:db8::1", "192.0.2.1"]
