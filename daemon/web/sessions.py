"""The browsers' logins. They are kept in the state folder, so that a wall screen outlasts a restart."""

import hashlib
import logging
import secrets
import time
from pathlib import Path

import msgspec

from titerwatch.core.files import write_whole
from titerwatch.daemon.commands.users import Users

log = logging.getLogger(__name__)
FILE_NAME = "sessions.json"
MAX_SESSIONS = 1000  # one more ends the oldest


class Session(msgspec.Struct):
    """One browser's login."""

    user: str
    password: str  # a digest of its stored hash, so that a new password, or removal, ends the login
    last_change: float  # or the login itself, in seconds since 1970


class Sessions:
    """The file has only digests of the tokens, so reading it lets nobody in."""

    def __init__(self, state: Path, users: Users) -> None:
        self._path, self._users = state / FILE_NAME, users
        try:
            self._by_digest = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Session])
        except FileNotFoundError, msgspec.DecodeError:
            self._by_digest = {}

    def user(self, token: str, max_idle_seconds: float) -> str | None:
        """Return who has this token; or None if nobody has, or if their login has ended."""
        session = self._by_digest.get(_digest(token))
        if session is None or abs(time.time() - session.last_change) >= max_idle_seconds:
            return None
        return session.user if _digest(self._users.hashes().get(session.user, "")) == session.password else None

    def start(self, user: str, password_hash: str) -> str:
        """Begin a login, and return its token."""
        token = secrets.token_urlsafe(32)
        self._by_digest[_digest(token)] = Session(user, _digest(password_hash), time.time())
        if len(self._by_digest) > MAX_SESSIONS:
            del self._by_digest[next(iter(self._by_digest))]
        self._save()
        return token

    def renew(self, token: str) -> None:
        """Note that a login has just made a change."""
        self._by_digest[_digest(token)].last_change = time.time()
        self._save()

    def end(self, token: str) -> None:
        """End a login, if there is one with this token."""
        if self._by_digest.pop(_digest(token), None):
            self._save()

    def _save(self) -> None:
        """Replace the file. On a full disk, people must still be able to log in and answer its alarm."""
        try:
            write_whole(self._path, msgspec.json.encode(self._by_digest), mode=0o600)
        except OSError as error:
            log.warning("%s: %s, so a restart may forget a login or a logout", self._path, error.strerror)


def _digest(secret: str) -> str:
    """Return a hash from which the secret cannot be had."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
