"""Blanks a key's values wherever they outlive its row."""

from itertools import batched

from rowkeep.engine.documents import blanked, read_row
from rowkeep.storage import changes, replies
from rowkeep.storage.database import Connection


def purge(connection: Connection, store: int, key: str, up_to_revision: int) -> None:
    newest = changes.last_removal(connection, store, key, up_to_revision + 1)
    for revisions in batched(changes.of_key(connection, store, key, newest), 64, strict=False):
        records = list(changes.load(connection, store, revisions))
        for record in records:
            record.doc_before = record.doc_before and blanked(record.doc_before)
            record.doc_after = record.doc_after and blanked(record.doc_after)
        changes.rewrite(connection, records)
    in_replies = replies.rows_with_key(connection, store, key)
    old = [row for row in in_replies if read_row(row[4]).version <= up_to_revision]
    replies.rewrite_rows(connection, [(*row[:4], blanked(row[4])) for row in old])
