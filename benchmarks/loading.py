"""Fills stores for the suites."""

from itertools import batched

from benchmarks.harness import sample_row


def key_of(number: int) -> str:
    return f"customer-{number:07d}"


def put_many(db, slug: str, numbers, revision: int = 0, extras=lambda number: {}) -> None:
    for chunk in batched(numbers, 1000, strict=False):
        db.transaction(
            [
                {"op": "put", "store": slug, "key": key_of(n), "data": sample_row(n, revision), **extras(n)}
                for n in chunk
            ]
        )
