"""Whole files: written so that a reader or a power cut never sees half of one, and read within a limit."""

import os
from pathlib import Path

from titerwatch.core.errors import TiterwatchError

MAX_MODEL_BYTES = 2**30


def model_bytes(path: Path | str) -> bytes:
    try:
        if not (file := Path(path)).is_file() and file.exists():
            raise TiterwatchError(f"{path}: is a folder or a device, not a file")
        if file.stat().st_size > MAX_MODEL_BYTES:
            raise TiterwatchError(f"{path}: is larger than the limit of {MAX_MODEL_BYTES >> 20} MiB for a model")
        return file.read_bytes()
    except OSError as error:
        raise TiterwatchError(f"{path}: {error.strerror}") from error


def write_whole(path: Path, *content: bytes | memoryview, durable: bool = True, mode: int | None = None) -> None:
    """Write beside the destination and rename. Without `durable`, a power cut may lose the file."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as file:
            if mode:
                partial.chmod(mode)  # whatever the umask
            file.writelines(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
