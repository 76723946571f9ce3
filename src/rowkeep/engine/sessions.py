"""The console's sign-in links and sessions. They live in the database, so every server knows them."""

from secrets import token_urlsafe

from rowkeep.engine.batch import Batch
from rowkeep.engine.engine import Engine
from rowkeep.engine.tokens import hash_token
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Unauthorized
from rowkeep.model.times import to_micros
from rowkeep.storage import sessions

LINK_SECONDS = 15 * 60
SESSION_SECONDS = 12 * 3_600


def _add(batch: Batch, kind: sessions.Kind, token_hash: bytes | None) -> str:
    secret, seconds = token_urlsafe(), LINK_SECONDS if kind == "link" else SESSION_SECONDS
    sessions.remove_expired(batch.connection, batch.micros)
    record = sessions.SessionRecord(hash_token(secret), kind, token_hash, batch.micros + seconds * 10**6)
    sessions.add(batch.connection, record)
    return secret


def new_link_code(engine: Engine) -> str:
    return engine.core.alone([], lambda batch: _add(batch, "link", None))


def start_with_token(engine: Engine, token: str) -> str:
    """The secret of a session that may do what the token may, for as long as the token stands."""
    engine.authenticator.check(token)
    return engine.core.alone([], lambda batch: _add(batch, "session", hash_token(token)))


def start_with_link(engine: Engine, code: str) -> str:
    """Uses the link up. Whoever started the server has the database itself, so the session may do all."""
    database, link = engine.core.database, hash_token(code)
    spent = Unauthorized("this link has been used already, or has expired; sign in with a token")
    if not sessions.find(database, link, "link", to_micros(database.now())):
        raise spent  # before the write lock, which a stranger should never get to hold

    def trade(batch: Batch) -> str:
        if not sessions.find(batch.connection, link, "link", batch.micros, batch.connection.for_update):
            raise spent
        sessions.remove(batch.connection, link)
        return _add(batch, "session", None)

    return engine.core.alone([], trade)


def caller_of(engine: Engine, secret: str) -> Caller:
    database = engine.core.database
    record = sessions.find(database, hash_token(secret), "session", to_micros(database.now()))
    if record is None:
        raise Unauthorized("you are not signed in")
    return Caller() if record.token_hash is None else engine.authenticator.check_hash(record.token_hash)


def end(engine: Engine, secret: str) -> None:
    engine.core.alone([], lambda batch: sessions.remove(batch.connection, hash_token(secret)))
