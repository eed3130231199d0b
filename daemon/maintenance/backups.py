"""Copy the state folder while the daemon runs, and bring a copy back."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands import users
from titerwatch.daemon.commands.inbox import account
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.maintenance.verification import breaks
from titerwatch.daemon.state import JOURNAL_FILE, locked

_BESIDE_THE_JOURNAL = (
    "models/*.onnx",
    "models/*.json",
    "images/*.npz",
    users.FILE_NAME,
)  # the other files that a backup has
_FOLDER_MODE = 0o750  # its owner's group may read a backup, and nobody else


def back_up(config_file: Path, state: Path, backup: Path) -> list[str]:
    """Copy the state folder and the config into a new folder, and return what is wrong with the copy.

    The folder gets its name last, so a backup that was interrupted cannot be taken for a whole one.
    """
    if backup.exists():
        raise TiterwatchError(f"{backup} already exists; name a new folder")
    with _staging_folder(backup.absolute().parent) as staged:
        _copy_state(state, staged)
        _copy_durably(config_file, staged / "titerwatch.yaml")
        findings = _findings(staged)
        staged.rename(backup)
    return findings


def restore(backup: Path, state: Path, force: bool) -> list[str]:
    """Copy a backup into a state folder that has no journal, and return what is wrong with the backup.

    One that is not intact takes `force`. The journal comes last, so a restore that was interrupted can be repeated.
    """
    if not (backup / JOURNAL_FILE).is_file():
        raise TiterwatchError(f"{backup} is no backup: it has no {JOURNAL_FILE}")
    with locked(state, as_owner=True):
        if existing := sorted(state.glob(f"{JOURNAL_FILE}*")):
            raise TiterwatchError(f"{existing[0]} would be overwritten; move the folder {state} aside first")
        findings = _findings(backup)
        if findings and not force:
            raise TiterwatchError(f"{backup} is not intact: {findings[0]}. --force restores it as it is")
        with _staging_folder(state) as staged:
            _copy_state(backup, staged)
            with Journal.open(staged) as journal, journal.transaction():
                detail = {"from": str(backup.absolute()), "last_ids": journal.deliveries.last_ids()}
                journal.changes.add(account(), "restore", "", detail)
                journal.deliveries.start_over()  # the outputs may have been sent corrections that the backup lacks
            for file in (*_files_beside_journal(staged), staged / JOURNAL_FILE):
                target = state / file.relative_to(staged)
                target.parent.mkdir(exist_ok=True)
                file.replace(target)
    return findings


def _findings(folder: Path) -> list[str]:
    """Return a line for each thing in a copy of the state folder that is not as it was written."""
    with JournalReader.open(folder) as journal:
        return list(breaks(folder, journal))


@contextmanager
def _staging_folder(parent: Path) -> Iterator[Path]:
    """Give an empty, hidden folder inside `parent`, from which a rename is atomic. What is left in it is removed."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".titerwatch-", dir=parent) as temporary:
        staged = Path(temporary, "state")
        staged.mkdir(mode=_FOLDER_MODE)
        yield staged


def _files_beside_journal(folder: Path) -> list[Path]:
    """Return the models, images and logins that a state folder or a backup has."""
    return [file for pattern in _BESIDE_THE_JOURNAL for file in folder.glob(pattern)]


def _copy_state(source: Path, target: Path) -> None:
    """Copy a state folder. The journal goes first, since a model or an image is on disk before a commit names it."""
    with JournalReader.open(source) as journal:
        journal.copy_to(target / JOURNAL_FILE)
    for file in _files_beside_journal(source):
        with suppress(FileNotFoundError):  # retention has just removed it
            _copy_durably(file, target / file.relative_to(source))


def _copy_durably(source: Path, target: Path) -> None:
    """Copy a file with its permissions, and wait until it is on the disk."""
    target.parent.mkdir(exist_ok=True)
    with source.open("rb") as original, target.open("wb") as copy:
        shutil.copymode(source, target)
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
