"""A cheap look for what is new in a large folder: only where a subfolder's own time has changed."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from titerwatch.drivers.sources.listing import is_temporary, walk

SLICE = 100  # files between two looks at the notices, so that old files never delay a new one
FOLLOWED = 50
COARSE_CLOCK_SECONDS = 2.0  # some shares keep times no finer than this


class Glances:
    def __init__(self) -> None:
        self._names: dict[str, set[str]] = {}  # by folder, as at the last look
        self._times: dict[str, tuple[int, float]] = {}  # each folder's own time, and when it was first seen to be so
        self._followed: dict[str, None] = {}

    def walk(self, root: str, on_error: Callable[[OSError], None]) -> Iterator[list[str]]:
        """Yield every file, a slice at a time, and remember it."""
        self._names, self._times = {}, {}
        return self._walk(root.rstrip(os.sep) or root, on_error)

    def news(self) -> Iterator[list[str]]:
        """Yield the files that are new, and those that changed lately and so may again."""
        yield list(self._followed)
        for folder in list(self._names):
            with suppress(OSError):
                if self._has_changed(folder):
                    yield from self._new_in(folder)

    def follow(self, path: str) -> None:
        self._followed.pop(path, None)
        self._followed[path] = None
        if len(self._followed) > FOLLOWED:
            del self._followed[next(iter(self._followed))]

    def explain(self, path: str, exists: bool) -> None:
        """A change that came with a notice needs no listing."""
        folder, _, name = path.rpartition(os.sep)
        if folder in self._names:
            (self._names[folder].add if exists else self._names[folder].discard)(name)
            with suppress(OSError):
                self._times[folder] = os.stat(folder).st_mtime_ns, 0.0  # noqa: PTH116

    def _new_in(self, folder: str) -> Iterator[list[str]]:
        known, self._names[folder] = self._names[folder], set()
        with os.scandir(folder) as entries:
            while some := list(islice(entries, 10 * SLICE)):
                self._names[folder].update(entry.name for entry in some)
                new = [entry for entry in some if entry.name not in known and not is_temporary(entry.name)]
                yield [entry.path for entry in new]
                for entry in (entry for entry in new if entry.is_dir(follow_symlinks=False)):
                    yield from self._walk(entry.path, lambda _: None)

    def _walk(self, top: str, on_error: Callable[[OSError], None]) -> Iterator[list[str]]:
        entries = walk(top, on_error, self._enter)
        while some := list(islice(entries, SLICE)):
            for entry in some:
                self._names[entry.path.rpartition(os.sep)[0]].add(entry.name)
            yield [entry.path for entry in some]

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
