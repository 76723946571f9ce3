"""What the readers of all formats work with: the file, its target, and the problems found so far."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from rowkeep.engine.config import StoreConfig
from rowkeep.model import limits
from rowkeep.model.errors import Invalid, RowkeepError, SchemaViolation
from rowkeep.transfer.messages import ImportOptions, ImportSummary

# A row's line, key and data, and any of `tags`, `expires_at`, `field_expires_at` and `created_at`.
type Entry = tuple[int, Any, Any, dict[str, Any] | None]

KEY_NAMES = ("$key", "key", "id")
MOST_PROBLEMS = 100
_PROBLEMS_IN_MESSAGE = 20
_CHUNK_CHARACTERS = 2 * 2**20


class Problems:
    def __init__(self) -> None:
        self._found: list[tuple[int, RowkeepError]] = []

    def add(self, line: int, problem: str | RowkeepError) -> None:
        self._found.append((line, Invalid(problem) if isinstance(problem, str) else problem))

    @property
    def enough(self) -> bool:
        return len(self._found) >= MOST_PROBLEMS

    def raise_any(self, name: str) -> None:
        if not self._found:
            return
        found = sorted(self._found, key=lambda each: each[0])[:MOST_PROBLEMS]
        count = f"{'at least ' * self.enough}{len(found)} problem{'s' * (len(found) > 1)}"
        lines = [f"{name} has {count}, so nothing was written:"]
        lines += [f"  line {line}: {error}" for line, error in found[:_PROBLEMS_IN_MESSAGE]]
        lines += ["  …"] * (len(found) > _PROBLEMS_IN_MESSAGE)
        details: dict[str, Any] = {"count": len(found)}
        details["problems"] = [{"line": line, "message": error.message} for line, error in found]
        kinds = {type(error) for _, error in found}
        if kinds == {SchemaViolation}:
            details["violations"] = [
                {"line": line} | each for line, error in found for each in error.details["violations"][:10]
            ]
        raise (kinds.pop() if len(kinds) == 1 else Invalid)("\n".join(lines), **details)


class Unreadable(Exception):
    """A problem past which the file cannot be read."""

    def __init__(self, line: int, problem: str | RowkeepError) -> None:
        self.line, self.problem = line, problem


@dataclass
class Reading:
    source: IO[bytes]
    options: ImportOptions
    config: StoreConfig
    summary: ImportSummary
    text_fields: frozenset[str] = frozenset()  # those that hold text in the rows that the store has
    problems: Problems = field(default_factory=Problems)

    def note(self, text: str) -> None:
        if text not in self.summary.notes and len(self.summary.notes) < MOST_PROBLEMS:
            self.summary.notes.append(text)

    def is_secret(self, name: str) -> bool:
        return self.config.touches_secret((name,))

    @property
    def key_names(self) -> tuple[str, ...]:
        """What the column or field with the keys may be called, likeliest first."""
        return (self.options.key,) if self.options.key else KEY_NAMES

    def choose_key(self, names: list[str], line: int, *, fallback: str | None = None) -> str:
        wanted = self.options.key
        found = (find_name(each, names) for each in self.key_names)
        key = next(filter(None, found), None if wanted else fallback)
        if key is None:
            missing = f"there is no {wanted!r}" if wanted else "name the key with --key"
            raise Unreadable(line, f"{missing}; the file has {listed(names)}")
        if self.is_secret(key):
            raise Unreadable(
                line, f"{key!r} is sensitive, and keys are not encrypted; name another with --key"
            )
        self.summary.key = key
        return key


def fold(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name itself, or else the only one that differs from it just in case and spacing."""
    alike = [name for name in names if fold(name) == fold(wanted)]
    return wanted if wanted in alike else alike[0] if len(alike) == 1 else None


def listed(names: list[str]) -> str:
    return ", ".join(map(quoted, names[:20])) + ", …" * (len(names) > 20) or "no fields"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "…")


def in_chunks[T](sized: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Groups items, each given with its size, into as many as one transaction takes."""
    chunk, total = [], 0
    for item, size in sized:
        chunk.append(item)
        total += size
        if len(chunk) == limits.BATCH_ITEMS or total > _CHUNK_CHARACTERS:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
