"""Prometheus metrics. Workers count in shared memory, so any one of them can answer for all."""

from array import array
from bisect import bisect_left
from collections.abc import Buffer, Iterator
from itertools import accumulate
from typing import TYPE_CHECKING

from rowkeep.model.operations import OPERATIONS

if TYPE_CHECKING:
    from prometheus_client import Metric

OTHER = "other"
EVENTS = "events"
_NAMES = (*OPERATIONS, EVENTS, "import", "export", OTHER)
_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0)
_CLASSES = ("2xx", "3xx", "4xx", "5xx")

# Each name has a run of numbers: one per bucket, the sum of seconds, and one per class of status.
_SUM = len(_BOUNDS) + 1
_RUN = _SUM + 1 + len(_CLASSES)
_STARTS = {name: position * _RUN for position, name in enumerate(_NAMES)}
_UNDER_WAY = len(_NAMES) * _RUN
NUMBERS_PER_WORKER = _UNDER_WAY + 1


class Metrics:
    """`prometheus_client` only formats: its own counters take a lock each, and files between processes."""

    def __init__(self, shared: Buffer | None = None, worker: int = 0) -> None:
        self._all = memoryview(shared or array("d", [0] * NUMBERS_PER_WORKER)).cast("B").cast("d")
        self._own = self._all[worker * NUMBERS_PER_WORKER : (worker + 1) * NUMBERS_PER_WORKER]

    @property
    def under_way(self) -> float:
        return self._own[_UNDER_WAY]

    def begin(self) -> None:
        self._own[_UNDER_WAY] += 1

    def end(self, name: str, status: int, seconds: float) -> None:
        own, start = self._own, _STARTS[name]
        own[_UNDER_WAY] -= 1
        own[start + bisect_left(_BOUNDS, seconds)] += 1
        own[start + _SUM] += seconds
        own[start + _SUM + status // 100 - 1] += 1

    def render(self) -> bytes:
        from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)
        return generate_latest(registry)

    def collect(self) -> Iterator[Metric]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

        totals = [sum(self._all[place::NUMBERS_PER_WORKER]) for place in range(NUMBERS_PER_WORKER)]
        requests = CounterMetricFamily(
            "rowkeep_requests", "Requests answered.", labels=["operation", "status"]
        )
        seconds = HistogramMetricFamily("rowkeep_request_seconds", "Time to answer.", labels=["operation"])
        for name, start in _STARTS.items():
            run = totals[start : start + _RUN]
            if any(run):
                buckets = zip([*map(str, _BOUNDS), "+Inf"], accumulate(run[:_SUM]), strict=True)
                seconds.add_metric([name], list(buckets), run[_SUM])
                for status, count in zip(_CLASSES, run[_SUM + 1 :], strict=True):
                    requests.add_metric([name, status], count)
        yield requests
        yield seconds
        yield GaugeMetricFamily(
            "rowkeep_requests_under_way", "Open requests, event streams included.", totals[_UNDER_WAY]
        )
