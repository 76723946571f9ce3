"""A webhook receiver on a port of its own."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.coordination.support import eventually


@dataclass
class Delivery:
    path: str
    headers: dict
    body: bytes

    @property
    def change(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        delivery = Delivery(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.deliveries.append(delivery)
        with suppress(ConnectionError):
            self.server.answer(self, delivery)

    def reply(self, status, headers=()):
        self.send_response(status)
        for name, value in ({"content-length": "0"} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Holds its port from the start, but refuses connections until `start`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.deliveries = []
        self.answer = lambda request, delivery: request.reply(204)
        self._started = False

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        self._started = True
        return self

    def answer_with(self, status, headers=()):
        self.answer = lambda request, delivery: request.reply(status, headers)

    def keys(self):
        return [delivery.change["key"] for delivery in list(self.deliveries)]

    def wait_for(self, key):
        return eventually(lambda: [each for each in list(self.deliveries) if each.change["key"] == key])[0]

    def handle_error(self, request, address):
        pass  # a sender that is killed resets its connection

    def __exit__(self, *exception):
        if self._started:
            self.shutdown()
        self.server_close()
