"""What every model offers, whatever its task, and the one path from measurements to results.

`predict`, the daemon's workers, `reprocess` and `explain` all go through `predict_all` or `predict_bundles`, so they
cannot disagree, and none of them needs to know which kind of model it has. `core.tasks` lists the kinds.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, Protocol, runtime_checkable

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.result import Result, public_records
from titerwatch.core.samples.grouping import Grouping
from titerwatch.core.samples.pairing import Bundle


class PublicRecord(Protocol):
    """Something that users can get as one line of JSON."""

    def public(self) -> dict[str, Any]:
        """Return the keys and values of that line."""


@dataclass(frozen=True, slots=True)
class Prediction:
    """All that a model says about one bundle: a measurement, a pair of spectra or a specimen.

    Each result names its own sample, so a bundle of many samples, such as a plate, also has one prediction.
    """

    results: list[Result]  # what is stored, charted and alarmed
    detail: PublicRecord | None = None  # a fuller account, where the task has one, such as a field's particles
    members: Sequence[int] = ()  # of many samples: for each result, the bundle's item that it is stored under

    def public_records(self) -> list[dict[str, Any]]:
        """Return the lines that `predict --json` prints."""
        return [self.detail.public()] if self.detail else public_records(self.results)


type AddUp = Callable[[Iterable[Prediction]], Sequence[PublicRecord]]


class Predictor[Kind = Any](Protocol):
    """A loaded model that answers for measurements of one `Kind`, such as `Spectrum`.

    `self_test` is called once, on loading. After that a predictor keeps no state that affects an answer: a bundle has
    the same prediction whichever others come before it or share its batch.
    """

    @property
    def sha256(self) -> str:
        """The hash of the model's file, by which results name their model."""

    @property
    def manifest(self) -> msgspec.Struct:
        """What the file says about itself. Only the task's own code looks at its fields."""

    @property
    def units(self) -> dict[str, str]:
        """The unit of each analyte or class that it gives a result for."""

    @property
    def reads(self) -> type[Kind]:
        """The class of the measurements that it reads."""

    @property
    def inputs(self) -> list[str]:
        """The names of the instruments that it reads, of which there is at least one."""

    @property
    def grouping(self) -> Grouping[Kind]:
        """Which measurements it answers for together."""

    @property
    def batch_size(self) -> int:
        """The most bundles that `predict_batch` is given at once: enough to be quick, and few enough for memory."""

    @property
    def totals(self) -> AddUp | None:
        """The function that adds its predictions up for each specimen, or None if it keeps no totals."""

    def self_test(self) -> None:
        """Raise `TiterwatchError` unless the file gives the answers that the fitted model gave."""

    def predict_batch(self, bundles: Sequence[Bundle[Kind]]) -> list[Prediction]:
        """Return a prediction for each bundle, in order. A faulty measurement gets a `bad` result, not an error."""

    def predict(self, measurements: Sequence[Kind], /) -> list[Any]:
        """Return what `predict_all` gives, in the form that the manual's Python API shows for this task."""


@runtime_checkable
class Calibrated(Protocol):
    """A predictor whose values were calibrated over a range."""

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Each analyte's lowest and highest reference."""


@runtime_checkable
class SelfAssessing(Protocol):
    """A predictor whose own validation has something to say before it is promoted."""

    def weaknesses(self) -> list[str]:
        """Return each reason from its validation not to rely on it."""

    def held_out_ratio(self, parent: Predictor, analyte: str) -> float | None:
        """Return its RMSE on held-out lab values over that parent's, or None if it is no update of that parent."""


def predict_all(
    predictor: Predictor,
    measurements: Iterable[object] | Mapping[str, Iterable[object]],
    specimen_pattern: re.Pattern[str] | None = None,
) -> Iterator[Prediction]:
    """Yield a prediction for each bundle that the measurements make, passing over those of a kind that is not read.

    A model of several instruments needs a mapping from each input's name to its measurements. `specimen_pattern` finds
    the specimen in a sample's name. Where each measurement stands alone, only one batch is in memory at a time.
    """
    if not isinstance(measurements, Mapping):
        measurements = {only_input(predictor): measurements}
    readable = {
        name: (measurement for measurement in of_input if isinstance(measurement, predictor.reads))
        for name, of_input in measurements.items()
    }
    return predict_bundles(predictor, predictor.grouping.bundles(readable, specimen_pattern))


def predict_bundles[Kind](predictor: Predictor[Kind], bundles: Iterable[Bundle[Kind]]) -> Iterator[Prediction]:
    """Yield a prediction for each bundle, for a caller that has gathered them itself, as the daemon does."""
    for batch in batched(bundles, predictor.batch_size, strict=False):
        yield from predictor.predict_batch(batch)


def only_input(predictor: Predictor) -> str:
    """Return the name of the one instrument that a model reads, or refuse a model of several."""
    if len(predictor.inputs) > 1:
        example = " ".join(f"{name}=PATH" for name in predictor.inputs)
        raise TiterwatchError(f"the model reads several instruments; say which files are whose, as {example}")
    return predictor.inputs[0]
