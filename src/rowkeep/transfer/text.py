"""A file as lines of text."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import IO

import charset_normalizer

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, TooLarge
from rowkeep.transfer.reading import Reading, Unreadable

# A row's largest data, with every character of it escaped.
LINE_CHARACTERS = 8 * limits.DATA_BYTES

_SAMPLE_BYTES = 2**16
_MOST_CHAOS = 0.2  # beyond which charset_normalizer takes a reading for gibberish
_UNDECODED = re.compile("[\ud800-\udfff]")


def _sample(source: IO[bytes]) -> bytes:
    """The first block that is not plain ASCII, ending between two characters."""
    source.seek(0)
    block = next((each for each in iter(partial(source.read, _SAMPLE_BYTES), b"") if not each.isascii()), b"")
    while not block[-2:].isascii() and len(block) < 2 * _SAMPLE_BYTES and (more := source.read(2)):
        block += more
    return block


def find_encoding(source: IO[bytes]) -> str:
    # Valid Unicode is never passed over for a code page, however odd its text looks.
    matches = charset_normalizer.from_bytes(
        _sample(source), threshold=100, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    )
    for match in sorted(matches, key=lambda match: match.encoding == "cp1252"):
        if match.encoding != "cp1252" or match.chaos <= _MOST_CHAOS:
            return match.encoding.replace("_", "-")
    raise Invalid("the file is not text in UTF-8, UTF-16 or Windows-1252; name its encoding with --encoding")


def read_lines(reading: Reading, longest: int = LINE_CHARACTERS) -> Iterator[str]:
    """From the start of the file, with their line ends."""
    encoding = reading.summary.encoding
    reading.source.seek(0)
    try:
        # Escaped and not refused, so that the line with the bad byte can be named.
        text = io.TextIOWrapper(reading.source, encoding, "surrogateescape", newline="")
    except LookupError, ValueError:
        raise Invalid(f"there is no text encoding {encoding!r}") from None
    number = 0
    wrong = f"this is not {encoding} text; name the file's encoding with --encoding"
    try:
        for number, line in enumerate(iter(partial(text.readline, longest), ""), 1):
            if len(line) == longest:
                raise Unreadable(number, TooLarge(f"the limit for a line is {longest:,} characters"))
            if not line.isascii():
                line = line.removeprefix("\ufeff") if number == 1 else line
                if _UNDECODED.search(line):
                    raise Unreadable(number, wrong)
            if number == 1 and "\0" in line:
                raise Unreadable(number, wrong)
            yield line
    except UnicodeError:
        raise Unreadable(number + 1, wrong) from None
    finally:
        if not text.closed:
            text.detach()  # or it would close the file
