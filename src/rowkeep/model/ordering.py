"""One order over all values, as bytes, so that Python, both databases and cursors agree on it.

The order is null, false, true, numbers, text by code point, times, lists and maps, and last no value.
"""

import struct
import sys
from base64 import b64decode, urlsafe_b64encode
from datetime import datetime
from typing import Any

import msgspec

from rowkeep.model.errors import Invalid
from rowkeep.model.names import check_key
from rowkeep.model.times import to_micros
from rowkeep.model.values import MISSING

ABSENT = b"\x07"

type Position = tuple[bytes, str]  # a row's sort bytes and its key

_LARGEST_FLOAT = int(sys.float_info.max)


def sort_bytes(value: Any) -> bytes:
    """Equal for values that are the `same`, and otherwise ordered as they are."""
    kind = type(value)
    if kind is str:
        return b"\x04" + str.encode(value)
    if kind is int or kind is float:
        return b"\x03" + _number_bytes(value)
    if value is MISSING:
        return ABSENT
    if value is None:
        return b"\x01"
    if kind is bool:
        return b"\x02" + bytes([value])
    if isinstance(value, datetime):
        return b"\x05" + _number_bytes(to_micros(value))
    members = value if kind is list else [part for name in sorted(value) for part in (name, value[name])]
    encoded = b"".join(len(member).to_bytes(4) + member for member in map(sort_bytes, members))
    return b"\x06" + bytes([kind is dict]) + encoded


def _number_bytes(number: float) -> bytes:
    """The nearest double, then whatever a big integer has over or under it."""
    nearest = float(max(-_LARGEST_FLOAT, min(_LARGEST_FLOAT, number))) + 0.0  # adding drops the sign of -0.0
    bits = int.from_bytes(struct.pack(">d", nearest))
    head = (bits ^ (2**64 - 1 if nearest < 0 else 2**63)).to_bytes(8)
    if nearest == number:
        return head + b"\x01"
    rest = int(number) - int(nearest)
    size = (abs(rest).bit_length() + 7) // 8
    tail = size.to_bytes(2) + abs(rest).to_bytes(size)
    return head + (b"\x02" + tail if rest > 0 else b"\x00" + bytes(255 - byte for byte in tail))


def write_cursor(sort: str, position: Position) -> str:
    return urlsafe_b64encode(msgspec.msgpack.encode((sort, *position))).decode().rstrip("=")


def read_cursor(sort: str, cursor: str) -> Position:
    try:
        packed = b64decode(cursor + "=" * (-len(cursor) % 4), altchars=b"-_", validate=True)
        its_sort, value, key = msgspec.msgpack.decode(packed, type=tuple[str, bytes, str])
        check_key(key)
    except ValueError, msgspec.DecodeError:
        raise Invalid("cursor is not one that a listing returned") from None
    if its_sort != sort:
        raise Invalid("cursor comes from a listing with another sort")
    return value, key
