"""The `priorities` of the config and of a monitor, which overrule the usual priority of each kind of alarm."""

from typing import Annotated

from pydantic import AfterValidator

from titerwatch.daemon.config.messages import suggestion
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.monitoring.kinds import KINDS, Priority


def _of_known_kinds(priorities: dict[str, Priority]) -> dict[str, Priority]:
    """Return the priorities, or refuse one whose key is neither a kind of alarm nor ANALYTE/KIND."""
    for name in priorities:
        if (kind := name.rpartition("/")[2]) not in KINDS:
            raise ValueError(f"there is no alarm {kind!r}; {suggestion(kind, KINDS)}")
    return priorities


Priorities = Annotated[dict[str, Priority], AfterValidator(_of_known_kinds)]


def stated_priority(priorities: Priorities, key: AlarmKey) -> Priority | None:
    """Return the priority that is given to this alarm's analyte and kind, or else to its kind."""
    return priorities.get(f"{key.analyte}/{key.kind}") or priorities.get(key.kind)
