"""A child process's tie to the daemon: a pipe that gives it its set-up, and that closes however the daemon goes."""

import os
import sys
import threading
from pathlib import Path


def follow_parent() -> bytes:
    """Return the line that the parent has written to standard input, and have this process end once that closes."""
    setup = sys.stdin.buffer.readline()
    # On Windows, a library that looks at standard input as it loads, as OpenBLAS does, would wait behind a thread that
    # reads it. So the pipe moves to a descriptor of its own.
    pipe = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    threading.Thread(target=_exit_on_close, args=[pipe], daemon=True).start()
    return setup


def _exit_on_close(pipe: int) -> None:
    """End this process when the pipe's other end closes."""
    os.read(pipe, 1)
    os._exit(0)
