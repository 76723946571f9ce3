"""Keys, slugs, tags and other short texts."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, TooLarge

# No slug holds a colon, so an id can never be mistaken for one.
STORE_ID_PREFIX = "store:"

_SLUG = re.compile(r"[A-Za-z0-9_.-]+")
_STORE_ID = re.compile(STORE_ID_PREFIX + "[0-9a-f]{12}")


def check_text(text: object, what: str, *, max_characters: int = 0, max_bytes: int = 0) -> str:
    """Non-empty text that both databases can hold."""
    if not isinstance(text, str):
        raise Invalid(f"{what} must be text, not {type(text).__name__}")
    if not text:
        raise Invalid(f"{what} must not be empty")
    if "\0" in text:
        raise Invalid(f"{what} must not contain NUL")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise Invalid(f"{what} is not valid Unicode") from None
    if 0 < max_bytes < size:
        raise TooLarge(f"{what} is {size:,} bytes; the limit is {max_bytes:,}", limit=max_bytes)
    if 0 < max_characters < len(text):
        raise TooLarge(
            f"{what} is {len(text):,} characters; the limit is {max_characters:,}", limit=max_characters
        )
    return str.__str__(text)  # plain, even if it came as a subclass


def check_key(key: object) -> str:
    # Short printable text is nearly every key, and can break none of the rules below.
    if type(key) is str and 0 < len(key) <= limits.KEY_BYTES // 4 and key.isprintable():
        return key
    if isinstance(key, int) and not isinstance(key, bool):
        if key.bit_length() > 4 * limits.KEY_BYTES:
            raise TooLarge(f"key is longer than {limits.KEY_BYTES:,} bytes", limit=limits.KEY_BYTES)
        key = str(int(key))
    return check_text(key, "key", max_bytes=limits.KEY_BYTES)


def check_name(name: object, what: str) -> str:
    return check_text(name, what, max_characters=limits.NAME_CHARACTERS)


def check_slug(slug: object, what: str = "a store's slug") -> str:
    slug = check_text(slug, what, max_characters=limits.SLUG_CHARACTERS)
    if not _SLUG.fullmatch(slug):
        raise Invalid(f"{what} may hold only letters, digits, '_', '-' and '.', which {slug!r} does not")
    if slug in (".", ".."):
        raise Invalid(f"{what} cannot be {slug!r}, which no URL can carry")
    return slug


@lru_cache(maxsize=4096)
def check_store(slug_or_id: str) -> str:
    return str.__str__(slug_or_id) if _STORE_ID.fullmatch(slug_or_id) else check_slug(slug_or_id)


def check_tags(tags: Iterable[str]) -> list[str]:
    """The tags as a set: sorted, each once."""
    distinct = sorted(set(tags))
    if len(distinct) > limits.TAGS:
        raise TooLarge(f"there are {len(distinct):,} tags; the limit is {limits.TAGS}", limit=limits.TAGS)
    return [check_text(tag, "a tag", max_characters=limits.TAG_CHARACTERS) for tag in distinct]
