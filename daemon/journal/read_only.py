"""Open a journal for reading, also in a folder that cannot be written to."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

from titerwatch.core.errors import TiterwatchError


def sqlite_uri(path: PurePath) -> str:
    """Return the URI of an absolute path. SQLite refuses one with a host, so a share's name stays in its path."""
    text = path.as_posix()
    return f"file://{'' if text.startswith('/') else '/'}{quote(os.fsencode(text), safe='/:')}"


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Give a connection that cannot change the journal.

    SQLite shares a journal through two files beside it, which a daemon removes when it stops. A reader that may not
    make them has to read without locks, and finds out afterwards whether a daemon has written in the meantime.
    """
    if not path.exists():
        raise TiterwatchError(f"{path}: there is no journal yet; `titerwatch run` starts one")
    before = path.stat()
    is_unlocked = not _may_make_files_beside(path) and not path.with_name(f"{path.name}-wal").exists()
    address = f"{sqlite_uri(path.absolute())}?mode=ro&immutable={int(is_unlocked)}"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as connection:
            yield connection
    finally:
        if is_unlocked and path.stat().st_mtime_ns != before.st_mtime_ns:
            raise TiterwatchError(f"{path} was changed while it was being read; try again")


def _may_make_files_beside(path: Path) -> bool:
    """Return whether this account can make SQLite's files, and the journal's owner could then use them."""
    is_another_account = sys.platform != "win32" and os.geteuid() not in (0, path.stat().st_uid)  # root's are handed on
    return os.access(path.parent, os.W_OK) and not is_another_account
