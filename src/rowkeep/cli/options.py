"""Options that commands share."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import rowkeep
from rowkeep.client import is_remote, resolve_target
from rowkeep.model.callers import DEFAULT_WORKSPACE
from rowkeep.model.errors import Invalid
from rowkeep.model.values import parse_json

# Keys and JSON may start with a hyphen: -1 is both.
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]
Tags = Annotated[list[str] | None, Parameter(name="--tag", json_list=False, help="A tag; may be repeated.")]
Ttl = Annotated[str | None, Parameter(help="How long the row lives: 90s, 15m, 24h, 7d or forever.")]
Json = Annotated[Text, Parameter(help="JSON text, @FILE, or - for standard input.")]


@Parameter(name="*", group="Database")
@dataclass(frozen=True, kw_only=True)
class Place:
    """Which database a command works on. Take it as `place: Place = HERE`."""

    db: Annotated[str | None, Parameter(env_var="ROWKEEP_DB")] = None
    """A SQLite file, a postgresql:// URL, or a server's URL (with ROWKEEP_TOKEN)."""

    workspace: Annotated[str, Parameter(env_var="ROWKEEP_WORKSPACE")] = DEFAULT_WORKSPACE
    """The workspace to work in."""

    @property
    def target(self) -> str:
        return resolve_target(self.db or None)

    def direct_target(self, command: str) -> str:
        if is_remote(self.target):
            raise Invalid(f"`rowkeep {command}` needs the database itself, not a server's URL")
        return self.target

    def open(self) -> rowkeep.Database:
        return rowkeep.open(self.target, workspace=self.workspace)


@Parameter(name="*", group="Writer")
@dataclass(frozen=True, kw_only=True)
class Author:
    workflow: str | None = None
    """The workflow to record as the writer."""

    run: str | None = None
    """The run to record as the writer."""

    idempotency_key: str | None = None
    """A repeat with this key returns the first reply and changes nothing."""


@Parameter(name="*", group="Conditions")
@dataclass(frozen=True, kw_only=True)
class Conditions:
    if_absent: bool = False
    """Only if there is no such row."""

    if_exists: bool = False
    """Only if the row exists."""

    if_version: int | None = None
    """Only if the row has this version."""

    lease_token: str | None = None
    """Only while this lease is live."""

    release: bool = False
    """End that lease in the same commit."""


@Parameter(name="*", group="Selection")
@dataclass(frozen=True, kw_only=True)
class Selection:
    prefix: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """Only keys that start with this."""

    tags: Tags = None

    where: str | None = None
    """A filter as JSON, such as '{"status": "open"}'."""

    def arguments(self) -> dict[str, Any]:
        where = None if self.where is None else read_json(self.where, "--where")
        return {"prefix": self.prefix, "tags": self.tags, "where": where}


HERE, ANYONE, ALWAYS, EVERYTHING = Place(), Author(), Conditions(), Selection()


def read_json(argument: str, what: str) -> Any:
    """JSON from the argument itself, from the file that `@FILE` names, or from standard input for `-`."""
    if argument != "-" and not argument.startswith("@"):
        return parse_json(os.fsencode(argument), what)
    from rowkeep.client.files import decode_text, read_text

    text = (
        decode_text(sys.stdin.buffer.read(), "standard input")
        if argument == "-"
        else read_text(Path(argument[1:]))
    )
    return parse_json(text, what)
