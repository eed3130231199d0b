"""Commands that change what a daemon does. Each is recorded under the system account that gave it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from titerwatch.cli import options as shared
from titerwatch.cli.option_groups import with_option_groups
from titerwatch.cli.output import AsJson, print_json, print_records, printable, tell
from titerwatch.cli.reading_options import TableReading, read_settings
from titerwatch.core.errors import TiterwatchError

if TYPE_CHECKING:
    from titerwatch.daemon.commands.requests import Command, Step

Alarm = Annotated[int, Argument(min=0, max=2**52, help="Its number, as `status` and the page show it.")]
Comment = Annotated[str, Option(help="What was found, or what is being done.")]
Reason = Annotated[str, Option(help="Why; it goes into the audit log.")]
Correction = Annotated[str | None, Option(help="Why; needed to change what is already stored.")]
Monitor = Annotated[str | None, Option(help="Needed if the config has several.")]
Since = Annotated[str | None, Option("--from", help="Such as '2027-03-01 08:00', in this computer's zone.")]
Until = Annotated[str | None, Option(help="Likewise.")]
_LAB_KEYS = "sample", "time", "analyte", "value", "unit", "bound"
model = typer.Typer(help="Try a candidate model in shadow, compare it, promote it or roll back.", no_args_is_help=True)


def acknowledge(config: Path, alarm: Alarm, comment: Comment) -> None:
    """Say that an alarm has been seen."""
    from titerwatch.daemon.commands.requests import Acknowledge

    send_command(config, Acknowledge(alarm, comment))


def shelve(
    config: Path, alarm: Alarm, comment: Comment, hours: Annotated[float, Option(help="0 takes it off the shelf.")] = 1
) -> None:
    """Silence an alarm for up to a week. It is still recorded."""
    from titerwatch.daemon.commands.requests import Shelve

    send_command(config, Shelve(alarm, hours, comment))


def learn(
    config: Path,
    reason: Reason,
    monitor: Monitor = None,
    batch: Annotated[list[str] | None, Option(help="A good batch; repeat for each.")] = None,
    since: Since = None,
    until: Until = None,
    course: Annotated[bool, Option("--course", help="Learn how the good batches move, and not a level.")] = False,
) -> None:
    """Set new drift limits: from good batches, from a span of time, or else from the next readings."""
    from titerwatch.daemon.commands.requests import Learn
    from titerwatch.daemon.config.file import load_config

    start, end, name = shared.moment(since), shared.moment(until), load_config(config).meant_monitor(monitor)
    send_command(config, Learn(name, reason, start=start, end=end, batches=batch or [], is_course=course))


def set_point(
    config: Path,
    analyte: str,
    reason: Reason,
    level: Annotated[float | None, Argument(help="The new set point, in the model's unit.")] = None,
    by: Annotated[float | None, Option(help="In place of a level: how far it moves, such as -0.5.")] = None,
    at: Annotated[str | None, Option(help="Such as '2027-03-01 08:00', in this computer's zone. Default: now.")] = None,
    settling_minutes: Annotated[float | None, Option(help="How long it takes. Default: the monitor's.")] = None,
    monitor: Annotated[list[str] | None, Option(help="Default: all.")] = None,
) -> None:
    """Declare a planned step, so that drift is measured from the new level."""
    from titerwatch.daemon.commands.requests import SetPoint

    send_command(config, SetPoint(analyte, reason, level, by, shared.moment(at), settling_minutes, monitor or []))


def sampled(
    config: Path,
    name: Annotated[str, Argument(help="The sample's name, as the lab's sheet will have it.")],
    at: Annotated[str | None, Option(help="Such as '2027-03-01 08:00', in this computer's zone. Default: now.")] = None,
    monitor: Annotated[list[str] | None, Option(help="Default: all.")] = None,
    reason: Correction = None,
) -> None:
    """Mark that a grab sample is drawn, so that the lab's sheet needs only its name."""
    from titerwatch.daemon.commands.requests import Sampled
    from titerwatch.daemon.times import now

    drawn = shared.moment(at)
    send_command(config, Sampled(name, now() if drawn is None else drawn, monitor or [], reason))


@with_option_groups
def lab(
    config: Path,
    sheet: Annotated[Path, Argument(help="A lab sheet, or an analyser's export.")],
    monitor: Monitor = None,
    tolerance_minutes: Annotated[float, Option(min=0, help="How far a sampling time may be from a result's.")] = 10,
    reason: Correction = None,
    sample: Annotated[list[str] | None, Option(help="Take only such samples or vessels, as 'R2-*'.")] = None,
    *,
    reading: TableReading,
    json: AsJson = False,
) -> None:
    """Import lab results: to check the model against them, and to train or update one."""
    from titerwatch.daemon.commands.inbox import send
    from titerwatch.daemon.commands.requests import Lab
    from titerwatch.daemon.config.file import load_config
    from titerwatch.workflows.lab_sheet import read_for_monitor

    loaded = load_config(config)
    name = loaded.meant_monitor(monitor)
    found = read_for_monitor(sheet, loaded, name, sample or [], read_settings(reading))
    for note in (*found.notes, *found.faults):
        tell(printable(note))
    reply = send(loaded, Lab(name, sheet.name, found.rows, tolerance_minutes, reason))
    for line in reply.lines:
        (tell if json else print)(printable(line))
    if json:
        stored = (lab_result.public() for lab_result in reply.lab_results)
        print_json({key: record[key] for key in _LAB_KEYS if key != "bound" or record[key]} for record in stored)


