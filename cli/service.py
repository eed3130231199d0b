"""Commands that set the daemon up, run it, and show what it is doing.

Each imports what it needs when it is called, so that `--help` and the other commands start quickly.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from titerwatch.cli.output import (
    RESULT_HEADINGS,
    AsCsv,
    AsJson,
    Totals,
    print_csv,
    print_json,
    print_table,
    print_totals,
    printable,
    result_cells,
)
from titerwatch.daemon.system.signals import STOP_SIGNALS, set_on_signals

if TYPE_CHECKING:
    from titerwatch.daemon.journal.records import Alarm, StoredResult
    from titerwatch.daemon.status_records import MonitorStatus, OutputStatus, Status

NOT_RUNNING = 3  # the exit status, as systemctl has it
Last = Annotated[int | None, Option(min=1, help="Only this many, the latest.")]


def demo(
    seconds: Annotated[float | None, Option(min=1, help="Stop after this long.")] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="Of the page; default 8700, or any free one.")] = None,
    fault: Annotated[
        Literal["titer", "fouling", "laser", "shift", "lab"], Option(help="What goes wrong after 10 s.")
    ] = "titer",
    fed_batch: Annotated[
        bool, Option("--fed-batch", help="Run batches in their tunnel, with faults of their own.")
    ] = False,
) -> None:
    """Run a simulated vaccine line through the real pipeline, with the live page."""
    from titerwatch.daemon.system.logs import log_to
    from titerwatch.simulation.demo.plant import run_demo

    log_to(sys.stdout, "titerwatch.daemon.journal.alarm_book", is_bare=True)
    run_demo(seconds, port, fault, set_on_signals(*STOP_SIGNALS), lambda message: print(message, flush=True), fed_batch)


def init(config: Annotated[Path, Argument()] = Path("titerwatch.yaml")) -> None:
    """Write a commented config."""
    from titerwatch.daemon.check import write_example

    write_example(config)
    print(f"Wrote {config}. Name your folder and model in it, then run: titerwatch check {config}")


def check(config: Path) -> None:
    """List all of a config's mistakes."""
    from titerwatch.daemon.check import check_config
    from titerwatch.daemon.status import read_collections

    loaded = check_config(config, tries_tags=True)
    has_models = any(monitor.model for monitor in loaded.monitors.values())
    print(f"{config} is in order: its folders exist{' and its models pass their self-tests' if has_models else ''}.")
    if plant := loaded.plant:
        print(printable(f"{plant.url} has the {len(plant.read)} tag(s) to read and the {len(plant.write)} to write."))
    for name, collected in read_collections(loaded).items():
        print(printable(f"Monitor {name}: {collected.describe()}"))


def run(config: Path) -> None:
    """Run the daemon until it is stopped."""
    # A signal may come during the slow imports.
    stopping = set_on_signals(*STOP_SIGNALS)
    reloading = set_on_signals("SIGHUP")
    from titerwatch.daemon import service
    from titerwatch.daemon.system.logs import log_to

    log_to(sys.stderr, "titerwatch")
    service.run(config, stopping, reloading)


def reload(config: Path) -> None:
    """Have the daemon take up its changed config, as SIGHUP does, and say whether it has."""
    from titerwatch.daemon.commands import inbox
    from titerwatch.daemon.config.file import state_in

    inbox.reload(state_in(config))
    print(f"The daemon now runs with {config}.")


def status(config: Path, json: AsJson = False) -> None:
    """Show the daemon's health, its alarms and the files that it could not read. Exits with 3 if it is not running."""
    from titerwatch.daemon.config.file import load_config
    from titerwatch.daemon.status import read_status

    report = read_status(load_config(config))
    if json:
        print_json([report.public() if report else {"running": False}])
    elif report:
        print(*map(printable, _status_lines(report)), sep="\n")
    else:
        print("Not running, and there is no journal yet")
    if not report or not report.running:
        raise typer.Exit(NOT_RUNNING)


def results(
    config: Path,
    last: Last = None,
    totals: Totals = False,
    csv: AsCsv = False,
    json: AsJson = False,
) -> None:
    """Print the journal's results, whether or not the daemon runs."""
    from titerwatch.daemon.config.file import load_config
    from titerwatch.daemon.journal.csv_export import stored_csv
    from titerwatch.daemon.journal.reader import JournalReader

    with JournalReader.open(load_config(config).state) as journal:
        if totals:
            specimens = list(journal.fields.public_totals())
            print_totals(specimens[-last:] if last else specimens, json)
        elif csv:
            print_csv(stored_csv(journal, [journal.results.select_last(last)]))
        elif json:
            print_json(journal.public_results(last))
        else:
            _print_results(journal.results.last(last))


