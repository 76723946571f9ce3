"""Calls the functions in docs/recipes.md, in either language, with Python values and callbacks."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from tests.test_docs import BLOCK

_PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text("utf-8").partition("## Try them")[0]
# Survivors keep their leases however slow the machine is, and a dead worker's soon lapses.
_SETTINGS = 'LEASE="10m"\nRETRY_SECONDS=0.01\n'
_DOOMED = 'LEASE="2s"\n'

# A callback in the shell asks the test, through a pair of pipes, what to print and how to exit.
_BRIDGE = """
ask() {
  local IFS=$'\\t' status answer
  echo "$*" >&$ASK; read -r status answer <&$ANSWER
  echo "$answer"; return $status
}
die() { kill -KILL 0; }
"""

DIE = object()  # in place of a callback: the worker is killed when it gets there


def _source(language):
    return "\n".join(code for kind, _, code in BLOCK.findall(_PAGE) if kind == language) + _SETTINGS


def _value(text):
    try:
        return json.loads(text)
    except ValueError:
        return text.strip() or None


class PythonRecipes:
    """Each call is a client of its own, on the database that the environment names."""

    def __init__(self):
        self._code = compile(_source("python"), "recipes.md", "exec")

    def __call__(self, name, *arguments):
        exec(self._code, page := {})
        with page["db"]:
            return page[name](*arguments)

    def die_in(self, name, *arguments):
        def spelled(value):
            if value is DIE:
                return "lambda *_: os.kill(os.getpid(), 9)"
            return f"lambda *_: {value(0)!r}" if callable(value) else repr(value)

        call = f"{name}({', '.join(map(spelled, arguments))})"
        script = f"import os\n{_source('python')}{_DOOMED}{call}"
        return subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL


class ShellRecipes:
    def __call__(self, name, *arguments):
        status, output = self._run("", name, arguments)
        assert status == 0, output
        return _value(output)

    def die_in(self, name, *arguments):
        return self._run(_DOOMED, name, arguments)[0] == -signal.SIGKILL

    def _run(self, settings, name, arguments):
        script, words = _source("sh") + settings + _BRIDGE, [name]
        for place, value in enumerate(arguments):
            if callable(value):
                script += f'callback{place}() {{ ask {place} "$@"; }}\n'
                value = f"callback{place}"
            words.append("die" if value is DIE else value if isinstance(value, str) else json.dumps(value))
        (questions, ask), (answer, answers) = os.pipe(), os.pipe()
        with (
            subprocess.Popen(
                ["bash", "-c", f"ASK={ask} ANSWER={answer}\n{script}{shlex.join(words)}"],
                pass_fds=(ask, answer),
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,  # `die` kills this group only
            ) as shell,
            os.fdopen(questions) as asked,
            os.fdopen(answers, "w", buffering=1) as replies,
        ):
            os.close(ask)
            os.close(answer)
            for line in asked:
                place, *values = map(_value, line.split("\t"))
                try:
                    replies.write(f"0\t{json.dumps(arguments[place](*values))}\n")
                except RuntimeError:
                    replies.write("1\t\n")
            output = shell.stdout.read()
        return shell.returncode, output
