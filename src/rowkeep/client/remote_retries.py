"""Decides whether a failed request is sent again, and what the caller is told if it is not."""

import os
import random
import time
from contextlib import suppress

import httpx2
import msgspec

from rowkeep.model import limits
from rowkeep.model.errors import RowkeepError, TooLarge, Unavailable, error_class
from rowkeep.model.times import seconds_in
from rowkeep.model.values import decode

_PATIENCE_SECONDS = 10
_FIRST_CONTACT_SECONDS = 1  # a server that has never answered is more likely a wrong address than a restart
_LAST_CHANCE_SECONDS = limits.RETRY_REPLY_SECONDS * 2 / 3  # well before the server forgets the first reply
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2
_GATEWAY_STATUSES = (429, 502, 503, 504)
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


def error_in(response: httpx2.Response) -> RowkeepError:
    """The error that a response, already read, stands for."""
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        with suppress(ValueError, KeyError, TypeError, msgspec.DecodeError):
            problem = decode(response.content)
            return error_class(problem["code"])(problem["detail"], **problem["details"])
    return foreign_answer(response)


def foreign_answer(response: httpx2.Response) -> RowkeepError:
    kind = TooLarge if response.status_code == 413 else Unavailable
    return kind(
        f"{response.url.netloc.decode()} answered {response.status_code} {response.reason_phrase}, "
        "and not as Rowkeep does; check the address, and any proxy before it",
        status=response.status_code,
    )


def unreachable(url: str, error: httpx2.HTTPError) -> Unavailable:
    return Unavailable(f"no answer from {url}: {str(error) or type(error).__name__}")


def was_sent(error: httpx2.HTTPError) -> bool:
    return not isinstance(error, _NEVER_SENT)


def in_doubt(error: RowkeepError) -> RowkeepError:
    if error.details.get("outcome") == "unknown":
        return error
    message = f"{error.message}; the write may or may not have happened"
    return type(error)(message, **error.details | {"outcome": "unknown"})


class Retries:
    """The tries of one request. `safe` means that sending it twice does no more than sending it once."""

    def __init__(self, url: str, *, writes: bool, safe: bool, known_server: bool) -> None:
        self._url, self._writes, self._safe, self._known_server = url, writes, safe, known_server
        self._in_doubt = False
        self._pause = _FIRST_PAUSE_SECONDS
        self._give_up: float | None = None
        self._last_chance = time.monotonic() + _LAST_CHANCE_SECONDS
        chosen = os.environ.get("ROWKEEP_RETRY_FOR")
        self._chosen_patience = seconds_in(chosen, "ROWKEEP_RETRY_FOR") if chosen else None

    def pause_after(self, failure: httpx2.HTTPError) -> float:
        """The seconds to wait before the next try. Raises if there is to be none."""
        at_least = 0.0
        if isinstance(failure, httpx2.HTTPStatusError):
            response, self._known_server = failure.response, True
            error = error_in(response)
            foreign = "status" in error.details
            self._in_doubt |= error.details.get("outcome") == "unknown" or (
                foreign and response.is_server_error
            )
            again = (
                self._safe and isinstance(error, Unavailable) and response.status_code in _GATEWAY_STATUSES
            )
            hint = response.headers.get("retry-after", "")
            at_least = float(hint) if hint.isdecimal() else 0
        else:
            error, sent = unreachable(self._url, failure), was_sent(failure)
            self._in_doubt |= sent
            self._known_server |= sent
            again = self._safe or not sent
        pause = at_least + self._pause * random.uniform(0.5, 1)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        self._give_up = self._give_up or min(time.monotonic() + self._patience(), self._last_chance)
        if again and time.monotonic() + pause < self._give_up:
            return pause
        raise (in_doubt(error) if self._writes and self._in_doubt else error) from None

    def _patience(self) -> float:
        if self._chosen_patience is not None:
            return self._chosen_patience
        return _PATIENCE_SECONDS if self._known_server else _FIRST_CONTACT_SECONDS
