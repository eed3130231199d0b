"""Turn a control system's writes to our server into commands. It may set only a monitor's batch and phase."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from asyncua import ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.address_space import AddressSpace, AttributeService

from titerwatch.daemon.commands.inbox import Submit
from titerwatch.daemon.commands.requests import OutcomeUnknownError
from titerwatch.daemon.commands.roles import includes
from titerwatch.daemon.commands.users import Users
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.plant.catalogue import Entry
from titerwatch.daemon.plant.declarations import MAX_NAME, declaration, name_in

_TYPES = {"Batch": str, "Phase": str, "BatchNumber": int}  # of what may be written


def is_writable(entry: Entry) -> bool:
    """Return whether a client with a login may set a variable."""
    return not entry.analyte and entry.name in _TYPES


class BatchWrites(AttributeService):  # type: ignore[misc]
    """Hands clients' writes to the daemon, so that they are carried out and audited as any other command is.

    A node never takes what a client writes. It shows what the journal then has.
    """

    def __init__(
        self,
        nodes: AddressSpace,
        state: Path,
        submit: Submit,
        entry_of: Callable[[ua.NodeId], Entry | None],
        refresh: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__(nodes)
        self._state, self._submit, self._entry_of, self._refresh = state, submit, entry_of, refresh

    async def write(self, params: ua.WriteParameters, user: User) -> list[ua.StatusCode]:
        """Carry out a request's writes, with one command for each monitor, and return a status for each."""
        if user.role == UserRole.Admin:  # only the server itself is
            return list(await super().write(params, user))
        writes = params.NodesToWrite
        refusals = [self._refusal(write, user) for write in writes]
        entries = [self._entry_of(write.NodeId) for write in writes]
        names: dict[str, dict[str, str]] = {}  # by monitor, and then by "Batch" or "Phase"
        for write, entry, refusal in zip(writes, entries, refusals, strict=True):
            if entry and not refusal:
                names.setdefault(entry.monitor, {})[entry.name.removesuffix("Number")] = name_in(
                    write.Value.to_python()
                )
        outcomes = {
            monitor: await asyncio.to_thread(self._declare, monitor, new, user) for monitor, new in names.items()
        }
        await self._refresh()
        return [
            ua.StatusCode(outcomes[entry.monitor] if entry and not refusal else refusal)
            for entry, refusal in zip(entries, refusals, strict=True)
        ]

    def _refusal(self, write: ua.WriteValue, user: User) -> int | None:
        """Return the status with which a write is refused; or None, if it is allowed."""
        entry, value = self._entry_of(write.NodeId), write.Value.to_python()
        refusal: int | None = None
        if write.NodeId not in self._aspace:
            refusal = ua.StatusCodes.BadNodeIdUnknown
        elif entry is None or not is_writable(entry) or write.AttributeId != ua.AttributeIds.Value:
            refusal = ua.StatusCodes.BadNotWritable
        elif not user.name or not includes(Users(self._state).role(user.name), "operator"):
            refusal = ua.StatusCodes.BadUserAccessDenied
        elif write.IndexRange or (write.Value.StatusCode and not write.Value.StatusCode.is_good()):
            refusal = ua.StatusCodes.BadWriteNotSupported
        elif type(value) is not _TYPES[entry.name] or len(name_in(write.Value.to_python())) > MAX_NAME:
            refusal = ua.StatusCodes.BadTypeMismatch
        return refusal

    def _declare(self, monitor: str, names: dict[str, str], user: User) -> int:
        """Have the daemon set a monitor's batch and phase, and return the status that says whether it has."""
        with JournalReader.open(self._state) as journal:
            command = declaration(journal, monitor, batch=names.get("Batch"), phase=names.get("Phase"))
        try:
            is_refused = command and self._submit(command, f"{user.name} (OPC UA)").is_refusal
        except OutcomeUnknownError:
            return int(ua.StatusCodes.BadInternalError)
        return int(ua.StatusCodes.BadInvalidState if is_refused else ua.StatusCodes.Good)