def user(
    config: Path,
    name: str,
    role: Annotated[Literal["viewer", "operator", "engineer"] | None, Option(help="Default: operator.")] = None,
    remove: Annotated[bool, Option("--remove")] = False,
) -> None:
    """Add a login for the page and OPC UA, or change its password or role.

    The password is asked for, or read from standard input, unless only a known user's role is to change.
    """
    from titerwatch.daemon.commands.requests import User
    from titerwatch.daemon.commands.users import Users, hash_of
    from titerwatch.daemon.config.file import load_config

    if remove or (role and name in Users(load_config(config).state).hashes()):
        send_command(config, User(name, None, None if remove else role))
    else:
        send_command(config, User(name, hash_of(_ask_for_password()), role))


def _ask_for_password() -> str:
    """Return a password that is typed twice at a terminal, or else the first line of standard input."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")


@model.command()
def shadow(
    config: Path,
    reason: Reason,
    file: Annotated[Path | None, Argument(help="Leave it out to stop.")] = None,
    monitor: Monitor = None,
) -> None:
    """Run a candidate beside the live model. Its results are kept for `compare`, and go nowhere else."""
    _deploy(config, monitor, "shadow" if file else "stop shadow", reason, file)


@model.command()
def compare(config: Path, monitor: Monitor = None, json: AsJson = False) -> None:
    """Hold the candidate in shadow against the live model, and both against the lab."""
    import msgspec

    from titerwatch.daemon.config.file import load_config
    from titerwatch.workflows.candidates.comparison import objections
    from titerwatch.workflows.deployment import compare_shadow

    loaded = load_config(config)
    comparisons = [found for name in chosen_monitors(config, monitor) for found in compare_shadow(loaded, name)]
    print_records([msgspec.structs.asdict(comparison) for comparison in comparisons], json, hidden=["shadow"])
    for comparison in comparisons:
        for remark in comparison.remarks():
            tell(printable(f"note: {remark}"))
    for objection in objections(comparisons):
        tell(printable(f"warning: {objection}"))


@model.command()
def promote(
    config: Path,
    reason: Reason,
    file: Annotated[Path | None, Argument(help="Default: the one in shadow.")] = None,
    monitor: Monitor = None,
    force: Annotated[
        bool, Option("--force", help="Even if it is mostly flagged, worse against the lab, or poor in its validation.")
    ] = False,
) -> None:
    """Make a candidate the live model, with no restart."""
    from titerwatch.daemon.config.file import load_config
    from titerwatch.workflows.deployment import checked_promotion

    loaded = load_config(config)
    for command in [checked_promotion(loaded, name, reason, file, force) for name in chosen_monitors(config, monitor)]:
        for objection in command.overruled:
            tell(printable(f"warning: {objection}"))
        send_command(config, command)


@model.command()
def rollback(config: Path, reason: Reason, monitor: Monitor = None) -> None:
    """Return to the model before, and to its limits."""
    _deploy(config, monitor, "roll back", reason, None)


def _deploy(config: Path, monitor: str | None, step: Step, reason: str, file: Path | None) -> None:
    """Check that the model fits the monitor, and then send the daemon this step."""
    from titerwatch.daemon.config.file import load_config
    from titerwatch.workflows.deployment import checked_deployment

    loaded = load_config(config)
    for command in [checked_deployment(loaded, name, step, reason, file) for name in chosen_monitors(config, monitor)]:
        send_command(config, command)


def chosen_monitors(config: Path, name: str | None) -> list[str]:
    """Return the monitor that is meant, or those of all its vessels: the one named, or else the config's only one."""
    from titerwatch.daemon.config.file import load_config

    loaded = load_config(config)
    return loaded.monitors_called(loaded.meant_monitor(name))


def chosen_monitor(config: Path, name: str | None) -> str:
    """Return the name of the one monitor that is meant. Refuse a name that stands for several vessels."""
    chosen = chosen_monitors(config, name)
    if len(chosen) > 1:
        raise TiterwatchError(f"say with --monitor which is meant: {', '.join(chosen)}")
    return chosen[0]


def send_command(config: Path, command: Command) -> None:
    """Have the config's daemon carry out a command, whether or not it is running, and print the reply."""
    from titerwatch.daemon.commands.inbox import send
    from titerwatch.daemon.config.file import load_config

    for line in send(load_config(config), command).lines:
        print(printable(line))
