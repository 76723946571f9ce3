"""`rowkeep serve`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rowkeep import console
from rowkeep.cli.options import HERE, Place
from rowkeep.client.local import open_engine
from rowkeep.engine.engine import Engine
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Conflict, Invalid
from rowkeep.model.names import check_slug
from rowkeep.model.operations.admin import CreateToken, ListTokens
from rowkeep.server.listening import Listener
from rowkeep.server.logs import LogLevel, configure_logs, log
from rowkeep.server.running import Settings, run

_MOST_WORKERS = 64


def serve(
    *,
    host: Annotated[str, Parameter(env_var="ROWKEEP_HOST")] = "127.0.0.1",
    port: Annotated[int, Parameter(env_var="ROWKEEP_PORT")] = 8787,
    workers: Annotated[int, Parameter(env_var="ROWKEEP_WORKERS")] = 1,
    tls_cert: Annotated[Path | None, Parameter(env_var="ROWKEEP_TLS_CERT")] = None,
    tls_key: Annotated[Path | None, Parameter(env_var="ROWKEEP_TLS_KEY")] = None,
    log_level: Annotated[LogLevel, Parameter(env_var="ROWKEEP_LOG_LEVEL")] = "info",
    place: Place = HERE,
) -> None:
    """Start the HTTP server and the console. The first start prints an admin token.

    Parameters
    ----------
    host
        The address to listen on; 0.0.0.0 means all of this machine's.
    port
        The port to listen on; 0 picks a free one.
    workers
        How many processes answer requests.
    tls_cert
        A PEM certificate chain, to serve HTTPS.
    tls_key
        Its private key.
    log_level
        With debug, every request is logged.
    """
    if not 1 <= workers <= _MOST_WORKERS:
        raise Invalid(f"--workers must be between 1 and {_MOST_WORKERS}")
    owner = Caller(check_slug(place.workspace, "a workspace's name"))
    target = place.direct_target("serve")
    listener = Listener.checked(host, port, tls_cert, tls_key)
    configure_logs(log_level)
    with open_engine(target) as engine:
        engine.core.keyring.verify(engine.core.database)
        if not listener.is_private:
            log.warning("tokens cross the network in clear unless a proxy adds TLS; see --tls-cert")
        settings = Settings(target, listener, log_level, console.routes)
        # Only a server that did start makes the first token, or it would be lost unseen.
        run(
            engine,
            settings,
            workers,
            on_ready=lambda: print(_banner(engine, owner, listener.url), flush=True),
        )


def _first_token(engine: Engine, owner: Caller) -> str | None:
    if not engine.execute(owner, ListTokens()).tokens:
        with suppress(Conflict):  # another server on this database was quicker
            return engine.execute(owner, CreateToken("admin", ["admin"])).token
    return None


def _banner(engine: Engine, owner: Caller, url: str) -> str:
    lines = [
        f"Rowkeep is serving at {url}",
        "",
        f"  Database   {engine.core.database.path or 'PostgreSQL'}",
        f"  Console    {console.sign_in_link(engine, url)}",
        f"  Reference  {url}/docs",
        "",
    ]
    if token := _first_token(engine, owner):
        lines += [
            "Keep this admin token, which is shown only now:",
            "",
            f"  export ROWKEEP_TOKEN={token}",
            "",
            "Save your first row:",
            "",
            f"""  curl {url}/v1/stores/demo/put -H 'Authorization: Bearer {token}'"""
            """ -d '{"key": "hello", "data": {"n": 1}}'""",
        ]
    else:
        lines.append("For another token: rowkeep token create NAME --scope read --scope write")
    return "\n".join([*lines, ""])
