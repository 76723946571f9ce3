"""Reads the small JSON and YAML files that users hand over."""

import json
from pathlib import Path

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, TooLarge


def decode_text(content: bytes, origin: str) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{origin}, line {line}: this is not UTF-8; save the file as UTF-8") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            content = stream.read(limits.REQUEST_BYTES + 1)
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None
    if len(content) > limits.REQUEST_BYTES:
        raise TooLarge(f"{path} is larger than {limits.REQUEST_BYTES:,} bytes", limit=limits.REQUEST_BYTES)
    return decode_text(content, str(path))
