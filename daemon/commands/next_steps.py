"""What a person should run next about a standing `suspect` or `bias` alarm.

That changes as lab values come and candidates are tried, so it is not stored, but added wherever the alarm is shown.
"""

import shlex
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from titerwatch.daemon.commands.lab.collected import lab_values
from titerwatch.daemon.commands.models import deployment_of
from titerwatch.daemon.commands.updates import due_update, update_words
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Alarm
from titerwatch.daemon.monitoring.events import KINDS_WITH_A_NEXT_STEP, AlarmEvent, AlarmKey
from titerwatch.daemon.worker.messages import NO_MODEL

FEWEST_FOR_AN_UPDATE = 3  # lab values
_NEW_MODEL = "new.onnx"


def with_next_steps[Shown](config: Config, journal: JournalReader, records: Iterable[Shown]) -> list[Shown]:
    """Return the records, with the next step after the message of each that shows a standing alarm of these kinds."""
    return [_with_next_step(config, journal, record) for record in records]


def next_step(config: Config, journal: JournalReader, key: AlarmKey) -> str | None:
    """Return how many lab values there are and which command to run next, if this alarm has such a step."""
    monitor = key.subject
    if key.kind not in KINDS_WITH_A_NEXT_STEP or monitor not in config.monitors or config.monitors[monitor].assay:
        return None

    def command(name: str, *words: str) -> str:
        """Return a command on this config and monitor, ready to be copied."""
        which = ["--monitor", monitor] if len(config.monitors) > 1 else []
        return f"`titerwatch {name} {shlex.join([str(config.file), *words, *which])}`"

    models, count = deployment_of(journal, monitor), len(lab_values(config, journal, monitor, key.analyte))
    tally = f"There {'is 1 lab value' if count == 1 else f'are {count} lab values'} of {key.analyte}"
    first = "Check the instrument; if it is in order, " if key.kind == "suspect" else "Next, "
    shadow = command("model shadow", _NEW_MODEL, "--reason", "WHY")
    promote = (
        f"run {command('model compare')} on the candidate in shadow, then {command('model promote', '--reason', 'WHY')}"
    )
    if not _gives_concentrations(journal, key):
        return first + (promote if models.shadow else f"make a new model with `titerwatch train`, then run {shadow}")
    if models.live == NO_MODEL:
        faults = f"`titerwatch results {shlex.quote(str(config.file))} --last 10`"
        return f"{tally}. Check the instrument; {faults} shows what is wrong with its spectra"
    if due_update(config, journal, monitor):
        step = f"wait for the update that is being prepared, then run {command('model compare')}"
    elif models.shadow:
        step = promote
    elif count < FEWEST_FOR_AN_UPDATE:
        step = (
            f"draw at least {FEWEST_FOR_AN_UPDATE} samples for `titerwatch update` to learn from: mark each with "
            f"{command('sampled', 'NAME')}, and import their values with {command('lab', 'SHEET')}"
        )
    else:
        update = shlex.join(update_words(config, monitor, models.live, Path(_NEW_MODEL)))
        step = f"run `titerwatch {update}`, then {shadow}"
    return f"{tally}. {first}{step}"


def _with_next_step[Shown](config: Config, journal: JournalReader, record: Shown) -> Shown:
    """Return one record, with the next step if it is a standing alarm or an event that announces one."""
    if not isinstance(record, Alarm | AlarmEvent) or record.kind not in KINDS_WITH_A_NEXT_STEP:
        return record
    if isinstance(record, AlarmEvent):
        stands = record.state in ("raised", "unshelved") and not journal.alarms.get(record.alarm).cleared
    else:
        stands = not record.cleared
    step = next_step(config, journal, record.key) if stands else None
    return replace(record, message=f"{record.message}. {step}") if step else record


def _gives_concentrations(journal: JournalReader, key: AlarmKey) -> bool:
    """Return whether an alarm is about a concentration. A classifier's names no analyte, and a count has an area."""
    latest = journal.results.live(key.subject, key.analyte)
    return bool(key.analyte) and (latest is None or latest.area_mm2 is None)
