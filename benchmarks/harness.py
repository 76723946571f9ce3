"""What every suite measures with. A suite is a module in `suites/` with `def run(bench)`."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

type Trial = Callable[[], float]  # runs once, and returns a figure

_WORDS = ("alder", "birch", "cedar", "fir", "hazel", "larch", "maple")


def sample_row(number: int, revision: int = 0) -> dict:
    """About 230 bytes of JSON. Another `revision` gives other data, so that a write changes its row."""
    return {
        "name": f"Customer {number:07d}",
        "email": f"customer{number:07d}@example.com",
        "status": "open" if number % 100 == 0 else "closed",
        "score": number % 1000,
        "visits": revision,
        "active": number % 2 == 0,
        "address": {"city": "Portland", "zip": "97201"},
        "note": f"Prefers {_WORDS[number % 7]} over the others, and is best called before noon.",
    }


def per_second(work: Callable[[], object], count: int) -> float:
    """The rate of `work`, which does `count` operations."""
    start = time.perf_counter()
    work()
    return count / (time.perf_counter() - start)


def seconds_each(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def percentile(samples: Sequence[float], share: float) -> float:
    return sorted(samples)[min(len(samples) - 1, int(len(samples) * share))]


@dataclass
class Line:
    """One line of the report. With `theirs`, the target is on ours divided by theirs; else on ours."""

    suite: str
    work: str
    unit: str
    ours: list[float]
    against: str = ""
    theirs: list[float] = field(default_factory=list)
    at_least: float | None = None
    at_most: float | None = None

    @property
    def figure(self) -> float:
        return statistics.median(self.ours) / (statistics.median(self.theirs) if self.theirs else 1)

    @property
    def holds(self) -> bool | None:
        if self.at_least is not None:
            return self.figure >= self.at_least
        return None if self.at_most is None else self.figure <= self.at_most


class Bench:
    def __init__(
        self, suite: str, folder: Path, *, quick: bool, only: str, on_line: Callable[[Line], None]
    ) -> None:
        self.suite, self.folder, self.quick = suite, folder, quick
        self.rounds = 1 if quick else 5
        self._only, self._on_line = only.lower(), on_line
        self._numbers = itertools.count()

    def size(self, full: int) -> int:
        """A row or repeat count: a fiftieth of it in a quick run, which only shows that the suite works."""
        return max(1, full // 50) if self.quick else full

    def path(self, name: str) -> Path:
        """A new path in a folder that is removed when the suite ends."""
        return self.folder / f"{next(self._numbers)}-{name}"

    def wants(self, work: str) -> bool:
        return self._only in work.lower()

    def measure(
        self, work: str, unit: str, ours: Trial, against: str = "", theirs: Trial | None = None, **target
    ) -> None:
        """Runs both sides in turns, so that a change in the machine's load hits them alike."""
        if self.wants(work):
            pairs = [(ours(), theirs() if theirs else None) for _ in range(self.rounds)]
            self.record(work, unit, [a for a, _ in pairs], against, [b for _, b in pairs if theirs], **target)

    def record(
        self,
        work: str,
        unit: str,
        ours: Sequence[float],
        against: str = "",
        theirs: Sequence[float] = (),
        **target,
    ) -> None:
        """Reports figures that the suite took itself. `target` is `at_least=` or `at_most=`."""
        self._on_line(Line(self.suite, work, unit, list(ours), against, list(theirs), **target))
