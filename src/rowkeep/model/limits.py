"""The limits on what a caller may send or keep. Flows, imports and webhooks add their own."""

SLUG_CHARACTERS = 100
NAME_CHARACTERS = 200  # workflows, runs, tokens and store titles
KEY_BYTES = 2_000
DATA_BYTES = 4 * 2**20
DATA_DEPTH = 100
TAGS = 50
TAG_CHARACTERS = 100
BATCH_ITEMS = 1_000  # a page, `get_many` or a transaction
PAGE_BYTES = 32 * 2**20  # a page ends early, with a cursor, once it holds this much
BATCH_BYTES = 128 * 2**20  # of rows that one `get_many` or transaction reads and writes
REQUEST_BYTES = 32 * 2**20
DURATION_SECONDS = 100 * 365.25 * 86_400
WAIT_SECONDS = 25
PATH_BYTES = 1_000
INDEXES = 20
INDEXED_PATH_BYTES = 200
FILTER_CONDITIONS = 200
SCHEMA_BYTES = 256 * 2**10
VIOLATIONS = 1_000  # listed in one error
IDEMPOTENCY_KEY_CHARACTERS = 255
LARGEST_COUNT = 2**53  # versions, offsets and caps stay exact in JavaScript

DEFAULT_ROW_CAP = 100_000
DEFAULT_HISTORY_BYTES = 256 * 2**20
REPLY_SECONDS = 86_400
RETRY_REPLY_SECONDS = 900  # for the keys that the HTTP client makes up for its own retries
RUN_RECORD_SECONDS = 30 * 86_400
LOCK_WAIT_SECONDS = 10  # for the database's write lock
QUEUED_WRITES = 10_000  # in one process; more are refused as overload
