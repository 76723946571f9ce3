"""Where the server listens, checked before anything else is done."""

import asyncio
import errno
import socket
import ssl
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from rowkeep.model.errors import Conflict, Invalid


@dataclass(frozen=True)
class Listener:
    host: str  # as it was given
    address: str
    port: int
    certificate: Path | None
    key: Path | None

    @classmethod
    def checked(cls, host: str, port: int, certificate: Path | None, key: Path | None) -> Listener:
        """Port 0 becomes a free one."""
        _check_tls(certificate, key)
        if not 0 <= port <= 65_535:
            raise Invalid("--port must be between 0 and 65535")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            # Granian shares ports, so it would quietly split the traffic with a server that is there already.
            with socket.create_server((host or "?", port), family=family) as probe:
                address, port = probe.getsockname()[:2]
        except (OSError, TypeError) as error:
            if getattr(error, "errno", None) == errno.EADDRINUSE:
                raise Conflict(f"port {port} is in use on {host}; choose another with --port") from None
            raise Invalid(f"cannot listen on {host!r}, port {port}: {error}") from None
        return cls(host, address, port, certificate, key)

    @property
    def is_private(self) -> bool:
        """Whether tokens stay off the network, or are encrypted on it."""
        return self.certificate is not None or ip_address(self.address).is_loopback

    @property
    def _own_host(self) -> str:
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.address, self.host)

    @property
    def url(self) -> str:
        host = f"[{self._own_host}]" if ":" in self._own_host else self._own_host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"

    async def accepting(self) -> None:
        """Returns once connections are accepted, which Granian does not announce."""
        while True:
            try:
                _, writer = await asyncio.open_connection(self._own_host, self.port)
            except ConnectionRefusedError:
                await asyncio.sleep(0.01)
            else:
                return writer.close()


def _check_tls(certificate: Path | None, key: Path | None) -> None:
    if (certificate is None) != (key is None):
        raise Invalid("--tls-cert and --tls-key go together")
    if certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        except OSError as error:
            raise Invalid(
                f"{certificate} and {key} must be a PEM certificate and its unencrypted key: {error.strerror}"
            ) from None
