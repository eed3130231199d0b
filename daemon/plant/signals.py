"""What a variable shows: a value, and a status that says whether to trust it."""

from datetime import UTC, datetime
from enum import Enum
from typing import NamedTuple

from asyncua import ua

from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.plant.catalogue import Role, Scalar, Variable
from titerwatch.daemon.times import SECOND, now

MAX_FLOAT = 3.4e38  # that OPC UA's Float can hold


class Status(Enum):
    """OPC UA's status codes by name, each with the number that classic OPC has for it. Zero is never good."""

    Good = 192
    Uncertain = 64
    UncertainLastUsableValue = 68
    BadSensorFailure = 16
    BadNoCommunication = 24
    BadWaitingForInitialData = 32
    BadNoData = 0

    @property
    def is_current(self) -> bool:
        """Whether a value with this status stands for the process as it is now."""
        return self in (Status.Good, Status.Uncertain)


class Signal(NamedTuple):
    """A variable at one moment."""

    value: Scalar | None  # None only with a bad status
    status: Status = Status.Good
    acquired: int | None = None  # of the result that it is about

    def data_value(self, variant: ua.Variant) -> ua.DataValue:
        """Return a value with this signal's status. Its source time is when it was acquired, or else now."""
        source_time = datetime.fromtimestamp((self.acquired or now()) / SECOND, UTC)
        return ua.DataValue(variant, ua.StatusCode(getattr(ua.StatusCodes, self.status.name)), source_time)

    def as_served(self, variable: Variable) -> ua.DataValue:
        """Return it as our own server shows it: in the variable's type, and with no value if its status is bad."""
        if self.status.name.startswith("Bad"):
            return self.data_value(ua.Variant())
        return self.data_value(ua.Variant(self.value, ua.VariantType[variable.type]))


def status_of(result: StoredResult, is_stale: bool = False) -> Status:
    """Return whether a control system may trust a result's value."""
    if result.quality == "bad" and not result.sound:  # a collected spectrum that is in order is no failure
        return Status.BadSensorFailure
    if result.value is None or result.quality == "bad":
        return Status.BadNoData
    if is_stale:
        return Status.UncertainLastUsableValue
    return Status.Uncertain if result.quality == "uncertain" else Status.Good


def result_signal(variable: Variable, result: StoredResult, is_stale: bool = False) -> Signal:
    """Return what one of the variables that a result decides has to show."""
    assert variable.of_result
    value, status = variable.of_result(result), Status.Good
    if variable.role is Role.VALUE:
        status = status_of(result, is_stale)
    elif is_stale and variable.type != "String":
        status = Status.UncertainLastUsableValue
    if value is None and variable.type == "String":
        return Signal("", acquired=result.acquired)
    is_too_large = variable.type == "Float" and isinstance(value, float) and abs(value) > MAX_FLOAT
    if value is None or is_too_large:
        return Signal(None, status if status is Status.BadSensorFailure else Status.BadNoData, result.acquired)
    return Signal(value, status, result.acquired)
