"""Moves files to and from a database: through an engine in this process, or through a server."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any, cast

import msgspec

from rowkeep.client.local import LocalTransport
from rowkeep.client.transport import Transport
from rowkeep.model.errors import Conflict, Forbidden, Invalid
from rowkeep.model.values import decode, encode, json_copy
from rowkeep.transfer import archive, backup
from rowkeep.transfer.files import File, created, opened, path_of
from rowkeep.transfer.messages import (
    BackupSummary,
    CheckReport,
    ExportOptions,
    ImportOptions,
    ImportSummary,
    Progress,
    RestoreSummary,
    no_progress,
    read_options,
)

if TYPE_CHECKING:
    from rowkeep.client.remote import RemoteTransport

_BLOCK_BYTES = 2**18
_SQLITE_ENDINGS = ("", "-wal", "-shm", ".key")


def way_through(transport: Transport, progress: Progress | None) -> Way:
    if isinstance(transport, LocalTransport):
        return _Direct(transport, progress or no_progress)
    return _Remote(cast("RemoteTransport", transport), progress or no_progress)


class Way(ABC):
    def import_file(self, store: str, file: File, given: Mapping[str, Any]) -> ImportSummary:
        options, path = read_options(ImportOptions, given), path_of(file)
        name = os.fsencode(path.name).decode(errors="replace") if path else "the file"
        with opened(file) as source:
            return self._import(store, source, options, name)

    def export(self, store: str, file: File, given: Mapping[str, Any]) -> int:
        path = path_of(file)
        suffix = path.suffix.lower() if path else ""
        chosen = {name: each for name, each in given.items() if each is not None}
        if suffix in (".xlsx", ".xls", ".tsv", ".json") and "format" not in chosen:
            raise Invalid(f"an export is JSON Lines or CSV, not {suffix}; name the file .jsonl or .csv")
        usual = {"format": "csv" if suffix == ".csv" else "jsonl", "bom": path is not None}
        options = read_options(ExportOptions, usual | chosen)
        self._spare_database(path)
        with created(file) as out:
            return self._export(store, out, options)

    def backup(self, file: File) -> BackupSummary:
        self._spare_database(path := path_of(file))
        if path and path.is_file():
            with opened(path) as old:
                if old.read(len(archive.MAGIC)) not in (archive.MAGIC, b""):
                    raise Conflict(f"{path} exists and is not a backup, so it was left alone")
        with created(file) as out:
            return self._backup(out)

    def _spare_database(self, path: Path | None) -> None:
        """Raises if writing `path` would destroy the database or its key."""
        return

    def restore(self, source: IO[bytes], *, replace: bool) -> RestoreSummary:
        raise Forbidden(backup.NO_RESTORE_BY_TOKEN)

    @abstractmethod
    def check(self) -> CheckReport: ...

    @abstractmethod
    def _import(self, store: str, source: IO[bytes], options: ImportOptions, name: str) -> ImportSummary: ...

    @abstractmethod
    def _export(self, store: str, out: IO[bytes], options: ExportOptions) -> int: ...

    @abstractmethod
    def _backup(self, out: IO[bytes]) -> BackupSummary: ...


class _Direct(Way):
    def __init__(self, transport: LocalTransport, progress: Progress) -> None:
        self._engine, self._caller, self._progress = transport.engine, transport.caller, progress

    def _spare_database(self, path: Path | None) -> None:
        own = self._engine.core.database.path
        if path and own and path.resolve() in [Path(f"{own}{ending}") for ending in _SQLITE_ENDINGS]:
            raise Conflict(f"{path} is part of the database, so it was left alone")

    def _import(self, store: str, source: IO[bytes], options: ImportOptions, name: str) -> ImportSummary:
        from rowkeep.transfer.importing import import_rows

        return import_rows(self._engine, self._caller, store, source, options, name, self._progress)

    def _export(self, store: str, out: IO[bytes], options: ExportOptions) -> int:
        from rowkeep.transfer.exporting import export_rows

        return export_rows(self._engine, self._caller, store, out, options, self._progress)

    def _backup(self, out: IO[bytes]) -> BackupSummary:
        return backup.write_backup(self._engine, self._caller, out, self._progress)

    def restore(self, source: IO[bytes], *, replace: bool) -> RestoreSummary:
        return backup.restore_backup(self._engine, self._caller, source, replace, self._progress)

    def check(self) -> CheckReport:
        from rowkeep.transfer.checking import check

        return check(self._engine, self._caller, self._progress)


class _Remote(Way):
    def __init__(self, transport: RemoteTransport, progress: Progress) -> None:
        self._transport, self._progress = transport, progress

    def _import(self, store: str, source: IO[bytes], options: ImportOptions, name: str) -> ImportSummary:
        size = source.seek(0, os.SEEK_END)

        def blocks() -> Iterator[bytes]:
            source.seek(0)
            while block := source.read(min(_BLOCK_BYTES, size - source.tell())):
                yield block
                self._progress("Sending", source.tell(), size)
            self._progress("Importing", 0, None)

        query = json_copy(msgspec.to_builtins(options), "an option")
        query |= {
            "name": name,
            "type": [f"{column}={kind}" for column, kind in query.pop("types", {}).items()],
        }
        with self._transport.stream(
            "POST",
            f"/v1/stores/{store}/import",
            params=query,
            content=blocks(),
            headers={"content-length": str(size)},
        ) as response:
            return msgspec.convert(decode(response.read()), ImportSummary)

    def _download(self, path: str, query: dict[str, Any], out: IO[bytes]) -> Mapping[str, str]:
        with self._transport.stream("GET", path, params=query) as response:
            size = int(response.headers.get("content-length", 0)) or None
            for block in response.iter_bytes():
                out.write(block)
                self._progress("Receiving", response.num_bytes_downloaded, size)
            return response.headers

    def _export(self, store: str, out: IO[bytes], options: ExportOptions) -> int:
        query = json_copy(msgspec.structs.asdict(options), "an option")
        query |= {"tag": query.pop("tags"), "where": options.where and encode(options.where).decode()}
        given = {name: each for name, each in query.items() if each}
        return int(self._download(f"/v1/stores/{store}/export", given, out)["rowkeep-rows"])

    def _backup(self, out: IO[bytes]) -> BackupSummary:
        with TemporaryFile() as received:
            self._download("/v1/backup", {}, received)
            summary = backup.summary_of(*backup.verify(received, self._progress))
            received.seek(0)
            shutil.copyfileobj(received, out)
        return summary

    def check(self) -> CheckReport:
        with self._transport.stream("GET", "/v1/check") as response:
            return msgspec.convert(decode(response.read()), CheckReport)
