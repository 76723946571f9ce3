"""A network between Rowkeep and a test's own cluster, which can fail at a chosen moment."""

import select
import socket
import threading
from contextlib import contextmanager, suppress

_SYNC = b"S\0\0\0\4"  # ends each round trip


class Relay:
    def __init__(self, listener, url, port):
        self._listener, self._port = listener, port
        self.url = url.replace(f":{port}/", f":{listener.getsockname()[1]}/") + "?sslmode=disable"
        self.round_trips = 0
        self.fault = None
        self.closing = threading.Event()

    def fail(self, how, at, meanwhile=lambda: None):
        """When a request next holds `at`: drop request, drop answer, stall request or stay silent."""
        self.fault = (how, at, meanwhile)

    def accept(self):
        while not self.closing.is_set():
            if select.select([self._listener], [], [], 0.05)[0]:
                threading.Thread(target=self._carry, args=[self._listener.accept()[0]], daemon=True).start()

    def _carry(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as server:
            while not self.closing.is_set():
                for source in select.select([client, server], [], [], 0.05)[0]:
                    if not (data := source.recv(2**16)):
                        return
                    if source is client:
                        self.round_trips += data.endswith(_SYNC)
                        if self.fault and self.fault[1] in data:
                            self._break(server, data)
                            return
                    (server if source is client else client).sendall(data)

    def _break(self, server, request):
        (how, at, meanwhile), self.fault = self.fault, None
        if how == "drop answer":
            server.sendall(request)
            answer = b""
            while not answer.endswith(b"Z\0\0\0\5I"):
                answer += server.recv(2**16)
        elif how == "stall request":
            server.sendall(request[: request.index(at)])
        meanwhile()
        if how in ("stall request", "stay silent"):
            self.closing.wait()


@contextmanager
def relayed(cluster, url):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = Relay(listener, url, cluster.port)
        thread = threading.Thread(target=relay.accept)
        thread.start()
        try:
            yield relay
        finally:
            relay.closing.set()
            thread.join()
