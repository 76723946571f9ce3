"""Counts how generated inputs were answered, and keeps one input for each kind of crash."""

import reprlib
import traceback

import rowkeep
from tests.support.long_runs import report

_SHORT = reprlib.Repr(maxlevel=8, maxdict=20, maxlist=10, maxstring=400, maxother=400)


class Tally:
    def __init__(self):
        self.accepted = self.refused = 0
        self.crashes = {}

    def _crash(self, kind, given):
        self.crashes.setdefault(kind, _SHORT.repr(given))

    def call(self, use, *given):
        """A flow that fails has refused its input too."""
        try:
            failure = getattr(use(*given), "error", None)
        except Exception as error:
            failure = error
            if not (isinstance(error, rowkeep.RowkeepError) and error.status < 500):
                frame = traceback.extract_tb(error.__traceback__)[-1]
                self._crash(f"{type(error).__name__} at {frame.filename}:{frame.lineno}", (given, error))
        if getattr(failure, "code", None) in ("internal", "unavailable"):
            self._crash(failure.message[:60], given)
        self.refused += failure is not None
        self.accepted += failure is None

    def note(self, response, *given):
        self.refused += response.is_error
        self.accepted += not response.is_error
        if response.status_code >= 500:
            self._crash(f"{response.status_code} from {response.url.path[-30:]}", (given, response.text))

    def conclude(self, capsys, what):
        assert not self.crashes, "\n".join(f"{kind}: {given}" for kind, given in self.crashes.items())
        assert self.refused and self.accepted, "the inputs must land on both sides of the line"
        report(capsys, "refused", self.refused, f"bad inputs: {what}, beside {self.accepted:,} valid ones")
