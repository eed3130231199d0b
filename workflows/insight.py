"""What the page shows of a stored result that only its model can say."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from titerwatch.core.assay.model import AssayModel
from titerwatch.core.assay.results import PlateReport
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.model_file import load_model
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.spectral.contributions import contributions
from titerwatch.core.spectral.model import SpectralModel
from titerwatch.core.spectrum import Spectrum
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.state import model_path
from titerwatch.daemon.web.views.point import MAX_SPECTRA, normal_spectra
from titerwatch.daemon.worker.answering import restored
from titerwatch.workflows.assay.page import curve_plot
from titerwatch.workflows.explain import explain, raw_data_of


class BandContributions(msgspec.Struct, kw_only=True):
    """What each band of one spectrum adds to its T² and Q, as fractions of their limits."""

    source: str
    axis_unit: str | None
    centres: list[float]
    t2: list[float]
    q: list[float]


class Explanation(msgspec.Struct, kw_only=True):
    """The keys of `explain --json` that are short enough to read, and each spectrum's contributions."""

    agrees: bool | None
    deployed: dict[str, Any] | None
    specification: dict[str, float | None] | None
    contributions: list[BandContributions]


class CurveMark(msgspec.Struct):
    """One well on a standard curve."""

    concentration: float
    signal: float  # less the blank's
    kind: str
    well: str


class StandardCurve(msgspec.Struct, kw_only=True):
    """A plate's fitted curve, with its wells."""

    line: Sequence[tuple[float, float]]
    marks: list[CurveMark]
    span: tuple[float, float]  # the concentrations that it can read
    is_logarithmic: bool


class AssayWell(msgspec.Struct):
    """What a well holds, and what was read from it."""

    well: str
    sample: str
    role: str
    known: float | None
    signal: float
    is_over: bool


class AssayPlate(msgspec.Struct, kw_only=True):
    """One plate of an assay."""

    failures: Sequence[str]
    notes: Sequence[str]
    unit: str
    parameters: dict[str, float]
    curve: StandardCurve | None
    wells: list[AssayWell]


def explanation(config: Config, number: int) -> Explanation:
    """Compute a result again, and return what its model says of it."""
    with JournalReader.open(config.state) as journal:
        explained = explain(config, journal, number)
        return Explanation(
            agrees=explained["agrees"],
            deployed=explained["deployed"],
            specification=explained["specification"],
            contributions=list(_contributions(config, journal, journal.results.get(number))),
        )


def _contributions(config: Config, journal: JournalReader, result: StoredResult) -> Iterator[BandContributions]:
    """Yield the contributions of each of a result's spectra that has a T² and a Q.

    They are measured from the median of earlier good spectra or, with none, from the model's own examples.
    """
    model = load_model(model_path(config.state, result.model)) if result.q is not None else None
    if not isinstance(model, SpectralModel):
        return
    inputs = config.monitors[result.monitor].sources if result.monitor in config.monitors else {}
    for measurement in journal.gathered.members(result)[:MAX_SPECTRA]:
        stored = journal.measurements.spectrum(measurement)
        name = inputs.get(stored.source) if stored and len(model.inputs) > 1 else model.inputs[0]
        if stored is None or name not in model.aligners:
            continue
        align, spectrum = model.aligners[name], restored(stored)
        values, usual = align(spectrum).values, None
        if len(normal := normal_spectra(journal, result, measurement).normal):
            usual = align(Spectrum("usual", spectrum.axis, np.median(normal, axis=0))).values
        if usual is None:
            usual = np.mean(model.manifest.self_test.inputs[name], axis=0)
        if values is not None:
            centres, t2, q = (array.tolist() for array in contributions(model, name, values, usual))
            yield BandContributions(source=stored.source, axis_unit=stored.axis_unit, centres=centres, t2=t2, q=q)


def plate_behind(config: Config, number: int) -> AssayPlate:
    """Return the verdict, the wells and the standard curve of the plate that an assay's result is from."""
    with JournalReader.open(config.state) as journal:
        result = journal.results.get(number)
        raw = raw_data_of(config.state, journal, result)
    model = load_model(model_path(config.state, result.model))
    if not isinstance(model, AssayModel) or raw is None:
        raise TiterwatchError(f"result {number} is of no assay, or retention has removed its wells")
    report = model.report(Bundle({model.inputs[0]: list(map(restored, raw.spectra))}))
    return AssayPlate(
        failures=report.evaluation.failures,
        notes=report.evaluation.notes,
        unit=report.unit,
        parameters=report.evaluation.parameters,
        curve=_standard_curve(report),
        wells=[
            AssayWell(well.place, well.sample, well.role, well.known, well.signal, is_over=math.isinf(well.signal))
            for well in report.wells
        ],
    )


def _standard_curve(report: PlateReport) -> StandardCurve | None:
    """Return a plate's standard curve, or None if it has none."""
    plot, calibration = curve_plot(report), report.evaluation.calibration
    if plot is None or calibration is None:
        return None
    marks = [
        CurveMark(mark.concentration, mark.well.signal - calibration.blank, mark.kind, mark.well.place)
        for mark in plot.marks
    ]
    return StandardCurve(line=plot.line, marks=marks, span=plot.span, is_logarithmic=plot.x.is_logarithmic)
