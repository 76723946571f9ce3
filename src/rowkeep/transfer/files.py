"""Opens the files that transfers read and write."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO

from rowkeep.model.errors import Invalid, Unavailable

type File = str | os.PathLike[str] | IO[bytes]


def path_of(file: File) -> Path | None:
    return Path(file) if isinstance(file, str | os.PathLike) else None


def _binary(file: File, method: str) -> IO[bytes]:
    if isinstance(file, str | os.PathLike) or hasattr(file, "encoding") or not hasattr(file, method):
        raise Invalid("expected a file's path, or a file that is open in binary mode")
    return file


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """The file, to read and seek in. A pipe is copied first."""
    with ExitStack() as stack:
        try:
            stream = (
                stack.enter_context(path.open("rb")) if (path := path_of(file)) else _binary(file, "read")
            )
            if not stream.seekable():
                shutil.copyfileobj(stream, stream := stack.enter_context(TemporaryFile()))
            stream.seek(0)
        except OSError as error:
            raise Invalid(f"cannot read {file}: {error.strerror}") from None
        yield stream


@contextmanager
def created(file: File) -> Iterator[IO[bytes]]:
    """A file for its owner only, which takes its name once it is whole and on disk."""
    path = path_of(file)
    try:
        if path is None:
            yield _binary(file, "write")
        elif path.exists() and not path.is_file():  # a device or a pipe, which must not be replaced
            with path.open("wb") as stream:
                yield stream
        else:
            path = path.resolve()
            # Removed by hand, since on a full disk closing fails too, before the library would do it.
            draft = NamedTemporaryFile(dir=path.parent, prefix=".rowkeep-", delete=False)  # noqa: SIM115
            try:
                with draft:
                    yield draft.file
                    draft.flush()
                    os.fsync(draft.fileno())
                Path(draft.name).replace(path)
            finally:
                Path(draft.name).unlink(missing_ok=True)
            _sync_folder(path.parent)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Unavailable(f"cannot write {path or 'the file'}: {error.strerror}") from None


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
