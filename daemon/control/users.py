"""Who may log in to the page and the OPC UA server. Only salted hashes are kept, and not in the journal."""

import hashlib
import hmac
import secrets
import threading
import time
from pathlib import Path

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole

FILE_NAME, MIN_PASSWORD = "users.json", 8
FREE_TRIES, MAX_PAUSE_SECONDS = 5, 60.0


def hash_of(password: str, salt: str | None = None) -> str:
    if salt is None and len(password) < MIN_PASSWORD:
        raise TiterwatchError(f"a password needs {MIN_PASSWORD} characters")
    salt = salt or secrets.token_hex(16)
    key = hashlib.scrypt(password.encode(errors="replace"), salt=salt.encode(), n=2**15, r=8, p=1, maxmem=2**26)
    return f"scrypt:{salt}:{key.hex()}"


class Users:
    def __init__(self, state: Path) -> None:
        self._path, self._lock = state / FILE_NAME, threading.Lock()
        self._failures: dict[str, tuple[int, float]] = {}  # in a row, and when the next try is heard

    def hashes(self) -> dict[str, str]:
        return msgspec.json.decode(self._path.read_bytes(), type=dict[str, str]) if self._path.exists() else {}

    def set(self, name: str, password_hash: str | None) -> None:
        hashes = self.hashes()
        if hashes.pop(name, None) is None and password_hash is None:
            raise TiterwatchError(f"there is no user {name}")
        write_whole(
            self._path, msgspec.json.encode(hashes | ({name: password_hash} if password_hash else {})), mode=0o600
        )

    def verify(self, name: str, password: str) -> bool:
        """After a few wrong tries, a name is refused for a while that doubles each time."""
        with self._lock:
            known = self.hashes().get(name)
            count, heard_at = self._failures.get(name, (0, 0.0))
            is_right = hmac.compare_digest(hash_of(password, (known or ":none:").split(":")[1]), known or "")
            if not known or time.monotonic() < heard_at:
                return False
            pause = min(2.0 ** min(count - FREE_TRIES, 10), MAX_PAUSE_SECONDS) * (count + 1 >= FREE_TRIES)
            self._failures[name] = (0, 0.0) if is_right else (count + 1, time.monotonic() + pause)
            return is_right
