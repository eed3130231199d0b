"""What the page shows of a stored result that only its model can say."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from titerwatch.core.assay.model import AssayModel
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


def explanation(config: Config, number: int) -> dict[str, Any]:
    """Return the keys of `explain --json` that are short enough to read, and each spectrum's contributions."""
    with JournalReader.open(config.state) as journal:
        explained = explain(config, journal, number)
        bands = list(_contributions(config, journal, journal.results.get(number)))
    return {key: explained[key] for key in ("agrees", "deployed", "specification")} | {"contributions": bands}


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


def plate_behind(config: Config, number: int) -> dict[str, Any]:
    """Return the verdict, the wells and the standard curve of the plate that an assay's result is from."""
    with JournalReader.open(config.state) as journal:
        result = journal.results.get(number)
        raw = raw_data_of(config.state, journal, result)
    model = load_model(model_path(config.state, result.model))
    if not isinstance(model, AssayModel) or raw is None:
        raise TiterwatchError(f"result {number} is of no assay, or retention has removed its wells")
    report = model.report(Bundle({model.inputs[0]: list(map(restored, raw.spectra))}))
    evaluation, plot = report.evaluation, curve_plot(report)
    blank = evaluation.calibration.blank if evaluation.calibration else 0.0
    curve = plot and {
        "line": plot.line,
        "marks": [(mark.concentration, mark.well.signal - blank, mark.kind, mark.well.place) for mark in plot.marks],
        "span": plot.span,
        "is_logarithmic": plot.x.is_logarithmic,
    }
    return {
        "failures": evaluation.failures,
        "notes": evaluation.notes,
        "unit": report.unit,
        "parameters": evaluation.parameters,
        "curve": curve,
        "wells": [(well.place, well.sample, well.role, well.signal, math.isinf(well.signal)) for well in report.wells],
    }
