"""A batch's report for the command line: read at one moment, summed up in a few lines, and saved."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole
from titerwatch.core.text.units import readable
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.report.building import batch_report
from titerwatch.daemon.report.page import duration, render
from titerwatch.daemon.report.records import Report
from titerwatch.daemon.report.spans import counted
from titerwatch.daemon.times import readable_time


def read_report(config: Config, batch: str, monitors: Sequence[str]) -> Report:
    """Return a batch's report as the journal has it now, whether or not the daemon runs."""
    monitors = [monitor for name in monitors for monitor in config.monitors_called(name)]
    with JournalReader.open(config.state) as journal, journal.snapshot():
        return batch_report(config, journal, batch, monitors)


def file_name(report: Report) -> str:
    """Return a name for the report's file, which stays in its folder whatever the batch is called."""
    return f"{re.sub(r'[^\w.-]+', '_', report.batch).lstrip('.-')[:60] or 'batch'}.html"


def write_report(report: Report, out: Path) -> None:
    """Write the report as HTML or as JSON, whichever the file's name says."""
    if out.suffix.lower() not in (".html", ".htm", ".json") or out.is_dir():
        raise TiterwatchError(f"{out}: name a file that ends in .html or .json")
    if not out.parent.is_dir():
        raise TiterwatchError(f"{out}: the folder {out.parent} does not exist")
    is_json = out.suffix.lower() == ".json"
    write_whole(out, msgspec.json.encode(report.public()) + b"\n" if is_json else render(report))


def summary(report: Report) -> Iterator[str]:
    """Yield a line about the batch, then for each monitor one about its exceptions and one for each end value."""
    end = f"to {readable_time(report.end)}" if report.state == "ended" else f"and is {report.state}"
    yield f"Batch {report.batch} is from {readable_time(report.start)} {end}"
    yield from report.notes
    for part in report.monitors:
        name = part.monitor
        exceptions = [counted(sum(alarm.monitor == name for alarm in report.alarms), "alarm")]
        if part.seconds_out_of_specification:
            exceptions.append(f"{duration(part.seconds_out_of_specification)} out of specification")
        if part.seconds_unwatched:
            exceptions.append(f"{duration(part.seconds_unwatched)} unwatched")
        if disagreeing := sum(lab.disagrees and lab.monitor == name for lab in report.lab):
            exceptions.append(f"{counted(disagreeing, 'lab value')} in disagreement")
        if changes := sum(not change.routine and change.monitor == name for change in report.changes):
            exceptions.append(counted(changes, "change"))
        yield f"{name}: {', '.join(exceptions)}"
        for analyte in report.analytes:
            if analyte.monitor == name and (last := analyte.end_value):
                series = " of ".join(filter(None, [analyte.analyte, analyte.source]))
                value = last.bound or readable(last.value or 0.0)
                yield f"{name}: {series} was last {value} {analyte.unit}".rstrip() + f", {last.quality}"
