"""What a monitor has from the lab, what it still awaits, and the models that it has run. Times are in microseconds."""

from typing import Any

import msgspec

from titerwatch.core.text.names import sample_key
from titerwatch.daemon.commands.lab.collected import lab_values
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.report.change_words import in_words


class LabValue(msgspec.Struct):
    """A lab value, beside what the candidate in shadow gave for the result that it is joined to."""

    lab: dict[str, Any]
    shadow: float | None


class ModelChange(msgspec.Struct):
    """One entry of a monitor's history of models."""

    time: int
    user: str
    words: str
    reason: str


class CalibrationView(msgspec.Struct):
    """Each list has the latest first."""

    lab: list[LabValue]
    awaited: list[tuple[str, int]]  # the name of each marked sample with no lab value yet, and when it was drawn
    models: list[ModelChange]


def calibration(config: Config, journal: JournalReader, monitor: str) -> CalibrationView:
    """Return where a monitor stands in the loop from a grab sample to a promoted model."""
    standing = [
        lab
        for analyte in journal.watching.analytes(monitor)
        for lab in lab_values(config, journal, monitor, analyte, with_bounds=True)
    ]
    standing.sort(key=lambda lab: -lab.time)
    changes = journal.changes.of_kind("model", monitor)
    shadow = changes[-1].detail["shadow"] if changes else None
    assayed = {sample_key(lab.sample) for lab in standing}
    marks = {sample_key(mark.detail["sample"]): mark.detail for mark in journal.changes.of_kind("sampled", monitor)}
    return CalibrationView(
        lab=[LabValue(lab.public(), journal.shadows.value(lab.result, shadow) if shadow else None) for lab in standing],
        awaited=[(mark["sample"], mark["drawn"]) for key, mark in reversed(marks.items()) if key not in assayed],
        models=[
            ModelChange(change.time, change.user, in_words(change), change.detail["reason"])
            for change in reversed(changes)
        ],
    )