def alarms(config: Path, last: Last = None, json: AsJson = False) -> None:
    """Print when each alarm was raised, acknowledged, shelved and cleared."""
    from titerwatch.daemon.commands.next_steps import with_next_steps
    from titerwatch.daemon.config.file import load_config
    from titerwatch.daemon.journal.reader import JournalReader

    loaded = load_config(config)
    with JournalReader.open(loaded.state) as journal:
        events = [event.public() for event in with_next_steps(loaded, journal, journal.alarm_events(last))]
    if json:
        print_json(events)
    else:
        headings = ["alarm", "time", "state", "priority", "kind", "subject", "cause", "user", "message"]
        print_table(headings, ([event[heading] for heading in headings] for event in events))


def _print_results(stored: Iterable[StoredResult]) -> None:
    """Print stored results as a table for people."""
    from titerwatch.daemon.times import rfc3339

    rows = []
    for result in stored:
        if result.is_shown:
            late = " late" if result.late else ""
            rows.append([result.id, rfc3339(result.acquired) + late, result.monitor, *result_cells(result)])
    print_table(["id", "acquired", "monitor", *RESULT_HEADINGS], rows)


def _status_lines(report: Status) -> Iterator[str]:
    """Yield the status for people, from the daemon itself to the files that it could not read."""
    if report.running:
        workers = f"{len(report.workers)} worker(s), {report.worker_restarts} restarted"
        page = f", at {report.page}" if report.page else ""
        yield f"Running as process {report.pid}, with {workers}{page}"
    else:
        yield "Not running"
    yield f"Results: {report.results}"
    if report.disk:
        full = ", which is full" if report.disk.full else ""
        yield f"Disk: {report.disk.bytes_left / 1e9:.3g} GB left{full}"
    if report.retention_held_by:
        yield f"Retention is held back by {report.retention_held_by}"
    for name, source in report.sources.items():
        activity = f"silent for {source.silent_seconds:.0f} s, {source.waiting} waiting, {source.lost} lost"
        yield f"Source {name}: {source.problem or activity}"
    for name, monitor in report.monitors.items():
        yield f"Monitor {name}: {_describe_monitor(monitor)}"
        if monitor.update:
            yield f"Monitor {name}: {monitor.update}"
    for name, collected in report.collecting.items():
        yield f"Monitor {name}: {collected.describe()}"
    for chart in report.charts:
        if chart.monitor not in report.collecting:
            yield f"Monitor {chart.monitor}, {chart.analyte}: {chart.drift}"
    for name, output in report.outputs.items():
        yield f"Output {name}: {_describe_output(output)}"
    yield f"Active alarms: {len(report.alarms)}"
    for alarm in report.alarms:
        yield from _alarm_lines(alarm)
    yield f"Unread files: {report.unread_files}"
    for file in report.problem_files:
        yield f"  {file.source}: {file.name}: {file.cause}"


def _describe_monitor(monitor: MonitorStatus) -> str:
    """Return a monitor's batch and phase, and the start of each of its models' hashes."""
    shadow = f", shadow {monitor.shadow[:12]}" if monitor.shadow else ""
    model = monitor.model[:12] or "none"
    return f"batch {monitor.batch or 'none'}, phase {monitor.phase or 'none'}, model {model}{shadow}"


def _describe_output(output: OutputStatus) -> str:
    """Return how many records wait for an output, and what goes wrong there."""
    parts = [f"{output.unsent} unsent"]
    if output.problem:
        parts.append(output.problem)
    if output.refused:
        parts.append(f"{output.refused} refused ({output.refusal})")
    return "; ".join(parts)


def _alarm_lines(alarm: Alarm) -> Iterator[str]:
    """Yield a standing alarm, and what people have done about it."""
    from titerwatch.daemon.times import rfc3339

    what = f"{alarm.kind} on {alarm.subject} ({alarm.cause}), {alarm.priority} priority"
    yield f"  {alarm.id}: {rfc3339(alarm.raised)} {what}: {alarm.message}"
    if alarm.acknowledged_by:
        yield f"    acknowledged by {alarm.acknowledged_by}: {alarm.comment}"
    if alarm.shelved_until:
        yield f"    shelved until {rfc3339(alarm.shelved_until)}"
