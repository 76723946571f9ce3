import socket
import time
from contextlib import contextmanager

import httpx2


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def problem(response):
    """The status and code of what must be a problem document."""
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["code"]


def eventually(condition):
    give_up = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.05)
    return result


def metrics(server):
    from prometheus_client.parser import text_string_to_metric_families

    text = httpx2.get(f"{server.url}/metrics", headers=bearer(server.token), timeout=90).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def open_requests(server):
    return metrics(server)["rowkeep_requests_under_way",] - 1


@contextmanager
def raw_request(server, path, body=b"", length=None):
    """A connection on which a POST has been sent, or begun if `length` says more, and nothing is read."""
    head = f"POST {path} HTTP/1.1\r\nhost: here\r\nauthorization: Bearer {server.token}\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=90) as connection:
        connection.sendall(f"{head}content-length: {length or len(body)}\r\n\r\n".encode() + body)
        yield connection
