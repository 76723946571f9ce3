"""The backup file: a line that names the format, then MessagePack records in one Zstandard frame.

Each record has its length before it. The first is a `Header` and the last an `End`.
A released format never changes.
"""

from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from datetime import datetime
from typing import IO, Any

import msgspec
from msgspec import Struct

from rowkeep.model.errors import Invalid

MAGIC = b"Rowkeep backup "
_FIRST_LINE = MAGIC + b"1\n"
_LENGTH_BYTES = 4
_LONGEST_RECORD = 2**28
_COMPRESSION = {zstd.CompressionParameter.compression_level: 1, zstd.CompressionParameter.checksum_flag: 1}


class Header(Struct, tag="header"):
    tables_format: int
    created_at: datetime
    workspace: str | None


class Lines(Struct, tag="lines"):
    table: str
    columns: list[str]
    lines: list[tuple[Any, ...]]


class End(Struct, tag="end"):
    counts: dict[str, int]


type Record = Header | Lines | End


@contextmanager
def writer(out: IO[bytes]) -> Iterator[Callable[[Record], None]]:
    """Gives a function that adds a record."""
    out.write(_FIRST_LINE)
    with zstd.ZstdFile(out, "w", options=_COMPRESSION) as packed:  # type: ignore[call-overload]

        def add(record: Record) -> None:
            content = msgspec.msgpack.encode(record)
            packed.write(len(content).to_bytes(_LENGTH_BYTES) + content)

        yield add


def damaged() -> Invalid:
    return Invalid("the backup is damaged or cut short, so nothing was restored")


def read(source: IO[bytes]) -> Iterator[Record]:
    """The checksum is verified only as the last record is passed."""
    if (first := source.readline(100)) != _FIRST_LINE:
        if first.startswith(MAGIC) and first.endswith(b"\n"):
            raise Invalid("this backup is from a later Rowkeep: upgrade Rowkeep")
        raise Invalid("this is not a file that `rowkeep backup` wrote; for an export, use `rowkeep import`")
    decode = msgspec.msgpack.Decoder(Header | Lines | End).decode
    try:
        with zstd.ZstdFile(source) as packed:
            while prefix := packed.read(_LENGTH_BYTES):
                if (length := int.from_bytes(prefix)) > _LONGEST_RECORD:
                    raise damaged()
                yield decode(packed.read(length))
    except zstd.ZstdError, EOFError, msgspec.DecodeError, UnicodeError:
        raise damaged() from None
