"""A worker's job: from one arrival to its measurements and results."""

import hashlib
import logging
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import blake3
import msgspec
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.concentration.dilution import read_factor
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.measurement import Measurement, wrong_kind
from titerwatch.core.model_file import Model
from titerwatch.core.names import cell
from titerwatch.core.pairing import Bundle
from titerwatch.core.result import Result
from titerwatch.core.roles import role_of
from titerwatch.core.screening.model import ClassModel
from titerwatch.core.slim.field import Field
from titerwatch.core.slim.model import ParticleModel
from titerwatch.core.spectrum import Spectrum
from titerwatch.daemon.journal.records import StoredSpectrum
from titerwatch.daemon.messages import Measured, ModelFacts, Outcome, RawSpectrum
from titerwatch.drivers import formats
from titerwatch.drivers.formats import packet
from titerwatch.drivers.formats.document import Document, load
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.source import Arrival, stamp_of

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 30.0  # for a writer that has paused in the middle of a number


def process(arrival: Arrival, settings: ReadSettings, models: Mapping[str, Model]) -> Outcome:
    try:
        documents = [_finished(file, settings) for file in arrival.files]
        if None in documents:
            return Outcome("later")
        outcome = _answer(formats.parse(*filter(None, documents)), models)
        if arrival.evidence == "sent" and not packet.recognises(next(filter(None, documents))):
            for one in outcome.measurements:  # with no sequence to tell by, equal data are a new measurement
                one.time_text += f"@{arrival.modified_ns}"
        return outcome
    except UnreadableError as error:
        if any(file.evidence in ("none", "growing") for file in arrival.files):
            return Outcome("later")
        return Outcome("not ready" if isinstance(error, NotReadyError) else "unreadable", str(error))
    except Exception as error:  # one odd file must not stop the line
        log.exception("%s could not be processed", arrival.name)
        return Outcome("crashes", f"titerwatch failed on it: {type(error).__name__}: {error}")


def join(
    bundles: Sequence[Bundle[StoredSpectrum]], model: Model, settings: Mapping[str, ReadSettings]
) -> list[list[Result]]:
    def restored(one: StoredSpectrum) -> Spectrum:
        axis, values = (np.frombuffer(content, "<f8").copy() for content in (one.axis, one.values))
        dilution = settings[one.source].plate_map and read_factor(cell(one.metadata, "dilution"))
        facts = one.axis_unit, one.value_unit, None, one.ceiling, one.metadata
        return Spectrum(one.sample, axis, values, "", *facts, dilution=dilution or settings[one.source].dilution)

    assert not isinstance(model, ParticleModel)
    return model.answer([bundle.of(restored) for bundle in bundles])


def facts_of(model: Model) -> ModelFacts:
    specimens = model.manifest.naming if isinstance(model, ClassModel) and model.manifest.bagging else None
    return ModelFacts(model.units, [] if isinstance(model, ParticleModel) else list(model.aligners), specimens)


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


def _answer(measurements: Sequence[Measurement], models: Mapping[str, Model]) -> Outcome:
    """Each monitor's model answers for the kind of measurement that it reads."""
    if not any(isinstance(measurements[0], model.reads) for model in models.values()):
        raise UnreadableError(wrong_kind(measurements))
    spectra = [one for one in measurements if isinstance(one, Spectrum)]
    fields = [one for one in measurements if isinstance(one, Field)]
    outcome = Outcome("read")
    outcome.measurements = [_describe(one, outcome.arrays) for one in measurements]
    for monitor, model in models.items():
        if spectra and not isinstance(model, ParticleModel) and not facts_of(model).gathers:
            for measured, results in zip(outcome.measurements, model.predict(spectra), strict=True):
                measured.results[monitor] = results
        elif fields and isinstance(model, ParticleModel):
            for measured, field in zip(outcome.measurements, model.predict(fields), strict=True):
                role = role_of(measured.sample, measured.metadata)
                measured.results[monitor] = [msgspec.structs.replace(one, role=role) for one in field.results()]
                measured.fields[monitor] = field
    return outcome


def _describe(one: Measurement, arrays: dict[bytes, bytes]) -> Measured:
    def keep(array: Floats) -> bytes:
        content = array.astype("<f8", copy=False).tobytes()
        arrays.setdefault(key := hashlib.sha256(content).digest(), content)
        return key

    facts = one.sample, one.position, one.acquired, one.note, getattr(one, "time_text", ""), dict(one.metadata)
    if isinstance(one, Spectrum):
        return Measured(
            *facts, keep(one.values), RawSpectrum(keep(one.axis), one.axis_unit, one.value_unit, one.ceiling)
        )
    digest = blake3.blake3()  # SHA-256 would take as long as all the rest of a field's work
    for plane in one.planes:
        digest.update(plane.reshape(-1).view("u1").data)
    return Measured(*facts, digest.digest())
