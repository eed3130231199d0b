"""Have a process of its own do what needs a model or a reader of files, since the daemon's own loads neither.

`workflows/errands.py` is the other end.
"""

import asyncio
import subprocess
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands.requests import Name, Step, Time, Words

MAX_SECONDS = 120
_COMMAND = [sys.executable, "-P", "-m", "titerwatch.workflows.errands"]
FileName = Annotated[str, msgspec.Meta(max_length=200)]


class _Errand(msgspec.Struct, frozen=True, tag_field="do", tag=str.lower):
    """An errand travels with its class's name, in lower case, under the key `do`."""


class Explain(_Errand, frozen=True):
    """Compute a result again, and say which bands make its T² and Q."""

    result: Time


class Curve(_Errand, frozen=True):
    """Read again the plate that an assay's result is from."""

    result: Time


class Compare(_Errand, frozen=True):
    """Hold a monitor's candidate in shadow against its live model, and both against the lab."""

    monitor: Name


class ReadSheet(_Errand, frozen=True):
    """Read a lab sheet, and store nothing."""

    monitor: Name
    file: FileName
    content: bytes


class TestModel(_Errand, frozen=True):
    """Test the model that a step would bring in, and give the `Deploy` command for that step."""

    monitor: Name
    step: Step
    reason: Words
    force: bool = False
    file: FileName = ""
    content: bytes = b""


Errand = Explain | Curve | Compare | ReadSheet | TestModel


class Outcome(msgspec.Struct):
    """What an errand has found, as JSON; or why it was refused."""

    found: msgspec.Raw = msgspec.Raw(b"null")
    refusal: str | None = None


class Errands:
    """Runs errands in turn, to leave the workers their cores. Those for a change never wait behind a reader's."""

    def __init__(self, config_file: Path) -> None:
        self._command = [*_COMMAND, str(config_file)]
        self._readers_turn, self._changes_turn = asyncio.Lock(), asyncio.Lock()

    async def run(self, errand: Errand, is_abandoned: Callable[[], Awaitable[bool]]) -> bytes:
        """Return what an errand finds, as JSON. Raise TiterwatchError if it is refused or fails."""
        async with self._changes_turn if isinstance(errand, ReadSheet | TestModel) else self._readers_turn:
            if await is_abandoned():  # as by someone who leafs through plates, and wants only the last
                raise TiterwatchError("nobody waits for this any more")
            outcome = await asyncio.to_thread(self._outcome_of, msgspec.json.encode(errand))
        if outcome.refusal:
            raise TiterwatchError(outcome.refusal)
        return bytes(outcome.found)

    def _outcome_of(self, request: bytes) -> Outcome:
        """Start the process, and wait for its answer."""
        try:
            done = subprocess.run(self._command, input=request, stdout=subprocess.PIPE, timeout=MAX_SECONDS, check=True)
        except subprocess.TimeoutExpired:
            return Outcome(refusal=f"this takes more than {MAX_SECONDS} s, so use the command line for it")
        except subprocess.CalledProcessError:
            return Outcome(refusal="titerwatch failed on this; the daemon's log has the cause")
        return msgspec.json.decode(done.stdout, type=Outcome)
