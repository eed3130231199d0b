"""A worker's job: from arrivals to their measurements and results."""

import errno
import hashlib
import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.measurement import Measurement, wrong_kind
from titerwatch.core.model_file import Model
from titerwatch.core.result import Result
from titerwatch.core.slim.field import Field
from titerwatch.core.slim.results import FieldResult
from titerwatch.core.spectrum import Spectrum
from titerwatch.daemon.answering import answers
from titerwatch.daemon.images import digest_of, keep_image
from titerwatch.daemon.messages import OUT_OF_REACH, Measured, Outcome, RawSpectrum, Status
from titerwatch.daemon.standard_check import checked
from titerwatch.drivers import formats
from titerwatch.drivers.formats import packet
from titerwatch.drivers.formats.document import Document, load
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.source import Arrival, stamp_of

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 30.0  # for a writer that has paused in the middle of a number


class Models(NamedTuple):
    live: Mapping[str, Model]  # by monitor
    shadow: Mapping[str, Model] = {}


def process(
    arrivals: Sequence[Arrival], settings: ReadSettings, models: Models, state: Path | None = None
) -> list[Outcome]:
    """The files share one run of each model. Images are kept in the `state` folder, if the settings ask for that."""
    outcomes, pairs = list[Outcome](), list[tuple[Measurement, Measured]]()
    for arrival in arrivals:
        is_cut_off = outcomes and outcomes[-1].is_out_of_reach  # were the folder back now, order would be lost
        outcome, measurements = (OUT_OF_REACH, ()) if is_cut_off else _read(arrival, settings, models, state)
        outcomes.append(outcome)
        pairs += zip(measurements, outcome.measurements, strict=True)
    try:
        _answer(pairs, models)
    except Exception as error:
        if len(arrivals) == 1:
            return [_failure(arrivals[0], error)]
        return [outcome for arrival in arrivals for outcome in process([arrival], settings, models, state)]
    return outcomes


def _read(
    arrival: Arrival, settings: ReadSettings, models: Models, state: Path | None
) -> tuple[Outcome, Sequence[Measurement]]:
    try:
        documents = [_finished(file, settings) for file in arrival.files]
        if None in documents:
            return Outcome("later"), []
        measurements, outcome = formats.parse(*filter(None, documents)), Outcome("read")
        if not any(isinstance(measurements[0], model.reads) for model in models.live.values()):
            raise UnreadableError(wrong_kind(measurements))
        is_unnumbered = arrival.evidence == "sent" and not packet.recognises(next(filter(None, documents)))
        for one in measurements:
            outcome.measurements.append(measured := _describe(one, outcome.arrays))
            if is_unnumbered:  # with no sequence to tell by, equal data are a new measurement
                measured.time_text += f"@{arrival.modified_ns}"
            if isinstance(one, Spectrum) and settings.standard and settings.standard.is_named(one.sample):
                measured.check = checked(one, settings)
            elif isinstance(one, Field) and settings.keep_images and state:
                keep_image(state, measured.content, one)
        return outcome, measurements
    except Exception as error:  # one odd file must not stop the line
        return _failure(arrival, error), []


def _failure(arrival: Arrival, error: Exception) -> Outcome:
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return Outcome("not ready", "cannot be kept: the disk is full")
    if not isinstance(error, UnreadableError):
        log.error("%s could not be processed", arrival.name, exc_info=error)
        return Outcome("crashes", f"titerwatch failed on it: {type(error).__name__}: {error}")
    is_out_of_reach = isinstance(error.__cause__, OSError) and not _lists_files(arrival.files[0])
    if any(file.evidence in ("none", "growing") for file in arrival.files):
        return Outcome("later", is_out_of_reach=is_out_of_reach)
    status: Status = "not ready" if isinstance(error, NotReadyError) else "unreadable"
    return Outcome(status, str(error), is_out_of_reach=is_out_of_reach)


def _lists_files(file: Arrival) -> bool:
    """A share that is not mounted leaves an empty folder."""
    with suppress(OSError), os.scandir(Path(os.fsdecode(file.path)).parent) as entries:
        return any(entries)
    return False


def _finished(file: Arrival, settings: ReadSettings) -> Document | None:
    """None if the file has changed since it was offered, or may yet."""
    path = Path(os.fsdecode(file.path))
    if file.evidence == "sent":
        return Document(file.name, file.content or path.read_bytes(), settings, file.name)
    document = load(path, settings, folder=file.name.rpartition("/")[0] or path.parent.name)
    if file.evidence == "growing":
        so_far = replace(document, content=document.content[: document.content.rfind(b"\n") + 1])
        return so_far if getattr(formats.recognise(so_far), "GROWS", False) else None
    try:
        if stamp_of(path.stat()) != file.stamp:
            return None
    except FileNotFoundError:  # read whole and then removed, as some instruments do
        if len(document.content) != file.size:
            raise NotReadyError("was removed while it was being read") from None
    if file.evidence == "none" and not formats.recognise(document).proves_finished(document):
        return None
    is_fresh = abs(time.time() - file.modified_ns / 1e9) < PATIENCE_SECONDS
    return None if file.evidence == "quiet" and is_fresh and document.ends_abruptly else document


def _answer(pairs: Sequence[tuple[Measurement, Measured]], models: Models) -> None:
    """Each monitor's model answers for the kind of measurement that it reads."""

    def answered(model: Model) -> Iterator[tuple[Measured, tuple[list[Result], FieldResult | None]]]:
        own = [pair for pair in pairs if isinstance(pair[0], model.reads)]
        return zip((measured for _, measured in own), answers(model, [one for one, _ in own]), strict=False)

    for monitor, model in models.live.items():
        for measured, (results, field) in answered(model):
            measured.results[monitor] = results
            measured.fields |= {monitor: field} if field else {}
    for monitor, model in models.shadow.items():
        try:
            for measured, (results, _) in answered(model):
                measured.shadows[monitor] = results
        except Exception:  # a candidate must never cost the live model's result
            log.exception("the shadow model of %s failed", monitor)


def _describe(one: Measurement, arrays: dict[bytes, bytes]) -> Measured:
    def keep(array: Floats) -> bytes:
        content = array.astype("<f8", copy=False).tobytes()
        arrays.setdefault(key := hashlib.sha256(content).digest(), content)
        return key

    facts = one.sample, one.position, one.acquired, one.note, getattr(one, "time_text", ""), dict(one.metadata)
    if isinstance(one, Spectrum):
        return Measured(
            *facts,
            keep(one.values),
            RawSpectrum(keep(one.axis), one.axis_unit, one.value_unit, one.ceiling, one.dilution),
        )
    return Measured(*facts, digest_of(one.planes))
