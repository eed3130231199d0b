"""The state folder: its lock and its store of models."""

import errno
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import psutil

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import MANIFEST_START, write_whole

JOURNAL_FILE = "journal.sqlite"
_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "webdav", "davfs", "ceph", "glusterfs", "lustre"),
    *("beegfs", "gpfs", "sshfs", "rclone", "s3fs", "gcsfuse", "gvfsd-fuse"),
}
_SHARE_DRIVE = re.compile(r"\\\\(\?\\UNC\\|[^?.])", re.IGNORECASE)  # \\server\share, but not the local \\?\C:


class BusyError(TiterwatchError):
    """Another process holds the state folder's lock."""


def share_mistake(state: Path) -> str | None:
    """Return why the state folder cannot be used, if it is on a network share."""
    folder = state.resolve()  # on Windows, this turns a mapped drive into its share's name
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    mounts.sort(key=lambda mount: len(mount.mountpoint))  # the last of those on one point hides the others
    kind = mounts[-1].fstype.removeprefix("fuse.") if mounts else ""
    if kind in _NETWORK_FILE_SYSTEMS or _SHARE_DRIVE.match(folder.drive):
        return (
            f"{state} is on a network share, where SQLite's locks do not hold and the journal could be damaged; "
            "put it on a disk of this computer, and use the share for `titerwatch backup`"
        )
    return None


@contextmanager
def locked(state: Path, as_owner: bool = False) -> Iterator[None]:
    """Hold the lock that lets one process at a time write to the state folder, or raise `BusyError` at once.

    With `as_owner`, another account is refused, since the daemon could not use the files that it would leave.
    """
    if mistake := share_mistake(state):
        raise TiterwatchError(mistake)
    state.mkdir(parents=True, exist_ok=True)
    journal = state / JOURNAL_FILE
    owned = journal if journal.exists() else state
    if as_owner and sys.platform != "win32" and owned.stat().st_uid != os.geteuid():
        raise PermissionError(errno.EPERM, "while its daemon is stopped, only its owner may change it", str(state))
    try:
        lock = filelock.FileLock(state / "lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise BusyError(f"{state}: another titerwatch is running on this state folder") from error
    with lock:
        yield


def model_path(state: Path, sha256: str) -> Path:
    """Return where the state folder keeps its copy of the model with this hash. An assay's is JSON."""
    assay = state / "models" / f"{sha256}.json"
    return assay if assay.exists() else assay.with_suffix(".onnx")


def keep_model(state: Path, content: bytes) -> str:
    """Store a model under its SHA-256, and return that. Workers load this copy, so the original can be replaced."""
    sha256 = hashlib.sha256(content).hexdigest()
    kept = model_path(state, sha256).with_suffix(".json" if content.startswith(MANIFEST_START) else ".onnx")
    if not kept.exists() or kept.read_bytes() != content:
        kept.parent.mkdir(exist_ok=True)
        write_whole(kept, content)
    return sha256
