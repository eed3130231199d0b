"""The commands that the daemon can be given, and its reply. Times are in microseconds."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.config.lab import MAX_TOLERANCE_MINUTES
from titerwatch.daemon.journal.records import LabResult
from titerwatch.daemon.monitoring.phases import MAX_SETTLING_MINUTES

Words = Annotated[str, Meta(max_length=1000, pattern=r"\S")]
Name = Annotated[str, Meta(max_length=100)]
FullName = Annotated[str, Meta(max_length=100, pattern=r"\S")]
Time = Annotated[int, Meta(ge=0, le=2**52)]
Role = Literal["viewer", "operator", "engineer"]
Step = Literal["shadow", "stop shadow", "promote", "roll back"]
MAX_SHELF_HOURS = 24 * 7


class _Command(msgspec.Struct, frozen=True, tag_field="do", tag=str.lower, forbid_unknown_fields=True):
    """A command travels with its class's name, in lower case, under the key `do`."""


class Acknowledge(_Command, frozen=True):
    """Say that an alarm, given by its id, has been seen."""

    alarm: Time
    comment: Words


class Shelve(_Command, frozen=True):
    """Silence an alarm, given by its id, for some hours. With 0 hours, take it off the shelf."""

    alarm: Time
    hours: Annotated[float, Meta(ge=0, le=MAX_SHELF_HOURS)]
    comment: Words


class _OfBatches(_Command, frozen=True, kw_only=True):
    """With `asks`, a person has typed the command, and it is refused with a question if it looks like a slip."""

    asks: bool = False


class Batch(_OfBatches, frozen=True):
    """Set the batch or the phase of some monitors, or of all if none is named: from now on, or for a span of time.

    A batch that is not given stays, and so does the phase within one batch.
    """

    monitors: list[Name] = []
    batch: Name | None = None
    phase: Name | None = None
    start: Time | None = None
    until: Time | None = None
    reason: Words | None = None


class EndBatch(_OfBatches, frozen=True):
    """End a batch, or else whichever is running: now, or at a stated time. A phase may follow it."""

    monitors: list[Name] = []
    batch: Name | None = None
    time: Time | None = None
    phase: Name | None = None
    reason: Words | None = None


class RenameBatch(_OfBatches, frozen=True):
    """Give a batch another name."""

    batch: Name
    to: FullName
    reason: Words
    monitors: list[Name] = []


class CorrectBatch(_OfBatches, frozen=True):
    """Move a batch's start, its end or both."""

    batch: Name
    reason: Words
    start: Time | None = None
    until: Time | None = None
    monitors: list[Name] = []


class Review(_Command, frozen=True):
    """Record that a named person has reviewed a batch's record."""

    batch: Name
    reviewer: FullName
    comment: Words | None = None
    monitors: list[Name] = []


class Learn(_Command, frozen=True):
    """Set new drift limits from a span of time or from good batches. With neither, learn from the next readings."""

    monitor: Name
    reason: Words
    start: Time | None = None
    end: Time | None = None
    batches: list[Name] = []
    is_course: bool = False  # as it also is where the monitor's drift target is `course`


class SetPoint(_Command, frozen=True):
    """Move an analyte's drift target to a level, or by an amount: for some monitors, or for all if none is named."""

    analyte: Name
    reason: Words
    level: float | None = None
    by: float | None = None
    time: Time | None = None  # None is now
    settling_minutes: Annotated[float, Meta(ge=0, le=MAX_SETTLING_MINUTES)] | None = None  # None: the monitor's
    monitors: list[Name] = []


class Deploy(_Command, frozen=True):
    """Change a monitor's live model or its candidate in shadow. The sender has checked that the model fits."""

    monitor: Name
    step: Step
    reason: Words
    model: bytes = b""  # the content of a new one
    file: str = ""  # its name, for the audit log
    checked: str | None = None  # the hash of the candidate that the sender has judged fit to promote
    overruled: list[str] = []  # what speaks against it, where a person has forced the promotion


class Sampled(_Command, frozen=True):
    """Mark that a grab sample was drawn, for some monitors or else for all. Correcting its time takes a reason."""

    sample: FullName
    time: Time
    monitors: list[Name] = []
    reason: Words | None = None


class LabRow(msgspec.Struct, frozen=True):
    """One value of a lab sheet."""

    place: str  # where in the sheet, for messages
    analyte: str
    sample: str
    time: int | None
    value: float | None  # None withdraws an earlier one, unless there is a bound
    unit: str = ""
    time_note: str | None = None  # why the time that the sheet states cannot be used
    bound: str = ""  # as a `LabResult` has it
    is_analysis_time: bool = False  # its time is when an analyser measured it, and it was drawn before
    vessel: str = ""  # as a column states it


class Lab(_Command, frozen=True):
    """Import a lab sheet's values. Changing one that is already stored takes a reason."""

    monitor: Name
    file: str
    rows: list[LabRow]
    tolerance_minutes: Annotated[
        float, Meta(ge=0, le=MAX_TOLERANCE_MINUTES)
    ]  # how far a sampling time may be from a result's
    reason: Words | None = None
    is_unattended: bool = False  # from a watched folder: it stores what it can, and changes nothing that is stored


class User(_Command, frozen=True):
    """Add a login, or change its password or its role. With neither, remove it."""

    name: Annotated[str, Meta(pattern=r"^\w[\w .@-]{0,63}\Z")]
    password_hash: str | None
    role: Role | None = None


class Resend(_Command, frozen=True):
    """Send InfluxDB the whole journal again, and people the notices that were refused."""


class WriteOff(_Command, frozen=True):
    """Give up on the records that the outputs have refused."""

    reason: Words


class Reload(_Command, frozen=True):
    """Read the config again."""


BatchChange = Batch | EndBatch | RenameBatch | CorrectBatch
Command = (
    Acknowledge
    | Shelve
    | BatchChange
    | Review
    | Learn
    | SetPoint
    | Deploy
    | Sampled
    | Lab
    | User
    | Resend
    | WriteOff
    | Reload
)


class Reply(msgspec.Struct, frozen=True):
    """What a command did, in lines for people. A refusal has one line, which says why nothing was changed."""

    lines: list[str]
    is_refusal: bool = False
    lab_results: list[LabResult] = []  # those that it has stored
    left_out: list[str] = []  # a line for each lab value that it could not store
    questions: list[str] = []  # where it is refused only as it looks like a slip


class QuestionError(TiterwatchError):
    """A command looks like a slip, and has changed nothing. Sent again without `asks`, it is carried out."""

    def __init__(self, questions: list[str]) -> None:
        super().__init__(" And ".join(questions))
        self.questions = questions


class WithdrawnError(TiterwatchError):
    """A command was taken back before it began, and will never run."""

    def __init__(self) -> None:
        super().__init__("the daemon did not get to the command, so it is withdrawn and nothing was changed")


class OutcomeUnknownError(TiterwatchError):
    """A command began and gave no reply. It is done whole or not at all, and only the journal can say which."""

    def __init__(self) -> None:
        super().__init__("the daemon began the command but gave no reply; `titerwatch audit` shows whether it was done")
