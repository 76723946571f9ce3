"""The secret key: where it comes from, and how it wraps the data keys."""

import os
from base64 import b64decode, urlsafe_b64encode
from contextlib import suppress
from pathlib import Path

from rowkeep.model.errors import SecretKeyError

VARIABLE = "ROWKEEP_SECRET_KEY"
KEY_BYTES = 32


def generate_key() -> str:
    """A new secret key, as text."""
    return urlsafe_b64encode(os.urandom(KEY_BYTES)).decode()


def parse_keys(text: str, origin: str) -> list[bytes]:
    """One key, or several between commas or lines: during a rotation both old and new are tried."""
    with suppress(ValueError):
        keys = [b64decode(part, altchars=b"-_", validate=True) for part in text.replace(",", " ").split()]
        if keys and all(len(key) == KEY_BYTES for key in keys):
            return keys
    raise SecretKeyError(f"{origin} does not hold a valid secret key; `rowkeep generate-key` prints one")


class SecretKey:
    """The key that was given or is in the environment, or else the one in a file beside a SQLite database."""

    def __init__(self, given: str | None, database_path: Path | None) -> None:
        self._given = given or os.environ.get(VARIABLE)
        self.file = Path(f"{database_path}.key") if database_path and not self._given else None
        self.origin = str(self.file or ("secret_key" if given else VARIABLE))

    def candidates(self, *, create: bool = False) -> list[bytes]:
        """The file is read each time, since another process may have rotated the key."""
        if self.file and create and not self.file.exists():
            with suppress(FileExistsError):  # another process was quicker
                self.write_file(generate_key(), overwrite=False)
        try:
            text = self.file.read_text("utf-8-sig", errors="replace") if self.file else self._given
        except OSError as error:
            raise SecretKeyError(
                f"cannot read {self.file} ({error.strerror}), and {VARIABLE} is not set"
            ) from None
        if text is None:
            raise SecretKeyError(f"sensitive fields need {VARIABLE}; `rowkeep generate-key` prints a new one")
        return parse_keys(text, self.origin)

    def use(self, *keys: bytes) -> None:
        """Makes these the keys to try from now on."""
        text = "\n".join(urlsafe_b64encode(key).decode() for key in keys)
        if self.file:
            self.write_file(text, overwrite=True)
        else:
            self._given = text

    def write_file(self, text: str, *, overwrite: bool) -> None:
        """Whole or not at all, and on disk before anything is encrypted with it."""
        assert self.file
        draft = Path(f"{self.file}.{os.urandom(4).hex()}")
        try:
            draft.touch(0o600, exist_ok=False)
            with draft.open("w") as stream:
                stream.write(text + "\n")
                stream.flush()
                os.fsync(stream.fileno())
            (os.replace if overwrite else os.link)(draft, self.file)
            if os.name == "posix":
                folder = os.open(self.file.parent, os.O_RDONLY)
                os.fsync(folder)
                os.close(folder)
        except FileExistsError:
            raise
        except OSError as error:
            raise SecretKeyError(f"cannot write {self.file}: {error.strerror}") from None
        finally:
            draft.unlink(missing_ok=True)
