"""Write our variables to the site's tags, for as long as one session lasts.

A controller may look between any two writes. So a quality that withdraws the values goes before them, and one that
vouches for them goes after, with the counter and the watchdog. A value that is not current is never written.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from asyncua import Client, ua

from titerwatch.daemon.plant.catalogue import Entry, Role
from titerwatch.daemon.plant.link.tags import Tag, TagError, tag_to_write
from titerwatch.daemon.plant.signals import Signal, Status

_GOOD_QUALITIES = "good", Status.Good.value
_NO_STATUS = "takes no status, so it shows an old value as good; write its analyte's QualityCode to a tag too"


@dataclass
class _Target:
    """A tag that we write, and what is known of it."""

    tag: Tag
    held: ua.Variant  # its value, as it was found or last written
    sent: Signal | None = None
    takes_status: bool = True  # many servers take nothing but a value


class TagWriter:
    """Writes each signal when it changes."""

    def __init__(self, client: Client, node_ids: Mapping[str, str], entries: Mapping[str, Entry]) -> None:
        """`node_ids` and `entries` are by path."""
        self._client, self._node_ids = client, node_ids
        self._entries = {path: entries[path] for path in node_ids}
        self._with_quality = {entry[:2] for entry in self._entries.values() if entry.variable.role is Role.QUALITY}
        self._targets: dict[str, _Target] = {}
        self._failed: dict[str, str] = {}  # by path: why the tag is missing, or its last write was refused
        self._unmarked: set[str] = set()  # the paths whose tags pass an old value off as good

    @property
    def problems(self) -> dict[str, str]:
        """Why each tag that does not show what it should does not, by path."""
        return dict.fromkeys(self._unmarked, _NO_STATUS) | self._failed

    async def look_for_missing(self) -> None:
        """Look for the tags that could not be used so far, and have the next round write all again.

        That retries what was refused, and mends a tag that a download to the controller has reset.
        """
        for path, node_id in self._node_ids.items():
            if target := self._targets.get(path):
                if path in self._failed or (target.sent and target.sent.status.is_current):
                    target.sent = None
                continue
            try:
                tag = await tag_to_write(self._client, node_id, self._entries[path].variable)
            except TagError as error:
                self._failed[path] = str(error)
            else:
                self._targets[path] = _Target(tag, held=tag.data.Value)
                self._failed.pop(path, None)

    async def write(self, signals: Mapping[str, Signal]) -> None:
        """Bring the tags up to date, in the order that keeps a controller from trusting a wrong value."""
        ours = {path: signals[path] for path in self._entries if path in signals}

        def with_role(*roles: Role) -> dict[str, Signal]:
            """Return the signals of the variables that have one of these roles."""
            return {path: signal for path, signal in ours.items() if self._entries[path].variable.role in roles}

        qualities = with_role(Role.QUALITY)
        vouching = {path: signal for path, signal in qualities.items() if signal.value in _GOOD_QUALITIES}
        await self._send({path: signal for path, signal in qualities.items() if path not in vouching})
        await self._send(with_role(Role.VALUE, Role.DETAIL))
        await self._send({path: self._unless_refused(path, signal) for path, signal in vouching.items()})
        pulses = with_role(Role.PULSE)
        await self._send(
            {path: pulses[path] for path in pulses if not self._has_failed(path, Role.VALUE, Role.QUALITY)}
        )

    def _unless_refused(self, path: str, quality: Signal) -> Signal:
        """Return a good quality; or a bad one, if a value that it would vouch for has not reached its tag."""
        if not self._has_failed(path, Role.VALUE):
            return quality
        return quality._replace(value="bad" if isinstance(quality.value, str) else Status.BadNoCommunication.value)

    def _has_failed(self, path: str, *roles: Role) -> bool:
        """Return whether a write with one of these roles has failed, for this path's analyte or else its monitor."""
        own = self._entries[path]
        return any(
            other.variable.role in roles and other.monitor == own.monitor and own.analyte in ("", other.analyte)
            for other in map(self._entries.__getitem__, self._failed)
        )

    async def _send(self, signals: Mapping[str, Signal]) -> None:
        """Write the signals that have changed in one request, and then once more those whose tags take no status."""
        writes = {}
        for path, signal in signals.items():
            target = self._targets.get(path)
            if target is None or target.sent == signal:
                continue
            target.sent = signal
            self._unmarked.discard(path)
            try:
                if (data := self._data_for(path, signal)) is not None:
                    writes[path] = data
            except TagError as error:
                self._failed[path] = str(error)
        if not writes:
            return
        node_ids = [self._targets[path].tag.node.nodeid for path in writes]
        outcomes = await self._client.uaclient.write_attributes(node_ids, list(writes.values()))
        again = {}
        for (path, data), outcome in zip(writes.items(), outcomes, strict=True):
            target = self._targets[path]
            if target.takes_status and await _has_dropped_status(target.tag, data, outcome):
                target.takes_status, target.sent = False, None
                again[path] = signals[path]
            elif outcome.is_good():
                target.held = data.Value
                self._failed.pop(path, None)
            else:
                self._failed[path] = f"refused a write ({outcome.name})"
        await self._send(again)

    def _data_for(self, path: str, signal: Signal) -> ua.DataValue | None:
        """Return what to write for a signal, if anything. For one that is not current, it is only a bad status."""
        target, entry = self._targets[path], self._entries[path]
        has_quality = entry[:2] in self._with_quality
        can_doubt = target.takes_status or has_quality
        if signal.value is not None and (signal.status is Status.Good or (signal.status.is_current and can_doubt)):
            variant = target.tag.variant(signal.value, entry.variable)
            return signal.data_value(variant) if target.takes_status else ua.DataValue(variant, StatusCode=None)
        # A good result may lack such a number as a forecast, and its quality must not vouch for an earlier one.
        is_extra = entry.variable.role is Role.VALUE and not entry.name.startswith("Value")
        if signal.status is Status.BadNoData and is_extra and not target.takes_status:
            return ua.DataValue(target.tag.no_number(entry.variable), StatusCode=None)
        if not can_doubt and entry.variable.role is Role.VALUE:
            self._unmarked.add(path)
        if not target.takes_status or target.held.Value is None:
            return None
        if signal.status is Status.UncertainLastUsableValue:  # what the tag holds need not be that last usable value
            signal = signal._replace(status=Status.BadNoCommunication)
        return signal.data_value(target.held)


async def _has_dropped_status(tag: Tag, written: ua.DataValue, outcome: ua.StatusCode) -> bool:
    """Return whether a server has refused a write for its status or time, or has taken it and left the tag good."""
    if not outcome.is_good():
        return bool(outcome.value == ua.StatusCodes.BadWriteNotSupported)
    if written.StatusCode.is_good():
        return False
    return bool((await tag.node.read_data_value(raise_on_bad_status=False)).StatusCode.is_good())
