"""The errors of flows. Their messages may quote the flow, but never a value, so a run's record keeps them."""

from collections.abc import Iterable

from rowkeep.model.errors import Invalid, RowkeepError, TooLarge, Unauthorized

type Place = tuple[str | int, ...]  # the keys and positions that lead to a part of a flow


class Problem(Invalid):
    """A step or an expression cannot work as it is written, or with the values that it got."""


class Oversize(TooLarge):
    """A text or a number is past its limit."""


class Halt(TooLarge):
    """The run as a whole is past a limit, so no Error exit can carry it on."""


class Overflow(Halt):
    """The run's values have outgrown its memory, so its result leaves them out."""


class Revoked(Unauthorized):
    """The run's token no longer works, which also ends the run."""


class BadFlow(Exception):
    """A fault that a check found. The loader adds the file and the line."""

    def __init__(self, place: Place, cause: RowkeepError | str) -> None:
        super().__init__(cause)
        self.place = place
        self.cause = Problem(cause) if isinstance(cause, str) else cause


def at_line(error: RowkeepError, file: str, line: int | None, path: str = "") -> RowkeepError:
    """The same error, saying where in a flow it is."""
    position = ": ".join(filter(None, (f"{file}:{line}" if line else file, path)))
    kind = TooLarge if isinstance(error, TooLarge) else Invalid
    return kind(f"{position}: {error.message}", **error.details | {"file": file, "line": line, "path": path})


def nearest(name: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The known name of which this is probably a misspelling."""
    from difflib import get_close_matches

    by_lower_case = {each.lower(): each for each in known}
    close = get_close_matches(name[:100].lower(), by_lower_case, 1, cutoff)
    return by_lower_case[close[0]] if close else None


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not one of `known`."""
    names = list(known)
    message = f"unknown {what} {str(name)[:100]!r}"
    if close := nearest(str(name), names, 0.7):
        return f"{message}; did you mean {close!r}?"
    return f"{message}; use one of {', '.join(names)}" if 0 < len(names) <= 50 else message
