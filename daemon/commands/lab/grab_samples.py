"""When each grab sample was drawn. The marks are entries of the audit log. Times are in microseconds."""

from collections.abc import Sequence

from msgspec.structs import replace

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.text.names import sample_key
from titerwatch.daemon.commands.lab.joining import joined
from titerwatch.daemon.commands.requests import Sampled
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.times import MINUTE, SECOND, now, readable_time
from titerwatch.drivers.settings import CLOCK_SKEW_SECONDS

RERUNS = 120 * MINUTE  # after a sample's first analysis, in which more of its name are of the same sample


def sampling_times(journal: JournalReader, monitor: str) -> dict[str, int]:
    """Return when each of a monitor's marked samples was drawn, by the key of its name."""
    names = *journal.changes.former_names(monitor), monitor
    marks = [change for name in names for change in journal.changes.of_kind("sampled", name)]
    return {sample_key(mark.detail["sample"]): mark.detail["drawn"] for mark in marks}


def analyses_of(drawn: int, times: Sequence[int]) -> set[int]:
    """Return those times at which an analyser measured a marked sample, of all at which it measured one of its name.

    A name can be a vessel's, and come back each day. So only the nearest analysis counts, with its reruns.
    """
    nearest = min(times, key=lambda time: abs(time - drawn), default=0)
    if nearest < drawn - CLOCK_SKEW_SECONDS * SECOND:
        return set()
    return {time for time in times if nearest <= time <= nearest + RERUNS}


def mark(journal: Journal, monitor: str, command: Sampled, user: str) -> str:
    """Record that a sample was drawn, and return the reply. Giving a name another time takes a reason."""
    name, drawn = " ".join(command.sample.split()), command.time
    if drawn > now() + CLOCK_SKEW_SECONDS * SECOND:
        raise TiterwatchError(f"{readable_time(drawn)} is in the future; check the time and its zone")
    earlier = sampling_times(journal, monitor).get(sample_key(name))
    reply = f"{monitor}: {name} was drawn at {readable_time(drawn)}"
    if earlier == drawn:
        return reply
    if earlier is not None and not command.reason:
        fix = "give a new sample a name of its own, or give --at and --reason to correct the time"
        raise TiterwatchError(f"{monitor} has {name} already, drawn at {readable_time(earlier)}; {fix}")
    journal.changes.add(user, "sampled", monitor, {"sample": name, "drawn": drawn, "reason": command.reason})
    namesakes = [lab for lab in journal.lab.of_monitor(monitor) if sample_key(lab.sample) == sample_key(name)]
    analyses = analyses_of(drawn, [lab.analysed for lab in namesakes if lab.analysed])
    moved = [lab for lab in namesakes if lab.time != drawn and (lab.time == earlier or lab.analysed in analyses)]
    for lab in moved:  # withdrawn and stored anew, since InfluxDB knows a point by its time
        journal.lab.withdraw(lab, user)
        journal.lab.add(joined(journal, replace(lab, time=drawn, result=0, supersedes=None, user=user)))
    return f"{reply}; {len(moved)} lab value(s) move with it" if moved else reply
