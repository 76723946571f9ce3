"""The web console: pages made on the server, plain forms, and a little script."""

from rowkeep.console.routing import routes
from rowkeep.console.visit import ROOT
from rowkeep.engine import sessions
from rowkeep.engine.engine import Engine

__all__ = ["routes", "sign_in_link"]


def sign_in_link(engine: Engine, base_url: str) -> str:
    """An address that signs its first visitor in, on any server of this database, within 15 minutes."""
    return f"{base_url.rstrip('/')}{ROOT}/enter?code={sessions.new_link_code(engine)}"
