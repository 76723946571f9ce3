"""`rowkeep store …`"""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import App, Parameter

from rowkeep.cli.calls import call
from rowkeep.cli.options import HERE, Place, read_json
from rowkeep.cli.output import show
from rowkeep.model.operations import admin

store = App(name="store")


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class Settings:
    name: str | None = None
    """A title for people."""

    schema: str | None = None
    """A JSON Schema as text or @FILE, or none."""

    row_cap: str | None = None
    """The most rows that it may hold, or none."""

    default_ttl: str | None = None
    """How long a row without a TTL lives, or forever."""

    indexes: Annotated[list[str] | None, Parameter(name="--index", negative="--no-indexes")] = None
    """A path to index; may be repeated. The list replaces the old one."""

    history: str | None = None
    """How long changes are kept, or off."""

    history_bytes: int | None = None
    """How large the history may grow."""

    def arguments(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        for name in given.keys() & {"schema", "row_cap"}:
            given[name] = (
                None if given[name] == "none" else read_json(given[name], f"--{name.replace('_', '-')}")
            )
        return given


_UNCHANGED = Settings()


@store.command
def create(
    slug: str,
    /,
    *,
    settings: Settings = _UNCHANGED,
    if_absent: Annotated[bool, Parameter(help="Accept a store that exists already.")] = False,
    place: Place = HERE,
) -> None:
    """Create a store, capped at 100,000 rows unless told otherwise."""
    show(call(admin.CreateStore, place, slug=slug, if_absent=if_absent, **settings.arguments()))


@store.command
def update(slug: str, /, *, settings: Settings = _UNCHANGED, place: Place = HERE) -> None:
    """Change the settings that are given."""
    show(call(admin.UpdateStore, place, store=slug, **settings.arguments()))


@store.command
def describe(slug: str, /, *, place: Place = HERE) -> None:
    """Print a store's settings and size."""
    show(call(admin.DescribeStore, place, store=slug))


@store.command(name="list")
def list_stores(*, place: Place = HERE) -> None:
    """List the stores."""
    show(
        call(admin.ListStores, place),
        table="stores",
        columns=("slug", "name", "row_count", "row_cap", "indexes"),
    )


@store.command
def delete(slug: str, /, *, place: Place = HERE) -> None:
    """Delete a store with its rows, history and webhooks. This cannot be undone."""
    show(call(admin.DeleteStore, place, store=slug))
