"""Proofs are quick unless ROWKEEP_LONG=1 asks for their long versions."""

import os

LONG = os.environ.get("ROWKEEP_LONG") == "1"


def report(capsys, verb, count, what):
    """Prints a long run's figure, in the form that `python -m tests.proof` adds up."""
    if LONG:
        with capsys.disabled():
            print(f"\n{verb} {count:,} {what}")
