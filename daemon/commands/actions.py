"""Carry out a command, in the running daemon or under its lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands import requests as commands
from titerwatch.daemon.commands.batches.changing import change_batch
from titerwatch.daemon.commands.batches.reviews import record_review
from titerwatch.daemon.commands.lab.bias import update_bias_alarm
from titerwatch.daemon.commands.lab.grab_samples import mark
from titerwatch.daemon.commands.lab.importing import import_lab
from titerwatch.daemon.commands.lab.routing import monitors_of_sample
from titerwatch.daemon.commands.limits import learn_limits
from titerwatch.daemon.commands.models import deploy
from titerwatch.daemon.commands.next_steps import next_step
from titerwatch.daemon.commands.roles import USUAL_ROLE, role_of
from titerwatch.daemon.commands.set_points import declare_set_point
from titerwatch.daemon.commands.users import Users
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.monitor import Monitor
from titerwatch.daemon.journal.alarm_book import open_book
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.outputs.output import OutputSettings
from titerwatch.daemon.times import SECOND, now, readable_time

HOUR = 3600 * SECOND


def carry_out(command: commands.Command, user: str, config: Config, journal: Journal) -> commands.Reply:
    """Do all of a command or none of it, and return the reply."""
    try:
        with journal.transaction():
            outcome = _act(command, user, config, journal)
            return outcome if isinstance(outcome, commands.Reply) else commands.Reply(outcome)
    except commands.QuestionError as error:
        return commands.Reply([str(error)], is_refusal=True, questions=error.questions)
    except TiterwatchError as error:
        return commands.Reply([str(error)], is_refusal=True)
    finally:
        if isinstance(command, commands.User):
            Users(config.state).tidy()


def monitor_named(config: Config, name: str) -> Monitor:
    """Return a monitor's settings, or refuse a name that the config lacks."""
    if (called := config.monitors_called(name)) != [name]:
        raise TiterwatchError(f"say which vessel of {name} is meant: {', '.join(called)}")
    return config.monitors[name]


def _act(command: commands.Command, user: str, config: Config, journal: Journal) -> list[str] | commands.Reply:
    """Make the change that a command asks for, and return its reply, or just the lines if that is all."""
    match command:
        case commands.Acknowledge() | commands.Shelve():
            return [_handle_alarm(command, user, journal)]
        case commands.Batch() | commands.EndBatch() | commands.RenameBatch() | commands.CorrectBatch():
            return change_batch(config, journal, _named_or_all(config, command.monitors), command, user)
        case commands.Review():
            monitors = _named_or_all(config, command.monitors) if command.monitors else []
            return record_review(config, journal, monitors, command, user)
        case commands.Learn():
            of_each = (replace(command, monitor=name) for name in config.monitors_called(command.monitor))
            return [line for own in of_each for line in learn_limits(journal, config, own, user)]
        case commands.SetPoint():
            monitors = _named_or_all(config, command.monitors)
            return [declare_set_point(journal, name, config.monitors[name], command, user) for name in monitors]
        case commands.Deploy():
            monitor_named(config, command.monitor)
            with _following_bias(config, journal, [command.monitor]):
                return [deploy(journal, config.state, command, user)]
        case commands.Sampled():
            monitors = monitors_of_sample(config, _named_or_all(config, command.monitors), command.sample)
            with _following_bias(config, journal, monitors):
                return [mark(journal, name, command, user) for name in monitors]
        case commands.Lab():
            return _import_lab(command, user, config, journal)
        case commands.User():
            return [_set_user(command, user, Users(config.state), journal)]
        case commands.Resend():
            return _resend(user, config, journal)
        case commands.WriteOff():
            return [_write_off(command, user, config, journal)]
        case commands.Reload():
            journal.changes.add(user, "reload", "", {})
            return ["the config is being read again"]


def _named_or_all(config: Config, names: list[str]) -> list[str]:
    """Return the monitors that a command names, or all if it names none. Refuse a name that the config lacks."""
    named = [monitor for name in names for monitor in config.monitors_called(name)]
    return list(dict.fromkeys(named or config.monitors))


@contextmanager
def _following_bias(config: Config, journal: Journal, monitors: list[str]) -> Iterator[None]:
    """Bring these monitors' bias alarms up to date, once the change that is made inside has succeeded."""
    yield
    with open_book(journal, config.priority_of, partial(next_step, config, journal)) as book:
        for name in monitors:
            for analyte in journal.watching.analytes(name):
                update_bias_alarm(journal, book, name, config.monitors[name], analyte)


