"""How a command reaches the daemon: as a file in the state folder, whose owner the system vouches for."""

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
from titerwatch.core.files import write_whole
from titerwatch.daemon.config import Config
from titerwatch.daemon.control.actions import carry_out
from titerwatch.daemon.control.commands import Command, Reload, Reply
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.state import BusyError, locked
from titerwatch.daemon.status import read_heartbeat

FOLDER, PATIENCE_SECONDS, MAX_BYTES = "commands", 120.0, 256 * 2**20
RELOAD_SECONDS = 3.0  # for which a daemon can seem to be stopped
Submit = Callable[[Command, str], Reply]  # takes the user too


def account(path: Path | None = None) -> str:
    """The system account that owns a file, or that runs this process."""
    if sys.platform == "win32":
        return getpass.getuser()
    import pwd

    number = path.lstat().st_uid if path else os.getuid()
    try:
        return pwd.getpwuid(number).pw_name
    except KeyError:
        return f"uid {number}"


def send(config: Config, command: Command) -> list[str]:
    """Return the daemon's answer. If it is not running, do its work under its lock."""
    try:
        command = msgspec.msgpack.decode(content := msgspec.msgpack.encode(command), type=Command)
    except msgspec.ValidationError as error:
        raise TiterwatchError(_in_words(error)) from error
    if len(content) > MAX_BYTES:
        raise TiterwatchError(f"a command may hold {MAX_BYTES >> 20} MiB; name a larger model in the config instead")
    reply, started = None, time.monotonic()
    while reply is None:
        try:
            with locked(config.state, as_owner=True), Journal.open(config.state) as journal:
                reply = carry_out(command, account(), config, journal)
        except (BusyError, PermissionError) as error:  # the lock is held, or is another account's
            if read_heartbeat(config.state):
                reply = _ask(config.state, content)
            elif time.monotonic() - started > (PATIENCE_SECONDS if isinstance(error, BusyError) else RELOAD_SECONDS):
                raise
            time.sleep(0.05 * (reply is None))  # the daemon is starting, reloading or stopping
    if reply.is_refusal:
        raise TiterwatchError(reply.lines[0])
    return reply.lines


def reload(state: Path) -> None:
    """Return once the new config serves."""
    if (before := read_heartbeat(state)) is None:
        raise TiterwatchError(f"no daemon is running on {state}; a changed `state` takes a restart")
    deadline = time.monotonic() + 2 * PATIENCE_SECONDS
    reply = None
    while not reply or not (beat := read_heartbeat(state)) or beat.is_reloading:
        if (reply := reply or _ask(state, msgspec.msgpack.encode(Reload()))) and reply.is_refusal:
            raise TiterwatchError(reply.lines[0])
        if time.monotonic() > deadline or not psutil.pid_exists(before.pid):
            raise TiterwatchError("the daemon has not come back; see its log")
        time.sleep(0.05)
    if beat.config_problem:
        raise TiterwatchError(beat.config_problem)


def open_inbox(state: Path) -> None:
    """Members of the daemon's group may give commands. None can replace another's."""
    (state / FOLDER).mkdir(exist_ok=True)
    (state / FOLDER).chmod(0o1770)  # not setgid, which the systemd unit forbids


def serve_inbox(state: Path, submit: Submit) -> None:
    for path in sorted((state / FOLDER).glob("*.command")):
        with suppress(FileNotFoundError):  # its sender has given up
            status, user = path.lstat(), account(path)
            is_sound = stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and status.st_size <= MAX_BYTES
            content = path.read_bytes() if is_sound and abs(time.time() - status.st_mtime) < PATIENCE_SECONDS else b""
            path.unlink()
            try:
                reply = submit(msgspec.msgpack.decode(content, type=Command), user)
            except msgspec.DecodeError as error:
                reply = Reply([f"the command is stale, too large or from another release ({error})"], is_refusal=True)
            write_whole(path.with_suffix(".reply"), msgspec.msgpack.encode(reply), durable=False)
    for path in (state / FOLDER).glob("*.reply"):
        with suppress(FileNotFoundError):
            if time.time() - path.lstat().st_mtime > PATIENCE_SECONDS:
                path.unlink()


def _ask(state: Path, content: bytes) -> Reply | None:
    """None if the daemon has stopped without taking it."""
    path = state / FOLDER / secrets.token_hex(16)
    request, answer, deadline = (
        path.with_suffix(".command"),
        path.with_suffix(".reply"),
        time.monotonic() + PATIENCE_SECONDS,
    )
    try:
        write_whole(request, content, durable=False, mode=0o644)
        while not answer.exists():
            if time.monotonic() > deadline:
                raise TiterwatchError(
                    "the daemon does not answer; `titerwatch audit` shows whether the change was made"
                )
            if not read_heartbeat(state) and request.exists():
                return None
            time.sleep(0.02)
    finally:
        request.unlink(missing_ok=True)
    reply = msgspec.msgpack.decode(answer.read_bytes(), type=Reply)
    with suppress(PermissionError):
        answer.unlink()
    return reply


def _in_words(error: msgspec.ValidationError) -> str:
    rule, _, place = str(error).partition(" - at `$.")
    return f"{place.rstrip('`')}: " + ("it must not be empty" if "\\S" in rule else rule.lower())
