"""Read a lab's files in a process of its own, so that no file can slow the daemon down or end it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from titerwatch.core.errors import NotReadyError, TiterwatchError
from titerwatch.daemon.commands.lab.wanted import LabSheet, Wanted
from titerwatch.daemon.worker.messages import Status
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.source import Arrival, stamp_of

MAX_SECONDS = 300.0  # for one run of the process
_MAX_CAUSE = 200  # characters


class FileToRead(msgspec.Struct, frozen=True):
    """A file, and whether its writer may yet go on."""

    arrival: Arrival
    may_grow: bool


class Reading(msgspec.Struct, frozen=True):
    """What came of reading one file. With the status `later`, it had changed meanwhile."""

    status: Status
    cause: str | None = None
    sheet: LabSheet = msgspec.field(default_factory=LabSheet)


class _Request(msgspec.Struct, frozen=True):
    """What the process gets on its standard input."""

    files: list[FileToRead]
    wanted: Wanted
    settings: dict[str, Any]  # the `ReadSettings`, as JSON


class Reader:
    """Starts a process for each few files, and waits for it. Only `stop` may come from another thread."""

    def __init__(self, wanted: Wanted, settings: ReadSettings) -> None:
        self._wanted, self._settings = wanted, settings.model_dump(mode="json", exclude_defaults=True)
        self._process: subprocess.Popen[bytes] | None = None
        self.is_stopped = False

    def read(self, files: Sequence[FileToRead]) -> list[Reading]:
        """Return a reading for each file. If the process fails, they are tried singly, so that one takes the blame."""
        if self.is_stopped or not files:
            return [Reading("later")] * len(files)
        try:
            return msgspec.msgpack.decode(
                self._run(_Request(list(files), self._wanted, self._settings)), type=list[Reading]
            )
        except (OSError, subprocess.SubprocessError) as error:
            if len(files) > 1 or self.is_stopped:
                return [reading for file in files for reading in self.read([file])]
            return [Reading("not ready", f"could not be read: {str(error)[:_MAX_CAUSE]}")]

    def stop(self) -> None:
        """End any process that is reading, and start no more."""
        self.is_stopped = True
        if self._process:
            self._process.kill()

    def _run(self, request: _Request) -> bytes:
        """Return what a new process answers, or raise SubprocessError with the reason that it gives no answer."""
        pipe = subprocess.PIPE
        command = [sys.executable, "-P", "-m", __name__]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as self._process:
            try:
                answer, remarks = self._process.communicate(msgspec.msgpack.encode(request), MAX_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
                raise subprocess.SubprocessError(f"it takes more than {MAX_SECONDS:g} s") from None
        if self._process.returncode:
            last_remark = remarks.decode(errors="replace").strip().rpartition("\n")[2]
            raise subprocess.SubprocessError(last_remark or "its reader was stopped")
        return answer


def read_file(file: FileToRead, wanted: Wanted, settings: ReadSettings) -> Reading:
    """Return what a file holds, or the version that the arrival has kept. Only the reader's process calls this."""
    arrival, path = file.arrival, Path(os.fsdecode(file.arrival.path))
    if arrival.content:
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, path.name)).write_bytes(arrival.content)
            return _reading_of(copy, wanted, settings, file.may_grow)
    reading = _reading_of(path, wanted, settings, file.may_grow)
    try:
        is_as_offered = file.may_grow or stamp_of(path.stat()) == arrival.stamp
    except OSError:
        is_as_offered = False
    return reading if is_as_offered else Reading("later")


def _reading_of(path: Path, wanted: Wanted, settings: ReadSettings, may_grow: bool) -> Reading:
    """Return a file's values, or why it gives none."""
    from titerwatch.daemon.commands.lab.sheet_rows import lab_rows  # which takes numba

    try:
        sheet = lab_rows(path, wanted, settings, may_grow)
    except TiterwatchError as error:
        cause = str(error).removeprefix(f"{path}: ")
        return Reading("not ready" if isinstance(error, NotReadyError) else "unreadable", cause)
    if mixture := wanted.mixed_vessels(sheet.rows):
        return Reading("unreadable", f"{mixture}; say with the folder's `samples` which to take")
    return Reading("read", sheet=sheet)


def _serve() -> None:
    """Answer the request on standard input."""
    request = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=_Request)
    settings = ReadSettings.model_validate(request.settings)
    readings = [read_file(file, request.wanted, settings) for file in request.files]
    sys.stdout.buffer.write(msgspec.msgpack.encode(readings))


if __name__ == "__main__":
    _serve()
