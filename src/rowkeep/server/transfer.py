"""The routes for import, export, backup and check.

Files pass through an unnamed temporary file, so that a slow client holds neither memory nor a snapshot.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from tempfile import TemporaryFile
from typing import IO, Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from rowkeep.engine.engine import Engine
from rowkeep.engine.threads import Threads
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Forbidden, Invalid, TooLarge, Unavailable
from rowkeep.model.names import check_store
from rowkeep.model.values import parse_json
from rowkeep.server.access import authenticate
from rowkeep.server.problems import json_response
from rowkeep.transfer.backup import NO_RESTORE_BY_TOKEN, write_backup
from rowkeep.transfer.checking import check
from rowkeep.transfer.destination import Destination
from rowkeep.transfer.exporting import export_rows
from rowkeep.transfer.importing import import_rows
from rowkeep.transfer.messages import ExportOptions, ImportOptions, parse_types, read_options

UPLOAD_BYTES = 2 * 2**30
MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}
BINARY = "application/octet-stream"

_BLOCK_BYTES = 2**18
# Few and apart from the engine's, so that long transfers wait for each other and not other requests for them.
_threads = Threads("rowkeep-transfer", 4)


def routes(engine: Engine) -> list[Route]:
    async def import_file(request: Request) -> Response:
        caller, store = await authenticate(engine, request), request.path_params["store"]
        await engine.threads.run(Destination, engine, caller, store)  # refuses before the upload is taken in
        query = _query(request)
        name = query.pop("name", "the file")
        options = read_options(ImportOptions, {"types": parse_types(query.pop("type"))} | query)
        async with _upload(request) as source:
            return json_response(
                await _threads.run(import_rows, engine, caller, store, source, options, name)
            )

    async def export(request: Request) -> Response:
        caller, query = await authenticate(engine, request), _query(request)
        if "where" in query:
            query["where"] = parse_json(query["where"], "where")
        options = read_options(ExportOptions, {"tags": query.pop("tag")} | query)
        return await export_response(engine, caller, request.path_params["store"], options)

    async def backup(request: Request) -> Response:
        return await backup_response(engine, await authenticate(engine, request))

    async def verify(request: Request) -> Response:
        return json_response(await _threads.run(check, engine, await authenticate(engine, request)))

    async def restore(request: Request) -> Response:
        await authenticate(engine, request)
        raise Forbidden(NO_RESTORE_BY_TOKEN)

    return [
        Route("/v1/stores/{store}/import", import_file, methods=["POST"]),
        Route("/v1/stores/{store}/export", export),
        Route("/v1/backup", backup),
        Route("/v1/check", verify),
        Route("/v1/restore", restore, methods=["POST"]),
    ]


def _query(request: Request) -> dict[str, Any]:
    """`type` on an import and `tag` on an export are lists."""
    given, repeatable = request.query_params, "type" if request.method == "POST" else "tag"
    request.scope["operation"] = "import" if request.method == "POST" else "export"
    for name in given:
        if name != repeatable and len(given.getlist(name)) > 1:
            raise Invalid(f"the option {name!r} is given twice")
    return {**given, repeatable: given.getlist(repeatable)}


@asynccontextmanager
async def _upload(request: Request) -> AsyncIterator[IO[bytes]]:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise Invalid("send the file itself as the body, not a form: with curl, --data-binary @FILE")
    too_large = TooLarge("the limit for an upload is 2 GiB; import with direct access", limit=UPLOAD_BYTES)
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > UPLOAD_BYTES:
        raise too_large
    try:
        with TemporaryFile() as source:
            async for block in request.stream():
                if source.write(block) and source.tell() > UPLOAD_BYTES:
                    raise too_large
            if declared.isdecimal() and source.tell() != int(declared):
                raise Invalid("the upload was cut short, so nothing was written")
            yield source
    except OSError as error:
        raise Unavailable(f"cannot keep the upload: {error.strerror}") from None


async def export_response(engine: Engine, caller: Caller, store: str, options: ExportOptions) -> Response:
    def write(out: IO[bytes]) -> dict[str, str]:
        return {"rowkeep-rows": str(export_rows(engine, caller, store, out, options))}

    name = f"{check_store(store).replace(':', '-')}.{options.format}"
    return await _threads.run(_Download, write, name, MEDIA_TYPES[options.format])


async def backup_response(engine: Engine, caller: Caller) -> Response:
    def write(out: IO[bytes]) -> dict[str, str]:
        write_backup(engine, caller, out)
        return {}

    return await _threads.run(_Download, write, f"{caller.workspace}.rowkeep", BINARY)


class _Download(StreamingResponse):
    """Whole before it is sent, so that an error has its own status and a cut-off shows in the length."""

    def __init__(self, write: Callable[[IO[bytes]], dict[str, str]], name: str, media_type: str) -> None:
        self._file = TemporaryFile()  # noqa: SIM115  closed once it is sent
        try:
            headers = write(self._file)
            self._file.flush()
        except BaseException as error:
            self._file.raw.close()
            if isinstance(error, OSError):
                raise Unavailable(f"cannot prepare the download: {error.strerror}") from None
            raise
        headers |= {
            "content-length": str(self._file.tell()),
            "content-disposition": f'attachment; filename="{name}"',
            "cache-control": "no-store",
            "x-content-type-options": "nosniff",
        }
        self._file.seek(0)
        super().__init__(iter(lambda: self._file.read(_BLOCK_BYTES), b""), 200, headers, media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)
