"""A cheap look for what is new in a large folder: only where a subfolder's own time has changed."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from titerwatch.drivers.sources.listing import is_temporary, walk

FOLLOWED = 50
COARSE_CLOCK_SECONDS = 2.0  # some shares keep times no finer than this


class Glances:
    def __init__(self) -> None:
        self._names: dict[str, set[str]] = {}  # by folder, as at the last look
        self._times: dict[str, tuple[int, float]] = {}  # each folder's own time, and when it was first seen to be so
        self._followed: dict[str, None] = {}

    def walk(self, root: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
        """Yield every file, and remember it."""
        self._names, self._times = {}, {}
        return self._walk(root.rstrip(os.sep) or root, on_error)

    def news(self) -> Iterator[str]:
        """Yield the files that are new, and those that changed lately and so may again."""
        yield from list(self._followed)
        for folder, known in list(self._names.items()):
            with suppress(OSError):
                if self._has_changed(folder):
                    self._names[folder] = set(os.listdir(folder))  # noqa: PTH208
                    for path in (
                        folder + os.sep + name for name in self._names[folder] - known if not is_temporary(name)
                    ):
                        is_folder = os.path.isdir(path) and not os.path.islink(path)  # noqa: PTH112, PTH114
                        yield from self._walk(path, lambda _: None) if is_folder else [path]

    def follow(self, path: str) -> None:
        self._followed.pop(path, None)
        self._followed[path] = None
        if len(self._followed) > FOLLOWED:
            del self._followed[next(iter(self._followed))]

    def explain(self, path: str) -> None:
        """A change that came with a notice needs no listing."""
        folder, _, name = path.rpartition(os.sep)
        if folder in self._names:
            self._names[folder].add(name)
            with suppress(OSError):
                self._times[folder] = os.stat(folder).st_mtime_ns, 0.0  # noqa: PTH116

    def _walk(self, top: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
        for entry in walk(top, on_error, self._enter):
            self._names[entry.path.rpartition(os.sep)[0]].add(entry.name)
            yield entry.path

    def _enter(self, folder: str) -> None:
        parent, _, name = folder.rpartition(os.sep)
        self._names.get(parent, set()).add(name)
        self._names[folder] = set()
        self._has_changed(folder)

    def _has_changed(self, folder: str) -> bool:
        """A second change can hide behind the first one's time, so each gets one more look."""
        modified, (known, since) = os.stat(folder).st_mtime_ns, self._times.get(folder, (0, 0.0))  # noqa: PTH116
        is_settled = since and time.monotonic() - since > COARSE_CLOCK_SECONDS
        self._times[folder] = modified, time.monotonic() if modified != known else 0.0 if is_settled else since
        return modified != known or bool(is_settled)
