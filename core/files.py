"""Whole files: written so that a reader or a power cut never sees half of one, and read within a limit."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from titerwatch.core.errors import TiterwatchError

MAX_MODEL_BYTES = 2**30
MANIFEST_START = b"{"  # of a model file that has no graph; no ONNX file starts so
_USUAL_MODE = 0o666  # which the umask then narrows
# Windows refuses to replace or remove a file that is open, as in a virus scanner, and to open one that is going.
IN_USE_SECONDS = 2.0 if sys.platform == "win32" else 0.0
_IN_USE_POLL_SECONDS = 0.005


def model_bytes(path: Path | str) -> bytes:
    """Return the content of a model file, or refuse one that is missing, too large or no ordinary file."""
    file = Path(path)
    try:
        if file.exists() and not file.is_file():
            raise TiterwatchError(f"{path}: is a folder or a device, not a file")
        if file.stat().st_size > MAX_MODEL_BYTES:
            raise TiterwatchError(f"{path}: is larger than the limit of {MAX_MODEL_BYTES >> 20} MiB for a model")
        return file.read_bytes()
    except OSError as error:
        raise TiterwatchError(f"{path}: {error.strerror}") from error


def when_free[Outcome](use_file: Callable[[], Outcome]) -> Outcome:
    """Return what a use of a file gives. On Windows, wait a while for another process to let go of that file."""
    deadline = time.monotonic() + IN_USE_SECONDS
    while True:
        try:
            return use_file()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_IN_USE_POLL_SECONDS)


def remove_file(path: Path) -> None:
    """Remove a file, if it is there, once no other process has it open."""
    when_free(lambda: path.unlink(missing_ok=True))


def write_whole(path: Path, *content: bytes | memoryview, durable: bool = True, mode: int | None = None) -> None:
    """Write the pieces of content to a file that appears all at once. The keywords are those of `writing_whole`."""
    with writing_whole(path, durable, mode) as file:
        file.writelines(content)


@contextmanager
def writing_whole(path: Path, durable: bool = True, mode: int | None = None) -> Iterator[BinaryIO]:
    """Give a file to write to, which appears all at once at the end, by being written beside its place and renamed.

    Without `durable`, a power cut may lose the file. `mode` gives it exactly these permissions, whatever the umask.
    """
    partial = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode or _USUAL_MODE)) as file:
            if mode:
                partial.chmod(mode)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        when_free(lambda: partial.replace(path))
    finally:
        remove_file(partial)
