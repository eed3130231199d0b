"""Commands about batches: to change one, to list them, and to report on one."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from titerwatch.cli import options as shared
from titerwatch.cli.control import Correction, Since, Until, send_command
from titerwatch.cli.output import AsJson, print_json, print_records, printable, tell
from titerwatch.core.errors import TiterwatchError

if TYPE_CHECKING:
    from titerwatch.daemon.commands.requests import BatchChange

BatchName = Annotated[str, Argument(metavar="BATCH", help="Its name, as `batches` lists it.")]
Monitors = Annotated[list[str] | None, Option("--monitor", help="Default: all.")]


def batch(
    config: Path,
    name: Annotated[str | None, Argument(help="The batch; leave it out to change only the phase.")] = None,
    phase: Annotated[str | None, Option(help="Any word. cleaning, start-up and idle are not charted.")] = None,
    end: Annotated[bool, Option("--end", help="End the batch: now, or at --until.")] = False,
    rename: Annotated[str | None, Option(metavar="NEW", help="Give the batch this name.")] = None,
    correct: Annotated[bool, Option("--correct", help="Move the batch's start to --from, its end to --until.")] = False,
    monitor: Monitors = None,
    since: Since = None,
    until: Until = None,
    reason: Correction = None,
    yes: Annotated[bool, Option("--yes", help="Go ahead even if it looks like a slip.")] = False,
) -> None:
    """Start, end, rename or correct a batch, or set the phase."""
    from titerwatch.daemon.commands import requests

    monitors, start, stop = monitor or [], shared.moment(since), shared.moment(until)
    command: BatchChange
    if rename is not None:
        others = {"--end": end, "--correct": correct, "--phase": phase, "--from": since, "--until": until}
        _refuse_beside("--rename", others)
        name, reason = _required("--rename", name, reason)
        command = requests.RenameBatch(name, rename, reason, monitors, asks=not yes)
    elif correct:
        _refuse_beside("--correct", {"--end": end, "--phase": phase})
        name, reason = _required("--correct", name, reason)
        command = requests.CorrectBatch(name, reason, start, stop, monitors, asks=not yes)
    elif end:
        _refuse_beside("--end", {"--from": since})
        command = requests.EndBatch(monitors, name, stop, phase, reason, asks=not yes)
    else:
        command = requests.Batch(monitors, name, phase, start, stop, reason, asks=not yes)
    _send_or_ask(config, command)


def _refuse_beside(action: str, others: Mapping[str, object]) -> None:
    """Refuse any of these options that is given, since the action would pass over it."""
    for option, value in others.items():
        if value:
            raise TiterwatchError(f"{action} does not go with {option}")


def _required(action: str, name: str | None, reason: str | None) -> tuple[str, str]:
    """Return the batch and the reason, or refuse an action that lacks either."""
    if name is None:
        raise TiterwatchError(f"name the batch to {action.removeprefix('--')}; `titerwatch batches` lists them")
    if reason is None:
        raise TiterwatchError(f"{action} changes the record, so it needs --reason")
    return name, reason


def _send_or_ask(config: Path, command: BatchChange) -> None:
    """Send a command. If it is questioned, ask the person at the terminal; with nobody there, refuse it."""
    from msgspec.structs import replace

    from titerwatch.daemon.commands.requests import QuestionError

    try:
        send_command(config, command)
    except QuestionError as error:
        question = printable(str(error))
        if not sys.stdin.isatty():
            raise TiterwatchError(f"{question} Nothing was changed; add --yes if it is right as typed") from error
        tell(f"titerwatch: {question}")
        if not typer.confirm("Go ahead as typed?", err=True):
            raise TiterwatchError("nothing was changed") from error
        send_command(config, replace(command, asks=False))


def batches(config: Path, json: AsJson = False) -> None:
    """List each monitor's batches, with their starts and ends."""
    from titerwatch.daemon.commands.batches.history import every_history
    from titerwatch.daemon.config.file import load_config
    from titerwatch.daemon.journal.reader import JournalReader
    from titerwatch.daemon.times import EVER, readable_time, rfc3339

    loaded, shown = load_config(config), rfc3339 if json else readable_time
    with JournalReader.open(loaded.state) as journal, journal.snapshot():
        records = [
            {
                "monitor": history.monitor,
                "batch": life.name,
                "state": life.state,
                "start": shown(life.start),
                "end": None if life.until == EVER or life.is_being_read else shown(life.until),
            }
            for history in every_history(loaded, journal)
            for life in history.batches.values()
        ]
    print_records(records, json)


def report(
    config: Path,
    name: BatchName,
    out: Annotated[
        Path | None, Option(help="An .html or .json file. Default: BATCH.html, or none with --json.")
    ] = None,
    monitor: Monitors = None,
    json: AsJson = False,
) -> None:
    """Write a batch's record: its exceptions, end values and course, as one file to print or keep."""
    from titerwatch.daemon.config.file import load_config
    from titerwatch.daemon.report.saving import file_name, read_report, summary, write_report

    record = read_report(load_config(config), name, monitor or [])
    if out or not json:
        out = out or Path(file_name(record))
        write_report(record, out)
    if json:
        print_json([record.public()])
    else:
        print(*map(printable, summary(record)), f"Wrote {printable(str(out))}", sep="\n")


def review(
    config: Path,
    name: BatchName,
    by: Annotated[str, Option(metavar="NAME", help="The person who has reviewed it.")],
    comment: Annotated[str | None, Option(help="What they found or decided.")] = None,
    monitor: Monitors = None,
) -> None:
    """Record that a named person has reviewed a batch's report."""
    from titerwatch.daemon.commands.requests import Review

    send_command(config, Review(name, by, comment, monitor or []))
