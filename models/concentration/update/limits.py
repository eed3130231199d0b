"""What a new version takes for an ordinary spectrum.

A correction holds only for the process and instrument that it was made for. So the earlier spectra are moved to where
the new ones lie: they still show how samples vary, but a spectrum from before the change is no longer ordinary.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from msgspec.structs import replace

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.core.concentration.manifest import Head
from titerwatch.core.preprocess.acquisition import acquisitions_in
from titerwatch.core.preprocess.alignment import SIGNAL_BAD, SIGNAL_UNCERTAIN, SpectralInput
from titerwatch.core.preprocess.signal import signal_level
from titerwatch.core.spectral.health import FAR_OUTSIDE
from titerwatch.models.concentration.disturbances import FittedGauge, fit_gauges
from titerwatch.models.concentration.foreign_shapes import FittedShapeCheck, fit_shape_checks
from titerwatch.models.concentration.kept_spectra import KeptSpectra
from titerwatch.models.concentration.update.new_data import NewData
from titerwatch.models.concentration.update.parent import Parent
from titerwatch.models.data.dataset import Dataset
from titerwatch.models.fitting.components import principal_components
from titerwatch.models.fitting.domain import GROUPS_PER_COMPONENT, MAX_COMPONENTS, FittedDomain, fit_domains, limit
from titerwatch.models.fitting.parts import Part
from titerwatch.models.fitting.views import Views

SEED = 0  # of the folds
EXPLAINED = 0.9999  # what only the new spectra vary in is little of the whole, but left in Q it would blunt the limit
ORDINARY = 2.0  # standard deviations along a component: new samples may differ this much with nothing having changed
STRANGE = 10.0  # times the limits of the lab's samples: a spectrum beyond this is not learned without a lab value


def without_faults(parent: Parent, history: KeptSpectra, new: NewData) -> NewData:
    """Return the new data less the spectra that must not become familiar.

    Lab samples vouch for each other, and then for the spectra that resemble them. So a stretch with a blocked probe, or
    another product in the same journal, stays as foreign as it was.
    """
    lab, data = new.lab_rows, new.data
    is_faulty = _stands_out(parent, history, new.take(lab).data)
    for row in lab[is_faulty].tolist():
        data.notes.leave_out(data.samples[row].full_name, "its spectrum is far from those of the other lab samples")
    lab, others = lab[~is_faulty], np.setdiff1d(np.arange(len(data.samples)), lab)
    if len(others):
        is_strange = _is_strange(parent, history, new.take(lab).data, new.take(others).data.views)
        for row in others[is_strange].tolist():
            data.notes.leave_out(data.samples[row].full_name, "it is unlike every spectrum that has a lab value")
        others = others[~is_strange]
    return new.take(np.concatenate([lab, others]))


def learn_domains(parent: Parent, history: KeptSpectra, data: Dataset) -> list[FittedDomain]:
    """Return domains whose limits let held-out new spectra through, however few these are beside the earlier ones."""
    views, groups = _pooled(parent, history, data)
    new_groups = max(len(np.unique(data.groups)), 2)
    optimism = (new_groups + 1) / (new_groups - 1)  # each held-out spectrum had its part in where the others were moved
    domains = []
    for fitted in fit_domains(views, groups, SEED, EXPLAINED):
        t2, q = (max(1.0, optimism * limit(ratios)) for ratios in fitted.unseen[len(history.labels) :].T)
        domains.append(FittedDomain(fitted.domain, fitted.t2 * t2, fitted.q * q, fitted.unseen / (t2, q)))
    return domains


def learn_gauges(parent: Parent, history: KeptSpectra, data: Dataset) -> list[FittedGauge]:
    """Return gauges that read zero on the new spectra."""
    return fit_gauges(*_pooled(parent, history, data), SEED)


def learn_shapes(
    parent: Parent, history: KeptSpectra, data: Dataset, heads: Sequence[tuple[Head, Part]]
) -> list[FittedShapeCheck]:
    """Return checks to which nothing in the new spectra is foreign. `heads` has one for each analyte."""
    return fit_shape_checks(*_pooled(parent, history, data), heads, SEED, earlier=len(history.labels))


def learn_inputs(parent: Parent, data: Dataset) -> dict[str, SpectralInput]:
    """Return what the new version expects of each instrument: its range of signal, and how it acquires."""
    inputs = {}
    for name, expected in parent.manifest.inputs.items():
        stated = acquisitions_in(sample.spectra[name] for sample in data.samples)
        known = expected.acquisition
        changed = {setting: values for setting, values in stated.items() if set(values) - set(known.get(setting, ()))}
        signal = _signal_range(expected, _levels(data.views.raw[name]))
        inputs[name] = replace(expected, signal=signal, acquisition=known | changed)
    return inputs


def _signal_range(expected: SpectralInput, levels: Floats) -> tuple[float, float]:
    """Return the range of these levels and of the earlier ones, which are scaled as little as it takes to meet them."""
    usual = float(np.median(levels))
    weakest, strongest = expected.signal or (usual, usual)
    gain = usual / (min(max(usual, weakest), strongest) or 1.0)
    return min(gain * weakest, float(levels.min())), max(gain * strongest, float(levels.max()))


def _stands_out(parent: Parent, history: KeptSpectra, lab: Dataset) -> Mask:
    """Return which lab samples have a spectrum that is dark or foreign beside the others'."""
    is_faulty, earlier = np.zeros(len(lab.samples), dtype=bool), len(history.labels)
    for fitted in fit_domains(*_pooled(parent, history, lab, np.median), SEED, EXPLAINED):
        q = fitted.unseen[:, 1]
        is_faulty |= q[earlier:] > FAR_OUTSIDE * max(limit(q[:earlier]), float(np.median(q[earlier:])))
    for name, expected in parent.manifest.inputs.items():
        if not expected.is_absorbance:
            levels = _levels(lab.views.raw[name])
            is_faulty |= SIGNAL_BAD * levels < np.quantile(levels, 0.25, method="higher")
    return is_faulty


