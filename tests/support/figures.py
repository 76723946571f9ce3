"""The figures of a long run, printed in the form that `python -m tests.proof` adds up."""

from tests.support.long_runs import LONG


def report(capsys, verb, count, what):
    if LONG:
        with capsys.disabled():
            print(f"\n{verb} {count:,} {what}")
