"""Who may log in to the page and the OPC UA server. Only salted hashes are kept, and not in the journal.

A change of a user must happen together with its entry in the audit log, though the two are in different files. So
`users.json` first gets the hashes from both before and after the change, and the journal's commit decides which count.
"""

import hashlib
import hmac
import os
import sys
from contextlib import suppress
from pathlib import Path

import argon2
import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole
from titerwatch.daemon.commands.requests import Role
from titerwatch.daemon.commands.roles import role_of
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Change

FILE_NAME = "users.json"
MIN_PASSWORD = 8  # characters


def hash_of(password: str) -> str:
    """Return a new password's salted Argon2id hash."""
    if len(password) < MIN_PASSWORD:
        raise TiterwatchError(f"a password needs {MIN_PASSWORD} characters")
    return argon2.PasswordHasher().hash(password.encode(errors="replace"))


def is_password(password: str, stored: str) -> bool:
    """Return whether a stored hash, of Argon2 or of scrypt, was made from this password."""
    secret = password.encode(errors="replace")
    try:
        if stored.startswith("scrypt:"):
            _, salt, key = stored.split(":")
            derived = hashlib.scrypt(secret, salt=salt.encode(), n=2**15, r=8, p=1, maxmem=2**26)
            return hmac.compare_digest(derived, bytes.fromhex(key))
        return argon2.PasswordHasher().verify(stored, secret)
    except argon2.exceptions.VerificationError, ValueError:  # the wrong password, or a damaged hash
        return False


class _Staged(msgspec.Struct, array_like=True):
    """What the file holds while a change waits for its commit."""

    change_id: int
    change_time: int  # since the id of a change that was rolled back is used again
    before: dict[str, str]
    after: dict[str, str]


class Users:
    """The logins of one state folder. Each call reads the file anew, so a change holds at once."""

    def __init__(self, state: Path) -> None:
        self._state, self._path = state, state / FILE_NAME

    def hashes(self) -> dict[str, str]:
        """Return each user's password hash, as of the last change that the journal has."""
        stored = self._read()
        if not isinstance(stored, _Staged):
            return stored
        with JournalReader.open(self._state) as journal:
            committed = {(change.id, change.time) for change in journal.changes.of_kind("user")}
        return stored.after if (stored.change_id, stored.change_time) in committed else stored.before

    def role(self, name: str) -> Role:
        """Return a user's role."""
        with JournalReader.open(self._state) as journal:
            return role_of(journal, name)

    def stage(self, name: str, password_hash: str | None, change: Change) -> None:
        """Set a user's hash, or with None remove the user, from the moment that `change` is committed."""
        before = self.hashes()
        after = {user: stored for user, stored in before.items() if user != name}
        if password_hash is not None:
            after[name] = password_hash
        try:
            self._write(_Staged(change.id, change.time, before=before, after=after))
        except OSError as error:
            raise TiterwatchError(f"{self._path}: {error.strerror}") from error

    def tidy(self) -> None:
        """Drop the hashes that do not count, once the change is committed or rolled back."""
        with suppress(OSError):  # the file means the same either way
            if isinstance(self._read(), _Staged):
                self._write(self.hashes())

    def _read(self) -> dict[str, str] | _Staged:
        """Return what the file holds: each user's hash, or a change that may not be committed yet."""
        if not self._path.exists():
            return {}
        stored: dict[str, str] | _Staged = msgspec.json.decode(self._path.read_bytes(), type=dict[str, str] | _Staged)
        return stored

    def _write(self, stored: dict[str, str] | _Staged) -> None:
        """Replace the file, so that no power cut can undo that and keep a later commit."""
        write_whole(self._path, msgspec.json.encode(stored), mode=0o600)
        if sys.platform != "win32":
            folder = os.open(self._state, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