def _is_strange(parent: Parent, history: KeptSpectra, lab: Dataset, others: Views) -> Mask:
    """Return which of the other spectra are far beyond the limits that the lab samples alone would set."""
    ratios = (fitted.domain(others) / (fitted.t2, fitted.q) for fitted in learn_domains(parent, history, lab))
    is_strange = ~(reduce(np.maximum, ratios).max(axis=1) <= STRANGE)
    for name, expected in parent.manifest.inputs.items():
        weakest, strongest = _signal_range(expected, _levels(lab.views.raw[name]))
        levels = _levels(others.raw[name])
        is_strange |= (SIGNAL_UNCERTAIN * levels < weakest) | (levels > SIGNAL_BAD * strongest)
    return np.asarray(is_strange)


def _pooled(
    parent: Parent, history: KeptSpectra, data: Dataset, average: Callable[..., Floats] = np.mean
) -> tuple[Views, Integers]:
    """Return the earlier spectra, each round moved to the new ones' `average`, then the new ones; and their groups."""
    rounds, groups, raw = history.rounds, history.groups, {}
    for name, new in parent.mapped(data.views.raw).items():
        earlier, centre = history.raw[name].copy(), average(new, axis=0)
        for number in np.unique(rounds):
            rows = rounds == number
            earlier[rows] += _unexplained(centre, earlier[rows], len(np.unique(groups[rows])))
        raw[name] = np.vstack([earlier, new])
    return parent.views(raw), np.concatenate([groups, groups.max() + 1 + data.groups])


def _unexplained(spectrum: Floats, rows: Floats, groups: int) -> Floats:
    """Return how a spectrum differs from these rows, beyond what one more sample like them might."""
    if len(rows) < 2:
        return np.asarray(spectrum - rows[0])
    mean, loadings, spread = principal_components(rows, max(1, min(MAX_COMPONENTS, groups // GROUPS_PER_COMPONENT)))
    scores = (spectrum - mean) @ loadings
    ordinary = np.clip(scores, -ORDINARY * spread, ORDINARY * spread)
    return np.asarray(spectrum - mean - loadings @ ordinary)


def _levels(rows: Floats) -> Floats:
    """Return each raw spectrum's level of signal."""
    return np.array([signal_level(row) for row in rows])
