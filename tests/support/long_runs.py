"""Proofs are quick unless ROWKEEP_LONG=1 asks for their long versions."""

import os

LONG = os.environ.get("ROWKEEP_LONG") == "1"


def report_checked(capsys, count, what):
    if LONG:
        with capsys.disabled():
            print(f"\nchecked {count:,} operations: {what}")