def _import_lab(command: commands.Lab, user: str, config: Config, journal: Journal) -> commands.Reply:
    """Store a sheet's values, and return the reply, with the next step for any alarm that they may help to clear."""
    monitors = config.monitors_called(command.monitor)
    with _following_bias(config, journal, monitors):
        reply = import_lab(config, journal, command, user)
    if command.is_unattended:
        return reply
    steps = {
        f"The alarm `{event.kind}` stands. {step}."
        for event in journal.alarms.latest_events()
        if event.active and event.subject in monitors and (step := next_step(config, journal, event.key))
    }
    return replace(reply, lines=[*sorted(steps), *reply.lines])


def _set_user(command: commands.User, user: str, users: Users, journal: Journal) -> str:
    """Add, change or remove a login, and return the reply."""
    name, is_known = command.name, command.name in users.hashes()
    is_removal = command.password_hash is None and command.role is None
    if not (is_known or command.password_hash):
        raise TiterwatchError(f"there is no user {name}")
    role = command.role or (role_of(journal, name) if is_known else USUAL_ROLE)
    journal.changes.add(user, "user", "", {"name": name, "removed": is_removal, "role": role})
    if is_removal or command.password_hash:
        users.stage(name, command.password_hash, journal.changes.of_kind("user")[-1])
    return f"{name} can no longer log in" if is_removal else f"{name} can now log in, as {role}"


def _stored_outputs(config: Config) -> dict[str, OutputSettings]:
    """Return the outputs that are owed every record, by name."""
    outputs = {name: output for name, output in config.outputs.named().items() if not output.is_live}
    if not outputs:
        raise TiterwatchError("the config has no output that is owed the journal's records, such as outputs.influxdb")
    return outputs


def _resend(user: str, config: Config, journal: Journal) -> list[str]:
    """Have InfluxDB sent the whole journal again, and people the notices that were refused. Return the reply."""
    outputs, lines = _stored_outputs(config), []
    for name, output in outputs.items():
        if output.is_notifier:  # its forwarder acts on the change below
            refused, _ = journal.deliveries.refusals(output.destination)
            lines.append(f"{refused} refused notice(s) will be sent to {name} again")
        else:
            journal.deliveries.drop_refusals(output.destination)
            for stream in output.streams:
                journal.deliveries.save_progress(output.destination, stream, 0, {})
            lines.append(f"the whole journal will be sent to {name} again; `titerwatch status` shows what is left")
    journal.changes.add(user, "resend", "", {"to": ", ".join(output.destination for output in outputs.values())})
    return lines


def _write_off(command: commands.WriteOff, user: str, config: Config, journal: Journal) -> str:
    """Give up on every record that an output has refused, and return the reply."""
    refused = sum(journal.deliveries.drop_refusals(output.destination) for output in _stored_outputs(config).values())
    journal.changes.add(user, "write-off", "", {"records": refused, "reason": command.reason})
    return f"{refused} refused record(s) are written off"


def _handle_alarm(command: commands.Acknowledge | commands.Shelve, user: str, journal: Journal) -> str:
    """Acknowledge or shelve an alarm, and return the reply."""
    alarm = journal.alarms.get(command.alarm)
    latest = next(event.alarm for event in journal.alarms.latest_events() if event.key == alarm.key)
    if latest != alarm.id:
        raise TiterwatchError(f"alarm {alarm.id} has since been raised again, as {latest}")
    with open_book(journal) as book:
        if isinstance(command, commands.Shelve) and not command.hours:
            if not alarm.shelved_until:
                raise TiterwatchError(f"alarm {alarm.id} is not shelved")
            book.unshelve(alarm.key, now(), command.comment, user)
            return f"alarm {alarm.id} is off the shelf"
        if isinstance(command, commands.Shelve):
            until = now() + round(command.hours * HOUR)
            book.shelve(alarm.key, now(), user, command.comment, until)
            return f"alarm {alarm.id} is shelved until {readable_time(until)}"
        if alarm.acknowledged_by:
            raise TiterwatchError(f"alarm {alarm.id} was already acknowledged by {alarm.acknowledged_by}")
        book.acknowledge(alarm.key, now(), user, command.comment)
        return f"alarm {alarm.id} is acknowledged by {user}"
