"""The logic behind the pages: forms, diffs, the chart's counts, and restoring."""

import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rowkeep
from rowkeep.console.formats import diff, span
from rowkeep.console.row_form import RowForm, join_list, split_list
from rowkeep.engine.activity import CountChanges, LatestChanges, count_changes, latest_changes
from rowkeep.engine.reverting import RevertRow, revert_row
from rowkeep.model.callers import Caller
from rowkeep.model.values import MISSING

SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@seeded
@given(VALUES)
def test_any_data_survives_the_row_form(data):
    assert repr(RowForm.of(data, None).data()) == repr(data)


@seeded
@given(st.lists(st.text(' ,"ab', min_size=1).filter(str.strip), unique=True, max_size=4))
def test_tags_survive_being_shown_between_commas(tags):
    assert split_list(join_list([*tags, "new"])) == [*tags, "new"]


def test_a_diff_finds_one_change_in_a_long_row_and_cuts_a_long_change_short():
    before = list(range(5_000))
    lines = diff(before, [*before[:3_000], -1, *before[3_001:]])
    assert [line for line in lines if line[0] in ("added", "removed")] == [
        ("removed", "  3000,"),
        ("added", "  -1,"),
    ]
    assert len(diff(MISSING, before)) == 201
    assert diff(before, before) == []


def test_a_diff_of_a_large_row_shows_the_part_that_changed():
    before = {"log": "x" * 200_000 + "old" + "y" * 5_000}
    removed, added = (text for kind, text in diff(before, {"log": before["log"].replace("old", "new")})[-2:])
    assert ("xoldy" in removed, "xnewy" in added) == (True, True)


def test_time_left_is_given_in_its_two_largest_units():
    assert [span(each) for each in (-1, 59.9, 60, 3_661, 90_000)] == ["0s", "59s", "1m 0s", "1h 1m", "1d 1h"]


@pytest.fixture
def timed(target, clock):
    with rowkeep.open(target, clock=clock) as db:
        yield db


def test_changes_are_counted_by_the_hour_and_paged_from_the_newest(timed, clock):
    core, written = timed.transport.engine.core, 0
    for count, hours in ((2_500, 30), (3, 2), (4_500, 1), (1, 0)):
        for start in range(0, count, 500):
            keys = range(written + start, written + min(count, start + 500))
            timed.transaction([{"op": "put", "store": "s", "key": key, "data": 1} for key in keys])
        written += count
        clock.advance(hours * 3_600)
    assert list(count_changes(core, Caller(), CountChanges("s")).values()) == [0] * 20 + [3, 0, 4_500, 1]
    first = latest_changes(core, Caller(), LatestChanges("s", 2))
    second = latest_changes(core, Caller(), LatestChanges("s", 2, first.cursor))
    assert [each.key for each in first.changes + second.changes] == ["7003", "7002", "7001", "7000"]


def test_an_expired_row_is_restored_alive_but_a_purged_or_trimmed_one_is_not(timed, clock):
    core, store = timed.transport.engine.core, timed.store("s")
    expired, purged, old = (store.put(key, 1, ttl="1m").row.version for key in ("expired", "purged", "old"))
    store.delete("purged", purge=True)
    clock.advance(61)
    revert_row(core, Caller(), RevertRow("s", expired, 0))
    with pytest.raises(rowkeep.Conflict, match="purged"):
        revert_row(core, Caller(), RevertRow("s", purged, 0))
    clock.advance(8 * 86_400)
    with pytest.raises(rowkeep.CursorExpired):
        revert_row(core, Caller(), RevertRow("s", old, 0))
    assert [row.key for row in store.scan()] == ["expired"]


def test_the_template_library_is_not_loaded_until_a_page_is_shown():
    code = "import sys, rowkeep.console; print('jinja2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
