"""Runs the benchmark suites and prints one table: python -m benchmarks [SUITE…]"""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from benchmarks import report, suites
from benchmarks.harness import Bench


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", choices=known, help="default: all")
    parser.add_argument(
        "--quick", action="store_true", help="small sizes, one round: shows only that it works"
    )
    parser.add_argument("--only", default="", help="measure only the work whose name holds this")
    parser.add_argument("--publish", action="store_true", help="write the figures and chart into docs/")
    options = parser.parse_args()
    print(report.HEADER, flush=True)
    for name in options.suites or known:
        lines = []

        def on_line(line, lines=lines):
            lines.append(line)
            print(report.table_row(line), flush=True)

        # Beside the checkout and not in /tmp, which may be in memory, where nothing is durable.
        with tempfile.TemporaryDirectory(prefix=".bench-", dir=Path(__file__).parents[1]) as folder:
            bench = Bench(name, Path(folder), quick=options.quick, only=options.only, on_line=on_line)
            importlib.import_module(f"benchmarks.suites.{name}").run(bench)
        if options.publish:
            report.publish(name, lines)


if __name__ == "__main__":
    main()
