"""Delivery over HTTPS."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from rowkeep.server import delivery_http
from tests.coordination.support import eventually


@pytest.fixture
def certificate(tmp_path):
    """A self-signed certificate for `localhost`, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path / "localhost.pem").write_bytes(signed.public_bytes(pem) + private)
    return path


@pytest.mark.parametrize(
    ("host", "trusted", "arrives"),
    [("localhost", True, True), ("localhost", False, False), ("127.0.0.1", True, False)],
    ids=["trusted", "untrusted", "another name"],
)
def test_only_a_trusted_certificate_for_the_urls_host_is_accepted(
    timed, delivering, new_receiver, certificate, monkeypatch, host, trusted, arrives
):
    monkeypatch.setattr(delivery_http, "resolve", lambda host: ["127.0.0.1"])
    monkeypatch.setattr(delivery_http, "_trusted_authorities", delivery_http._trusted_authorities.__wrapped__)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    receiver = new_receiver()
    receiver.socket = context.wrap_socket(receiver.socket, server_side=True)
    timed.create_webhook("things", f"https://{host}:{receiver.start().server_port}/")
    timed.store("things").put("a", 1)
    with delivering():
        (hook,) = eventually(lambda: [each for each in timed.list_webhooks() if each.cursor or each.attempts])
    assert receiver.keys() == ["a"] * arrives
    assert arrives or "certificate" in hook.last_error
