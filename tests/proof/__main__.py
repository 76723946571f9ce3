"""The long runs: `python run.py prove [PART ...]`. Each part is pytest with ROWKEEP_LONG=1."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PARTS = {
    "soak": ["soak"],
    "operations": ["linearizability", "model", "model_queries"],
    "fuzzing": ["fuzzing", "schemathesis"],
    "kills": ["kills"],
    "guards": ["access", "console_access", "canary", "faults", "limits", "sabotage", "fixtures"],
}
# By the verb that starts a test's line of figures: what it counts, and its part with that part's goal.
GOALS = {
    "survived": ("kills", "kills", 500),
    "checked": ("checked operations", "operations", 1_000_000),
    "refused": ("bad inputs refused", "fuzzing", 100_000),
    "answered": ("Schemathesis requests", "fuzzing", 1),
    "soaked": ("minutes of soak, on both databases together", "soak", 30),
}
FIGURE = re.compile(rf"^({'|'.join(GOALS)}) ([\d,]+) .*", re.MULTILINE)


def run(part, selection):
    files = [Path(__file__).with_name(f"test_{name}.py") for name in PARTS[part]]
    command = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", "-k", selection, *files]
    done = subprocess.run(command, env=os.environ | {"ROWKEEP_LONG": "1"}, capture_output=True, text=True)
    lines = [figure[0] for figure in FIGURE.finditer(done.stdout)] + done.stdout.splitlines()[-1:]
    shown = done.stdout + done.stderr if done.returncode else "\n".join(lines)
    print(f"\n== {part} ({selection})\n{shown}", flush=True)
    return done


def main():
    parser = argparse.ArgumentParser(prog="python run.py prove", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="all of them, if none is named")
    parts, start = parser.parse_args().parts or list(PARTS), time.monotonic()
    print(f"Running {', '.join(parts)}. Each reports as it ends.", flush=True)
    # The soaks mostly sleep, so they run beside the rest.
    with ThreadPoolExecutor(2) as paced, ThreadPoolExecutor(os.process_cpu_count()) as busy:
        runs = [
            (paced if part == "soak" else busy).submit(run, part, selection)
            for part in parts
            for selection in ("postgres", "not postgres")
        ]
    passed, totals = all(each.result().returncode == 0 for each in runs), Counter()
    for verb, count in FIGURE.findall("\n".join(each.result().stdout for each in runs)):
        totals[verb] += int(count.replace(",", ""))
    print(f"\n== totals, after {(time.monotonic() - start) / 60:.0f} minutes")
    for verb, (what, part, goal) in GOALS.items():
        if part in parts:
            passed &= totals[verb] >= goal
            print(f"{totals[verb]:>12,} {what}", *[f"(short of {goal:,})"] * (totals[verb] < goal))
    sys.exit(0 if passed else "The proof FAILED.")


if __name__ == "__main__":
    main()
