"""Sets up whatever is missing, in .venv beside this file, and then runs one job.

python run.py serve [OPTIONS]   the server; any other rowkeep command works too
python run.py test [OPTIONS]    the tests; options go to pytest
python run.py lint              ruff, mypy and the import-layer check
python run.py bench [OPTIONS]   the benchmarks
python run.py prove             the long runs: kills, model checks, fuzzing and a soak
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / "python"
PINS = ROOT / "constraints.txt"

PRODUCT = ["-e", f"{ROOT}[postgres]"]
EVERYTHING = ["-e", f"{ROOT}[postgres,mcp,langgraph]", "--group", f"{ROOT / 'pyproject.toml'}:test"]
PEERS = [*EVERYTHING, "--group", f"{ROOT / 'pyproject.toml'}:bench"]

# Each program, with its package in Debian and in Homebrew.
PROGRAMS = {
    "initdb": ("postgresql", "postgresql@17"),
    "pgbouncer": ("pgbouncer", "pgbouncer"),
    "chromium": ("chromium", "chromium"),
    "curl": ("curl", "curl"),
    "jq": ("jq", "jq"),
    "wrk": ("wrk", "wrk"),
    "redis-server": ("redis-server", "redis"),
    "webdis": ("webdis", "webdis"),
}
FOR_TESTS = ["initdb", "pgbouncer", "chromium", "curl", "jq"]


def call(*command):
    if status := subprocess.call(command, stdout=sys.stderr):
        sys.exit(status)


def install_libraries(requirements):
    wanted = repr(requirements).encode() + PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    stamp = VENV / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if not stamp.exists():
        print(f"Installing into {VENV} …", file=sys.stderr)
        if not shutil.which(PYTHON):
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        call(PYTHON, "-m", "pip", "install", "--quiet", "--constraint", PINS, *requirements)
        stamp.touch()


def is_installed(program):
    # Packages put PostgreSQL's programs outside PATH.
    patterns = (
        f"usr/lib/postgresql/*/bin/{program}",
        f"opt/homebrew/opt/*/bin/{program}",
        f"usr/sbin/{program}",
    )
    return shutil.which(program) or any(any(Path("/").glob(pattern)) for pattern in patterns)


def install_programs(programs):
    missing = [program for program in programs if not is_installed(program)]
    if not missing:
        return
    if shutil.which("apt-get"):
        apt = [
            *([] if os.geteuid() == 0 else ["sudo"]),
            "env",
            "DEBIAN_FRONTEND=noninteractive",
            "apt-get",
            "-qq",
        ]
        call(*apt, "update")
        call(*apt, "install", "--yes", *(PROGRAMS[program][0] for program in missing))
    elif shutil.which("brew"):
        call("brew", "install", *(PROGRAMS[program][1] for program in missing))
    else:
        sys.exit(f"Please install these first: {', '.join(missing)}")


def become(*command):
    """Hands the process over, so that signals and the exit code are the job's own."""
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def main(job="--help", *options):
    if job in ("-h", "--help"):
        sys.exit(__doc__)
    if sys.version_info < (3, 14):  # noqa: UP036
        sys.exit("Rowkeep needs Python 3.14 or later.")
    if job not in ("test", "lint", "bench", "prove"):
        install_libraries(PRODUCT)
        become(PYTHON, "-m", "rowkeep", job, *options)
    os.chdir(ROOT)
    install_libraries(PEERS if job == "bench" else EVERYTHING)
    if job == "lint":
        call(BIN / "ruff", "check")
        call(BIN / "ruff", "format", "--check")
        call(BIN / "mypy", "--strict", "src")
        become(BIN / "lint-imports")
    install_programs(PROGRAMS if job == "bench" else FOR_TESTS)
    module = {"test": ["pytest", "--numprocesses=auto"], "bench": ["benchmarks"], "prove": ["tests.proof"]}[
        job
    ]
    become(PYTHON, "-m", *module, *options)


if __name__ == "__main__":
    main(*sys.argv[1:])
