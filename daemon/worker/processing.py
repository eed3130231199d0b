"""A worker's jobs: from arrivals to their measurements and results, and from gathered spectra to theirs."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from titerwatch.core.arrays import Floats
from titerwatch.core.assay.plates import ByPlate
from titerwatch.core.errors import UnreadableError
from titerwatch.core.measurement import Measurement, wrong_kind
from titerwatch.core.predictor import Prediction, Predictor, predict_all
from titerwatch.core.samples.vessels import Vessel
from titerwatch.core.slim.field import Field
from titerwatch.core.slim.results import FieldResult
from titerwatch.daemon.images import digest_of, keep_image
from titerwatch.daemon.worker.answering import predict_gathered
from titerwatch.daemon.worker.failures import outcome_of_error
from titerwatch.daemon.worker.messages import OUT_OF_REACH, Join, Joined, Measured, Outcome, RawSpectrum
from titerwatch.daemon.worker.plates import predict_plates
from titerwatch.daemon.worker.reading import Reader
from titerwatch.daemon.worker.standard_check import check_standard
from titerwatch.drivers.describing.mapped_wells import with_unread_wells
from titerwatch.drivers.reading.pieces import PIECE_ROWS
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.source import Arrival

log = logging.getLogger(__name__)


class Models(NamedTuple):
    """The models that a job is done with, by monitor."""

    live: Mapping[str, Predictor]
    shadow: Mapping[str, Predictor] = {}  # candidates, whose results are only compared
    vessels: Mapping[str, Vessel] = {}  # for the monitors that take only one vessel's measurements


class _Row(NamedTuple):
    """A measurement, and the part of the reply that its results go into."""

    measurement: Measurement
    measured: Measured
    file: int  # the same for the rows of one arrival, whose name another may share


def process(
    arrivals: Sequence[Arrival],
    settings: ReadSettings,
    models: Models,
    state: Path | None = None,
    reader: Reader | None = None,
) -> list[Outcome]:
    """Return the outcomes of the arrivals, or of the first ones if those fill a commit.

    The files share one run of each model. Images are kept in the `state` folder, if the settings ask for that.
    """
    reader = reader or Reader()
    outcomes: list[Outcome] = []
    rows: list[_Row] = []
    for arrival in arrivals:
        if outcomes and outcomes[-1].is_out_of_reach:  # were the folder back now, order would be lost
            outcomes.append(OUT_OF_REACH)
            continue
        try:
            outcome, new_rows = _read(arrival, settings, models, state, reader)
        except Exception as error:  # one odd file must not stop the line
            outcome, new_rows = outcome_of_error(arrival, error), []
        outcomes.append(outcome)
        rows += new_rows
        if outcome.rest == "more" or len(rows) >= PIECE_ROWS:
            break
    try:
        _add_results(rows, models)
    except Exception as error:
        if len(outcomes) == 1:
            return [outcome_of_error(arrivals[0], error)]
        outcomes = []
        for arrival in arrivals:  # singly, so that only the file at fault fails
            outcomes += process([arrival], settings, models, state, reader)
            if outcomes[-1].rest == "more":
                break
    return outcomes


def process_join(job: Join, models: Models) -> Joined:
    """Return the results for each of a monitor's gathered bundles, from its live model and any shadow."""
    joined = Joined([prediction.results for prediction in predict_gathered(models.live[job.monitor], job.bundles)])
    if shadow := models.shadow.get(job.monitor):
        with _failure_only_logged(job.monitor):
            joined.shadows = [prediction.results for prediction in predict_gathered(shadow, job.bundles)]
    return joined


