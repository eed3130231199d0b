"""How a command reaches the daemon: as a file in the state folder, whose owner the system vouches for.

The sender calls `send`, which leaves NAME.command and waits for NAME.reply. The daemon's loop calls `serve_inbox`.
"""

import getpass
import os
import secrets
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import when_free, write_whole
from titerwatch.daemon.commands.actions import carry_out
from titerwatch.daemon.commands.requests import (
    Command,
    OutcomeUnknownError,
    QuestionError,
    Reload,
    Reply,
    WithdrawnError,
)
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.heartbeat import read_heartbeat
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.state import BusyError, locked

FOLDER = "commands"
MAX_BYTES = 256 * 2**20
PATIENCE_SECONDS = 120.0  # for a command to begin
RELOAD_SECONDS = 3.0  # for which a daemon that takes up a new config can seem to be stopped
RETRY_SECONDS = 0.05
POLL_SECONDS = 0.02
Submit = Callable[[Command, str], Reply]  # carries out a command in the name of a user


def account(path: Path | None = None) -> str:
    """Return the name of the system account that owns a file or, with no file, that runs this process."""
    if sys.platform == "win32":
        return getpass.getuser()
    import pwd

    number = path.lstat().st_uid if path else os.getuid()
    try:
        return pwd.getpwuid(number).pw_name
    except KeyError:
        return f"uid {number}"


def send(config: Config, command: Command) -> Reply:
    """Have a command carried out, and return the reply. A refusal is raised as an error."""
    content = msgspec.msgpack.encode(command)
    try:
        command = msgspec.msgpack.decode(content, type=Command)  # only decoding checks the fields' limits
    except msgspec.ValidationError as error:
        raise TiterwatchError(_in_words(error)) from error
    if len(content) > MAX_BYTES:
        raise TiterwatchError(f"a command may hold {MAX_BYTES >> 20} MiB; name a larger model in the config instead")
    reply = _carry_out_or_ask(config, command, content)
    if reply.questions:
        raise QuestionError(reply.questions)
    if reply.is_refusal:
        raise TiterwatchError(reply.lines[0])
    return reply


def _carry_out_or_ask(config: Config, command: Command, content: bytes) -> Reply:
    """Carry out a command under the daemon's lock if the daemon is stopped, and otherwise give it to the daemon."""
    started = time.monotonic()
    while True:
        try:
            with locked(config.state, as_owner=True), Journal.open(config.state) as journal:
                return carry_out(command, account(), config, journal)
        except (BusyError, PermissionError) as error:  # the lock is held, or is another account's
            patience = PATIENCE_SECONDS if isinstance(error, BusyError) else RELOAD_SECONDS
            if heartbeat := read_heartbeat(config.state):
                if reply := _ask(config.state, heartbeat.pid, content):
                    return reply
            elif time.monotonic() - started > patience:
                raise
        time.sleep(RETRY_SECONDS)  # the daemon is starting, reloading or stopping


def reload(state: Path) -> None:
    """Have the running daemon read its config again, and return once the new one serves. Raise if it does not."""
    if (before := read_heartbeat(state)) is None:
        raise TiterwatchError(f"no daemon is running on {state}; a changed `state` takes a restart")
    deadline = time.monotonic() + 2 * PATIENCE_SECONDS

    def pause() -> None:
        """Wait a moment, unless there is no more hope."""
        if time.monotonic() > deadline or not psutil.pid_exists(before.pid):
            raise TiterwatchError("the daemon has not come back; see its log")
        time.sleep(RETRY_SECONDS)

    while (reply := _ask(state, before.pid, msgspec.msgpack.encode(Reload()))) is None:
        pause()
    if reply.is_refusal:
        raise TiterwatchError(reply.lines[0])
    while (heartbeat := read_heartbeat(state)) is None or heartbeat.is_reloading:
        pause()
    if heartbeat.config_problem:
        raise TiterwatchError(heartbeat.config_problem)


def open_inbox(state: Path) -> None:
    """Make the folder of commands. Members of the daemon's group may write to it, but none can replace another's."""
    (state / FOLDER).mkdir(exist_ok=True)
    (state / FOLDER).chmod(0o1770)  # not setgid, which the systemd unit forbids


def serve_inbox(state: Path, submit: Submit) -> None:
    """Carry out each waiting command and leave its reply. Remove the replies that nobody has fetched."""
    for path in sorted((state / FOLDER).glob("*.command")):
        try:
            content, user = _take(path)
        except FileNotFoundError:  # its sender has withdrawn it
            continue
        try:
            command = msgspec.msgpack.decode(content, type=Command)
        except msgspec.DecodeError as error:
            reply = Reply([f"the command is stale, too large or from another release ({error})"], is_refusal=True)
        else:
            reply = submit(command, user)
        write_whole(path.with_suffix(".reply"), msgspec.msgpack.encode(reply), durable=False)
    for path in (state / FOLDER).glob("*.reply"):
        with suppress(FileNotFoundError, PermissionError):  # on Windows, its sender may be reading it
            if time.time() - path.lstat().st_mtime > PATIENCE_SECONDS:
                path.unlink()


def _take(request: Path) -> tuple[bytes, str]:
    """Remove a command's file, and return its content and its owner. A stale or unsound file has no content."""
    status, user = request.lstat(), account(request)
    is_sound = stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and status.st_size <= MAX_BYTES
    is_fresh = abs(time.time() - status.st_mtime) < PATIENCE_SECONDS
    content = request.read_bytes() if is_sound and is_fresh else b""
    when_free(request.unlink)
    return content, user


def _withdraw(request: Path) -> bool:
    """Remove a command's file, and return whether that came before the daemon's `_take`. Only one of the two can."""
    try:
        when_free(request.unlink)
    except FileNotFoundError:
        return False
    return True


def _ask(state: Path, pid: int, content: bytes) -> Reply | None:
    """Give the daemon a command, and return its reply; or None if the daemon has stopped without taking it."""
    request = state / FOLDER / f"{secrets.token_hex(16)}.command"
    answer = request.with_suffix(".reply")
    write_whole(request, content, durable=False, mode=0o644)
    try:
        is_late = _await(answer, is_hopeful=lambda: read_heartbeat(state) is not None)
    finally:
        is_withdrawn = _withdraw(request)
    if is_withdrawn and is_late:
        raise WithdrawnError
    if is_withdrawn:
        return None
    _await(answer, is_hopeful=lambda: psutil.pid_exists(pid))  # a long command holds up the heartbeat
    if not answer.exists():
        raise OutcomeUnknownError
    reply = msgspec.msgpack.decode(when_free(answer.read_bytes), type=Reply)
    with suppress(PermissionError):
        answer.unlink()
    return reply


def _await(answer: Path, is_hopeful: Callable[[], bool]) -> bool:
    """Wait until the answer is there or there is no more hope of it. Return whether patience ran out first."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not answer.exists() and is_hopeful():
        if time.monotonic() > deadline:
            return True
        time.sleep(POLL_SECONDS)
    return False


def _in_words(error: msgspec.ValidationError) -> str:
    """Return msgspec's complaint about a command's field as `field: what is wrong`."""
    rule, _, place = str(error).partition(" - at `$.")
    fix = "it must not be empty" if "\\S" in rule else rule.lower()
    return f"{place.rstrip('`')}: {fix}"
