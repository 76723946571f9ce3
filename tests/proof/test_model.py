"""Every operation, compared with a plain in-memory model under a clock that the test moves."""

import random
import uuid

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import rowkeep
from rowkeep.engine import rules
from tests.support.long_runs import LONG, report
from tests.support.model.comparing import Comparison
from tests.support.model.moves import WEIGHTS, Moves

pytestmark = pytest.mark.timeout(3_600 if LONG else 300)

STEPS_PER_WALK = 250


@pytest.fixture
def new_game(target, secret_key, clock):
    """Makes the moves for a fresh workspace, and closes the one before."""
    opened = []

    def start():
        while opened:
            opened.pop().close()
        opened.append(rowkeep.open(target, workspace=uuid.uuid4().hex, secret_key=secret_key, clock=clock))
        return Moves(Comparison(opened[0], clock))

    yield start
    for db in opened:
        db.close()


def walk(moves, seed):
    rng = random.Random(seed)
    try:
        moves.start(rng)
        for move in rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS_PER_WALK):
            move(moves, rng)
        moves.comparison.follow_feeds()
    except AssertionError as error:
        error.add_note(f"seed {seed}; the last moves were:")
        error.add_note("\n".join(map(str, moves.comparison.sent[-15:])))
        raise
    return moves.comparison.checked


def test_no_sequence_that_hypothesis_finds_departs_from_the_model(new_game, backend, capsys):
    counts = []

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.moves = new_game()

        @initialize(rng=st.randoms())
        def start(self, rng):
            self.moves.start(rng)

        @rule(move=st.sampled_from([Moves.keyed] * 6 + list(WEIGHTS)), rng=st.randoms())
        def make(self, move, rng):
            move(self.moves, rng)

        def teardown(self):
            self.moves.comparison.follow_feeds()
            counts.append(self.moves.comparison.checked)

    options = {"deadline": None, "derandomize": True, "database": None, "suppress_health_check": HealthCheck}
    run_state_machine_as_test(Machine, settings=settings(max_examples=200 if LONG else 15, **options))
    report(capsys, "checked", sum(counts), f"operations: Hypothesis against the model, on {backend}")


def test_long_random_walks_never_depart_from_the_model(new_game, backend, capsys):
    """Hypothesis shrinks a failure, but plain seeds check many times more operations in the same time."""
    walks = {"sqlite": 700, "postgres": 200}[backend] if LONG else 8
    checked = sum(walk(new_game(), seed) for seed in range(walks))
    report(capsys, "checked", checked, f"operations: random walks against the model, on {backend}")


def test_the_model_notices_when_deadlines_are_ignored(new_game, monkeypatch):
    monkeypatch.setattr(rules, "as_of", lambda row, now: row)
    monkeypatch.setattr(rules, "first_deadline", lambda row: None)
    with pytest.raises(AssertionError, match="model"):
        walk(new_game(), 0)