def _read(
    arrival: Arrival, settings: ReadSettings, models: Models, state: Path | None, reader: Reader
) -> tuple[Outcome, list[_Row]]:
    """Return an arrival's outcome, with everything but results, and its next measurements."""
    predictors = models.live.values()
    may_cut = not any(predictor.grouping.needs_whole_files for predictor in predictors)
    portion = reader.read(arrival, settings, may_cut)
    if portion is None:
        return Outcome("later"), []
    measurements = portion.measurements
    if any(isinstance(predictor.grouping, ByPlate) for predictor in predictors):
        measurements = with_unread_wells(measurements, settings)
    if measurements and not any(isinstance(measurements[0], predictor.reads) for predictor in predictors):
        raise UnreadableError(wrong_kind(measurements))

    outcome = Outcome("read", portion.remark, bookmark=portion.bookmark, rest=portion.rest, loss=portion.loss)
    rows = []
    for measurement in measurements:
        measured = describe(measurement, outcome.arrays)
        if portion.is_unnumbered:  # with no sequence to tell by, equal data are a new measurement
            measured.time_text += f"@{arrival.modified_ns}"
        if isinstance(measurement, Field):
            if settings.keep_images and state:
                keep_image(state, measured.content, measurement)
        elif settings.standard and settings.standard.is_named(measurement.sample):
            measured.check = check_standard(measurement, settings)
        outcome.measurements.append(measured)
        rows.append(_Row(measurement, measured, id(outcome)))
    return outcome, rows


def _add_results(rows: Sequence[_Row], models: Models) -> None:
    """Put each model's results into the reply, for the measurements that it answers for at once."""
    for monitor, predictor in models.live.items():
        for measured, prediction in _predict(predictor, rows, models.vessels.get(monitor)):
            measured.results[monitor] = prediction.results
            if isinstance(prediction.detail, FieldResult):  # the one kind of detail that the journal stores
                measured.fields[monitor] = prediction.detail
    for monitor, predictor in models.shadow.items():
        with _failure_only_logged(monitor):
            for measured, prediction in _predict(predictor, rows, models.vessels.get(monitor)):
                measured.shadows[monitor] = prediction.results


def _predict(
    predictor: Predictor, rows: Sequence[_Row], vessel: Vessel | None
) -> Iterator[tuple[Measured, Prediction]]:
    """Yield the prediction for each measurement that the model reads, unless it must wait for others."""
    if predictor.grouping.gathers:
        return
    readable = [row for row in rows if isinstance(row.measurement, predictor.reads)]
    if predictor.grouping.needs_whole_files:
        for _, of_file in groupby(readable, key=attrgetter("file")):
            yield from predict_plates(predictor, {row.measurement: row.measured for row in of_file}, vessel)
        return
    if vessel:
        readable = [row for row in readable if vessel.has(row.measured.sample, row.measured.metadata)]
    predictions = predict_all(predictor, [row.measurement for row in readable])
    yield from zip((row.measured for row in readable), predictions, strict=True)


@contextmanager
def _failure_only_logged(monitor: str) -> Iterator[None]:
    """Log any error of a monitor's shadow model and go on, since it must never cost the live model's result."""
    try:
        yield
    except Exception:
        log.exception("the shadow model of %s failed", monitor)


def describe(measurement: Measurement, arrays: dict[bytes, bytes]) -> Measured:
    """Return a measurement as the daemon gets it, without results. A spectrum's axis and values go into `arrays`."""
    if isinstance(measurement, Field):
        content, time_text, spectrum = digest_of(measurement.planes), "", None
    else:
        content, time_text = _add_array(measurement.values, arrays), measurement.time_text
        spectrum = RawSpectrum(
            axis=_add_array(measurement.axis, arrays),
            axis_unit=measurement.axis_unit,
            value_unit=measurement.value_unit,
            ceiling=measurement.ceiling,
            dilution=measurement.dilution,
        )
    return Measured(
        sample=measurement.sample,
        position=measurement.position,
        acquired=measurement.acquired,
        note=measurement.note,
        time_text=time_text,
        metadata=dict(measurement.metadata),
        content=content,
        spectrum=spectrum,
    )


def _add_array(array: Floats, arrays: dict[bytes, bytes]) -> bytes:
    """Add an array to `arrays` as little-endian float64, and return the hash that it is under."""
    content = array.astype("<f8", copy=False).tobytes()
    key = hashlib.sha256(content).digest()
    arrays.setdefault(key, content)
    return key
