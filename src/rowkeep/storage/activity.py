"""SQL that looks at the change log from its newest end."""

from collections.abc import Iterator

from rowkeep.storage.database import Source

_FEW = 2_000  # changes that are cheap to read one by one
_RANGE = "FROM rk_changes WHERE store = ? AND revision BETWEEN ? AND ?"


def newest_revisions(source: Source, store: int, low: int, high: int, limit: int) -> list[int]:
    found = source.query(
        f"SELECT revision {_RANGE} ORDER BY revision DESC LIMIT ?", (store, low, high, limit)
    )
    return [revision for (revision,) in found]


def count_by_period(
    source: Source, store: int, low: int, high: int, start: int, length: int
) -> Iterator[tuple[int, int]]:
    """Pairs of a period's number, counted from `start`, and some of its changes. They need adding up.

    Time has no index, but it rises with the revision. So the range is halved until a part lies within one
    period, where the primary key alone can count it.
    """
    if high - low < _FEW:
        yield from source.query(
            f"SELECT (at - ?) / ?, count(*) {_RANGE} AND at >= ? GROUP BY 1",
            (start, length, store, low, high, start),
        )
        return
    end = f"(SELECT at {_RANGE} ORDER BY revision {{}} LIMIT 1)"
    ((first, last),) = source.query(
        f"SELECT {end.format('ASC')}, {end.format('DESC')}", (store, low, high) * 2
    )
    if last is None or last < start:
        return
    if (period := (first - start) // length) == (last - start) // length:
        yield period, source.query(f"SELECT count(*) {_RANGE}", (store, low, high))[0][0]
        return
    middle = (low + high) // 2
    yield from count_by_period(source, store, low, middle, start, length)
    yield from count_by_period(source, store, middle + 1, high, start, length)
