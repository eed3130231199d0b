"""The state folder: its lock and its store of models."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole


class BusyError(TiterwatchError):
    """The state folder is locked."""


@contextmanager
def locked(state: Path) -> Iterator[None]:
    state.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(state / "lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise BusyError(f"{state}: another titerwatch is running on this state folder") from error
    with lock:
        yield


def model_path(state: Path, sha256: str) -> Path:
    return state / "models" / f"{sha256}.onnx"


def keep_model(state: Path, content: bytes) -> str:
    """Store a model under its hash. Workers load that copy, so the original can be replaced safely."""
    kept = model_path(state, sha256 := hashlib.sha256(content).hexdigest())
    if not kept.exists() or kept.read_bytes() != content:
        kept.parent.mkdir(exist_ok=True)
        write_whole(kept, content)
    return sha256
