"""What the daemon and its workers say to each other, as MessagePack. Nothing is pickled."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from titerwatch.core.result import Result
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.samples.vessels import Vessel
from titerwatch.core.screening.naming import Naming
from titerwatch.core.slim.field import Field
from titerwatch.core.slim.results import FieldResult
from titerwatch.drivers.files.bookmarks import Bookmark
from titerwatch.drivers.sources.source import Arrival

Status = Literal["read", "later", "not ready", "unreadable", "crashes"]
# What is left of a file that was read: more that can be read at once, or an end that its writer has yet to finish.
Rest = Literal["nothing", "more", "unfinished"]
NO_MODEL = ""  # in place of a model's hash, while a monitor only collects


class Deployment(msgspec.Struct, frozen=True):
    """A monitor's models, each by its SHA-256. The live one may be `NO_MODEL`."""

    live: str
    shadow: str | None = None


class SourcePlan(msgspec.Struct):
    """How a source's files are read, and which monitors answer for them."""

    settings: dict[str, Any]  # its `ReadSettings`, as JSON
    monitors: list[str]


class Plan(msgspec.Struct):
    """What every worker needs to know."""

    sources: dict[str, SourcePlan]
    state: bytes  # the path of the state folder
    models: dict[str, Deployment]  # by monitor, at the start
    analytes: dict[str, dict[str, str]] = {}  # by monitor: the units of what it collects for, while it has no model
    vessels: dict[str, Vessel] = {}  # by monitor, for those that take only one vessel's measurements


class Setup(msgspec.Struct):
    """What a worker starts from. It is sent on standard input, where no other user can read the identity."""

    address: str
    identity: bytes
    plan: Plan


class Job(msgspec.Struct, tag=True):
    """Files to read, and to answer for where each spectrum stands alone."""

    source: str
    arrivals: list[Arrival]
    models: dict[str, Deployment] = {}  # by monitor; filled in as it leaves

    @property
    def size(self) -> int:
        """The bytes to read, which the job's lease grows with."""
        return sum(arrival.size for arrival in self.arrivals)


class Join(msgspec.Struct, tag=True):
    """Stored spectra that a model answers for together."""

    monitor: str
    bundles: list[Bundle[StoredSpectrum]]
    models: dict[str, Deployment] = {}  # by monitor; filled in as it leaves

    @property
    def size(self) -> int:
        """The bytes of the spectra's values, which the job's lease grows with."""
        return sum(len(spectrum.values) for bundle in self.bundles for spectrum in bundle.items)


class RawData(msgspec.Struct):
    """What a stored result rests on: one or more spectra, or else an image."""

    sample: str
    spectra: list[StoredSpectrum]
    image: Field | None = None


class RawSpectrum(msgspec.Struct):
    """What must be stored beside a spectrum's values for its results to be computed again."""

    axis: bytes  # a key of Outcome.arrays
    axis_unit: str | None
    value_unit: str | None
    ceiling: float
    dilution: float | None


class StandardCheck(NamedTuple):
    """How a reference standard's spectrum compares with the one that it gave when all was well."""

    shift: float | None  # along the axis, in its unit; None if the two cannot be compared
    intensity: float | None  # as a share of the reference's
    fault: str | None  # why the check fails, if it does


class Measured(msgspec.Struct):
    """One measurement as a worker has read it, with the results of each model that answers for it alone."""

    sample: str
    position: str
    acquired: datetime | None
    note: str | None
    time_text: str
    metadata: dict[str, str]
    content: bytes  # a hash: of a spectrum's values, which are in Outcome.arrays, or of an image's pixels
    spectrum: RawSpectrum | None = None
    results: dict[str, list[Result]] = {}  # by monitor
    shadows: dict[str, list[Result]] = {}  # of the shadow models, by monitor
    check: StandardCheck | None = None
    plate: str = ""  # where an assay reads it: a hash of its plate's data
    fields: dict[str, FieldResult] = {}  # an image's particles, by monitor


class Loss(msgspec.Struct, frozen=True):
    """Measurements of a file that will never be read."""

    count: int
    cause: str  # of the first


class Outcome(msgspec.Struct):
    """What became of one arrival. `later` is no fault: the file has changed, or is not proven finished."""

    status: Status
    cause: str | None = None
    measurements: list[Measured] = []
    arrays: dict[bytes, bytes] = {}  # little-endian float64, by SHA-256
    is_out_of_reach: bool = False  # its whole folder is, as when a share has gone
    bookmark: Bookmark | None = None  # after these measurements, if the arrival had one
    rest: Rest = "nothing"
    loss: Loss | None = None

    def settles(self, arrival: Arrival) -> bool:
        """Return whether nothing more can come of this state of the file."""
        return self.status not in ("later", "not ready") and self.rest == "nothing" and arrival.evidence != "growing"


OUT_OF_REACH = Outcome("later", is_out_of_reach=True)


class ModelFacts(msgspec.Struct):
    """What the daemon, which loads no model itself, must know of one."""

    units: dict[str, str]  # by analyte
    inputs: list[str]  # the instruments whose spectra it reads; none for a model of images
    specimens: Naming | None = None  # of a model that classifies specimens
    gathers: bool = False  # whether its spectra wait for others, and come to a worker again in a `Join`
    is_assay: bool = False  # whether it reads whole plates, and passes or fails each
    ranges: dict[str, tuple[float, float]] = {}  # by analyte, where it was calibrated for one


class Ready(msgspec.Struct, tag=True):
    """A worker has loaded its models, and waits for a job."""

    models: dict[str, ModelFacts]  # by monitor


class Failed(msgspec.Struct, tag=True):
    """A worker cannot load a model, so the daemon cannot run."""

    cause: str


class Done(msgspec.Struct, tag=True):
    """The reply to a `Job`."""

    outcomes: list[Outcome]  # of the job's first arrivals, if they have filled a commit


class Joined(msgspec.Struct, tag=True):
    """The reply to a `Join`."""

    results: list[list[Result]]  # for each bundle
    shadows: list[list[Result]] = []  # likewise of the shadow model, if there is one and it has not failed


Reply = Ready | Failed | Done | Joined


class StoredSpectrum(msgspec.Struct):
    """A spectrum as the journal gives it back."""

    source: str
    sample: str
    metadata: dict[str, str]
    axis: bytes  # little-endian float64, as are the values
    values: bytes
    axis_unit: str | None
    value_unit: str | None
    ceiling: float
    dilution: float | None
