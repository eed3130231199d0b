"""The state folder: its lock and its store of models."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole


@contextmanager
def locked(state: Path) -> Iterator[None]:
    state.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(state / "lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise TiterwatchError(f"{state}: another titerwatch is running on this state folder") from error
    with lock:
        yield


def keep_model(state: Path, path: Path) -> Path:
    """Copy a model into the store under its hash. Workers load the copy, so the original can be replaced safely."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise TiterwatchError(f"{path}: {error.strerror}") from error
    kept = state / "models" / f"{hashlib.sha256(content).hexdigest()}.onnx"
    if not kept.exists() or kept.read_bytes() != content:
        kept.parent.mkdir(exist_ok=True)
        write_whole(kept, content)
    return kept
