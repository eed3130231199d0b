"""Write a file so that a reader, or a power cut, never sees half of it."""

import os
from pathlib import Path


def write_whole(path: Path, *content: bytes | memoryview, durable: bool = True, mode: int = 0o666) -> None:
    """Write beside the destination and rename. Without `durable`, a power cut may lose the file."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
