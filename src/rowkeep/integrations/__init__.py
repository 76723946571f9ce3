"""Rowkeep inside other tools. Each integration needs the extra of its name."""

from collections.abc import Iterator
from contextlib import contextmanager

from rowkeep.model.errors import Invalid


class MissingExtra(Invalid, ImportError):
    """An integration's library is not installed."""


@contextmanager
def needing_extra(name: str) -> Iterator[None]:
    """Goes around imports of the library that the extra `name` installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != name:
            raise
        raise MissingExtra(f"this needs the {name!r} extra: pip install 'rowkeep[{name}]'") from None
