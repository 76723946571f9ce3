"""Tokens: making, listing, revoking and recognising them."""

import os
import time
from hashlib import sha256

from rowkeep.engine.batch import Batch
from rowkeep.engine.core import Core
from rowkeep.model.callers import SCOPES, Caller
from rowkeep.model.catalogue import Access, NewToken, TokenInfo, TokenList
from rowkeep.model.errors import Conflict, Forbidden, NotFound, Unauthorized
from rowkeep.model.operations.admin import CreateToken, DescribeAccess, ListTokens, RevokeToken
from rowkeep.model.results import Applied
from rowkeep.model.rows import Writer
from rowkeep.model.times import from_micros
from rowkeep.model.values import decode, encode
from rowkeep.storage import stores, tokens
from rowkeep.storage.database import Source

_TRUSTED_SECONDS = 0.5  # keeps revocation within a second on every server
_REMEMBERED_TOKENS = 10_000


def hash_token(token: str) -> bytes:
    # A token is 256 random bits, so a slow hash would add nothing.
    return sha256(token.encode(errors="replace")).digest()


def _describe(record: tokens.TokenRecord) -> TokenInfo:
    return TokenInfo(
        record.id, record.name, decode(record.scopes), decode(record.stores), from_micros(record.created_at)
    )


def _is_within(caller: Caller, slugs: list[str] | None) -> bool:
    return caller.stores is None or (slugs is not None and caller.stores.issuperset(slugs))


def create_token(core: Core, caller: Caller, op: CreateToken) -> NewToken:
    if not _is_within(caller, op.stores):
        raise Forbidden("a token cannot make a wider one: name only stores that this one may use")
    text = f"rk_{os.urandom(32).hex()}"
    scopes = [scope for scope in SCOPES if scope in op.scopes]
    slugs = op.stores and sorted(set(op.stores))

    def create(batch: Batch) -> NewToken:
        if any(each.name == op.name for each in tokens.in_workspace(batch.connection, caller.workspace)):
            raise Conflict(f"there is a token named {op.name!r} already")
        token_id = f"token:{stores.new_id():012x}"
        stores.add_workspace(batch.connection, caller.workspace, batch.micros)
        record = tokens.TokenRecord(
            hash_token(text), token_id, caller.workspace, op.name, encode(scopes), encode(slugs), batch.micros
        )
        tokens.add(batch.connection, record)
        return NewToken(token_id, op.name, scopes, slugs, batch.now, text)

    return core.alone([], create)


def _visible(source: Source, caller: Caller) -> list[tokens.TokenRecord]:
    return [
        each
        for each in tokens.in_workspace(source, caller.workspace)
        if _is_within(caller, decode(each.stores))
    ]


def list_tokens(core: Core, caller: Caller, op: ListTokens) -> TokenList:
    return TokenList(list(map(_describe, _visible(core.database, caller))))


def revoke_token(core: Core, caller: Caller, op: RevokeToken) -> Applied:
    def revoke(batch: Batch) -> Applied:
        for record in _visible(batch.connection, caller):
            if op.name in (record.name, record.id):
                tokens.remove(batch.connection, record.hash)
                return Applied(True)
        raise NotFound(f"there is no token {op.name!r}")

    return core.alone([], revoke)


def describe_access(core: Core, caller: Caller, op: DescribeAccess) -> Access:
    scopes = [scope for scope in SCOPES if scope in caller.scopes]
    return Access(
        caller.workspace,
        caller.writer.token,
        scopes,
        None if caller.stores is None else sorted(caller.stores),
    )


class Authenticator:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._recent: dict[str, tuple[float, Caller]] = {}

    def remembered(self, token: str) -> Caller | None:
        """The token's caller if it was checked a moment ago. Never blocks."""
        until, caller = self._recent.get(token, (0.0, None))
        return caller if time.monotonic() < until else None

    def check(self, token: str) -> Caller:
        asked_at = time.monotonic()
        caller = self.check_hash(hash_token(token))
        if len(self._recent) >= _REMEMBERED_TOKENS:
            self._recent.clear()
        self._recent[token] = (asked_at + _TRUSTED_SECONDS, caller)
        return caller

    def check_hash(self, token_hash: bytes) -> Caller:
        record = tokens.find(self._source, token_hash)
        if record is None:
            raise Unauthorized("the token is unknown, or has been revoked")
        info = _describe(record)
        scopes = frozenset(SCOPES if "admin" in info.scopes else info.scopes)
        slugs = None if info.stores is None else frozenset(info.stores)
        return Caller(record.workspace, scopes, slugs, record.id, Writer(token=record.name))

    def forget(self) -> None:
        self._recent.clear()
