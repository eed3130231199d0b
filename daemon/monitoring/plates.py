"""Raise and clear the alarm for an assay's plate that has failed."""

from collections.abc import Sequence

from titerwatch.core.assay.results import plate_failure
from titerwatch.daemon.monitoring.book import AlarmHandle
from titerwatch.daemon.monitoring.readings import Answer


def follow_plates(answers: Sequence[Answer], alarm: AlarmHandle, is_late: bool) -> None:
    """Take the answers for one file. Each failed plate is news; a late one never touches an alarm that stands."""
    failures = dict.fromkeys(filter(None, (plate_failure(answer.results[0]) for answer in answers)))
    last = answers[-1]
    if failures and not (is_late and alarm.stands):
        alarm.replace(last.time, f"a plate of {last.file} has failed: {'; '.join(failures)}")
    elif not failures and not is_late:
        alarm.clear(last.time, f"the plate of {last.file} passes")
