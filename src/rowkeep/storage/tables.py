"""The stored format, and the migrations that lead to it.

Times are microseconds since 1970. A `doc` is a row as JSON text, with its sensitive values sealed.
A dialect fills in `{text}` (ordered by code point), `{blob}`, and `{clustered}` (for tables of small rows).
"""

from rowkeep.model.errors import Invalid
from rowkeep.storage.database import Connection, Insert, Source

_FORMAT_1 = """
CREATE TABLE rk_meta (name {text} PRIMARY KEY, value BIGINT NOT NULL) {clustered};

CREATE TABLE rk_workspaces (name {text} PRIMARY KEY, run_url {text}, created_at BIGINT NOT NULL) {clustered};

CREATE TABLE rk_tokens (
    hash {blob} PRIMARY KEY, id {text} NOT NULL, workspace {text} NOT NULL, name {text} NOT NULL,
    scopes {blob} NOT NULL, stores {blob} NOT NULL, created_at BIGINT NOT NULL, UNIQUE (workspace, name)
);

-- The console's sign-in links and sessions, by the hash of their secret.
CREATE TABLE rk_sessions (
    hash {blob} PRIMARY KEY, kind {text} NOT NULL,
    token_hash {blob}, -- null for the server's own link, and the session that it starts
    expires_at BIGINT NOT NULL
);

CREATE TABLE rk_keys (generation BIGINT PRIMARY KEY, id BIGINT NOT NULL UNIQUE, wrapped {blob} NOT NULL);

-- A deleted store keeps its row here, under a new id, so that its revisions are never used again.
CREATE TABLE rk_stores (
    workspace {text} NOT NULL, slug {text} NOT NULL, id BIGINT NOT NULL UNIQUE,
    settings_id BIGINT, -- changes with the settings; null once the store is deleted
    revision BIGINT NOT NULL, row_count BIGINT NOT NULL,
    logged_bytes BIGINT NOT NULL, -- of all changes ever logged
    trimmed BIGINT NOT NULL, -- changes up to this revision are gone
    pulse BIGINT NOT NULL, -- counts commits, for those who wait
    webhooks BIGINT NOT NULL, history_micros BIGINT NOT NULL, history_bytes BIGINT NOT NULL,
    created_at BIGINT NOT NULL, PRIMARY KEY (workspace, slug)
) {clustered};

CREATE TABLE rk_settings (store BIGINT PRIMARY KEY, settings {blob} NOT NULL);

-- Deleted stores whose rows are still being removed.
CREATE TABLE rk_trash (store BIGINT PRIMARY KEY);

CREATE TABLE rk_rows (
    store BIGINT NOT NULL, key {text} NOT NULL,
    due BIGINT, -- the earliest deadline of the row or a field
    ends BIGINT, -- when the whole row is gone
    attempts BIGINT NOT NULL, doc {blob} NOT NULL, PRIMARY KEY (store, key)
);
CREATE INDEX rows_due ON rk_rows (due, store, ends) WHERE due IS NOT NULL;

-- Tags and declared indexes.
CREATE TABLE rk_entries (
    store BIGINT NOT NULL, path {text} NOT NULL, value {blob} NOT NULL, key {text} NOT NULL,
    PRIMARY KEY (store, path, value, key)
) {clustered};

-- A key's changes form a chain through `previous`, which spares every write an index by key.
CREATE TABLE rk_changes (
    store BIGINT NOT NULL, revision BIGINT NOT NULL, previous BIGINT, at BIGINT NOT NULL,
    logged_bytes BIGINT NOT NULL, -- the store's total before this change
    type {text} NOT NULL, key {text} NOT NULL, workflow {text}, run {text}, token {text},
    doc_after {blob}, doc_before {blob}, PRIMARY KEY (store, revision)
);
CREATE INDEX changes_removals ON rk_changes (store, key, revision) WHERE doc_after IS NULL;

CREATE TABLE rk_leases (
    store BIGINT NOT NULL, key {text} NOT NULL,
    token {text}, -- null while a release's delay runs
    expires_at BIGINT NOT NULL, PRIMARY KEY (store, key)
) {clustered};
CREATE INDEX leases_expiry ON rk_leases (expires_at);

CREATE TABLE rk_replies (
    id {blob} PRIMARY KEY, expires_at BIGINT NOT NULL, fingerprint {blob} NOT NULL, reply {blob} NOT NULL
);
CREATE INDEX replies_expiry ON rk_replies (expires_at);

-- The rows in a reply stand apart from it, so that purging and encrypting can reach them by key.
CREATE TABLE rk_reply_rows (
    reply {blob} NOT NULL, place BIGINT NOT NULL, store BIGINT NOT NULL, key {text} NOT NULL,
    doc {blob} NOT NULL, PRIMARY KEY (reply, place)
);
CREATE INDEX reply_rows_keys ON rk_reply_rows (store, key, reply, place);

CREATE TABLE rk_runs (
    workspace {text} NOT NULL, run {text} NOT NULL, workflow {text}, started_at BIGINT NOT NULL,
    finished_at BIGINT, status {text}, token_id {text}, record {blob}, PRIMARY KEY (workspace, run)
);
-- The condition always holds. It keeps a planner from using this index to look up one run.
CREATE INDEX runs_order ON rk_runs (workspace, started_at, run) WHERE run > '';
CREATE INDEX runs_age ON rk_runs (started_at);

CREATE TABLE rk_run_stores (
    workspace {text} NOT NULL, run {text} NOT NULL, store BIGINT NOT NULL,
    first_revision BIGINT NOT NULL, last_revision BIGINT NOT NULL, written_at BIGINT NOT NULL,
    PRIMARY KEY (workspace, run, store)
) {clustered};

CREATE TABLE rk_webhooks (
    id {text} PRIMARY KEY, store BIGINT NOT NULL, url {text} NOT NULL, types {blob} NOT NULL, prefix {text},
    secret {text} NOT NULL, created_at BIGINT NOT NULL,
    delivered BIGINT NOT NULL, -- later changes are kept for it, unless it has failed
    failed BIGINT NOT NULL, attempts BIGINT NOT NULL, last_error {text}, next_attempt_at BIGINT,
    owner {text}, owned_until BIGINT -- the process that is delivering
);
CREATE INDEX webhooks_store ON rk_webhooks (store)
"""

# Each step takes the tables from one format to the next. A released step never changes.
_MIGRATIONS = (_FORMAT_1,)
FORMAT = len(_MIGRATIONS)

_SET_META = Insert.into("rk_meta", "name value", on="name", update="value")


def read_meta(source: Source, name: str) -> int:
    found = source.query("SELECT value FROM rk_meta WHERE name = ?", (name,))
    return int(found[0][0]) if found else 0


def write_meta(connection: Connection, name: str, value: int) -> None:
    connection.insert(_SET_META, [(name, value)])


def clear_meta(connection: Connection, name: str, if_value: int) -> None:
    connection.execute("DELETE FROM rk_meta WHERE name = ? AND value = ?", (name, if_value))


def check_format(found: int) -> None:
    if found > FORMAT:
        raise Invalid(
            f"this database has format {found}, and this Rowkeep knows only {FORMAT}: upgrade Rowkeep"
        )


def migrate(connection: Connection, found: int, **types: str) -> None:
    """Brings tables of format `found` (0 for none) up to date. The caller holds a lock."""
    check_format(found)
    for step in _MIGRATIONS[found:]:
        for statement in step.format(**types).split(";\n"):
            connection.execute(statement)
    write_meta(connection, "format", FORMAT)
