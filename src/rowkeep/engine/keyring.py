"""Seals and opens sensitive values with AES-256-GCM.

Values are sealed with a data key, and the data keys are stored wrapped by the secret key. So one
commit can move a whole database to a new secret key, and no crash leaves it between two.
"""

import hmac
import os
from collections.abc import Iterable
from copy import replace
from typing import TYPE_CHECKING

from rowkeep.engine import documents
from rowkeep.engine.secret_key import KEY_BYTES, SecretKey
from rowkeep.model.errors import SecretKeyError
from rowkeep.model.paths import Path, format_path, parse_path, value_at, with_value
from rowkeep.model.rows import Row
from rowkeep.model.values import MASK, MISSING, decode, encode
from rowkeep.storage import keys
from rowkeep.storage.database import Connection, Source
from rowkeep.storage.stores import new_id

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_ID_BYTES = 6
_NONCE_BYTES = 12


class _Cipher:
    def __init__(self, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self.key = key
        self._aes: AESGCM = AESGCM(key)

    def seal(self, plain: bytes, context: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, plain, context)

    def open(self, sealed: bytes, context: bytes) -> bytes | None:
        from cryptography.exceptions import InvalidTag

        try:
            return self._aes.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context)
        except InvalidTag, ValueError:
            return None


class Keyring:
    def __init__(self, secret_key: SecretKey) -> None:
        self.secret_key = secret_key
        self._ciphers: dict[int, _Cipher] = {}

    def _unwrap(self, records: list[keys.KeyRecord]) -> bytes:
        """Opens every data key, and returns the secret key that did it."""
        for candidate in self.secret_key.candidates():
            wrapper = _Cipher(candidate)
            opened = {key_id: wrapper.open(wrapped, encode(key_id)) for _, key_id, wrapped in records}
            if all(opened.values()):
                self._ciphers |= {key_id: _Cipher(key) for key_id, key in opened.items() if key}
                return candidate
        raise SecretKeyError(
            f"the key in {self.secret_key.origin} is not the one that this database's secrets need"
        )

    def verify(self, source: Source) -> None:
        """Raises if the database has secrets that the secret key does not open."""
        if records := keys.load(source):
            self._unwrap(records)

    def current_key(self, connection: Connection) -> int:
        """The id of the data key to seal with, made on first use. Ask after locking the store."""
        records = keys.load(connection)
        if not records:
            return self._add_key(connection, 0, self.secret_key.candidates(create=True)[0])
        if records[-1][1] not in self._ciphers:
            self._unwrap(records)
        return records[-1][1]

    def _add_key(self, connection: Connection, generation: int, secret: bytes) -> int:
        key_id, key = new_id(), os.urandom(KEY_BYTES)
        keys.add(connection, (generation, key_id, _Cipher(secret).seal(key, encode(key_id))))
        self._ciphers[key_id] = _Cipher(key)
        return key_id

    def rotate(self, connection: Connection, new_secret: bytes) -> None:
        """Wraps every data key with `new_secret`, and adds a fresh one for all later writes."""
        records = keys.load(connection)
        # The old key stays beside the new one until this transaction is known to have committed.
        self.secret_key.use(new_secret, *([self._unwrap(records)] if records else []))
        wrapper = _Cipher(new_secret)
        rewrapped = [
            (generation, key_id, wrapper.seal(self._ciphers[key_id].key, encode(key_id)))
            for generation, key_id, _ in records
        ]
        self._add_key(connection, len(records), new_secret)
        keys.rewrap(connection, rewrapped)

    def _cipher(self, source: Source, key_id: int) -> _Cipher | None:
        if key_id not in self._ciphers:
            self.verify(source)
        return self._ciphers.get(key_id)

    def digest(self, source: Source, text: bytes) -> bytes:
        """A hash that cannot be used to test guesses at a secret in `text`. It outlasts rotations."""
        cipher = self._cipher(source, keys.load(source)[0][1])
        assert cipher
        return hmac.digest(hmac.digest(cipher.key, b"fingerprints", "sha256"), text, "sha256")

    def seal(self, key_id: int, store: int, row: Row, paths: Iterable[Path]) -> tuple[Row, bytes]:
        """The masked row and its document."""
        data, sealed = row.data, {}
        for path in paths:
            if (value := value_at(data, path)) is not MISSING:
                name = format_path(path)
                context = encode((store, row.key, name))
                sealed[name] = key_id.to_bytes(_ID_BYTES) + self._ciphers[key_id].seal(encode(value), context)
                data = with_value(data, path, MASK)
        masked = replace(row, data=data, masked=list(sealed))
        return masked, documents.write_row(masked, sealed or None)

    def reveal(self, source: Source, store: int, row: Row, doc: bytes) -> Row:
        """The row that `doc` holds, with its secrets in clear."""
        data, sealed = row.data, documents.read_sealed(doc)
        for name, value in sealed.items():
            cipher = self._cipher(source, int.from_bytes(value[:_ID_BYTES]))
            plain = cipher.open(value[_ID_BYTES:], encode((store, row.key, name))) if cipher else None
            if plain is None:
                raise SecretKeyError(f"{name!r} of row {row.key!r} does not decrypt: it was altered or moved")
            data = with_value(data, parse_path(name), decode(plain))
        return replace(row, data=data, masked=[name for name in row.masked if name not in sealed])
