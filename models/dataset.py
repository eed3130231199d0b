"""A training set: spectra on one axis, less the channels that saturate and the rows that are faulty."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from titerwatch.core.alignment import Aligner, SpectralInput
from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.recipe import Crop, Recipe, axis_after
from titerwatch.core.signal import saturation_level, signal_level
from titerwatch.core.spectrum import Spectrum
from titerwatch.models.references import Target, read_groups, read_target

MAX_MASKED_BY_ONE_ROW = 0.1  # a row that would cost more of the channels than this is left out instead
MIN_SHARED_AXIS = 0.9
DARK_GAP, MAX_DARK_SHARE = 3.0, 0.2


@dataclass(frozen=True)
class Dataset:
    spectra: SpectralInput
    rows: Floats
    targets: list[Target]
    groups: Integers
    notes: list[str]  # everything that was assumed, masked or left out

    @property
    def axis(self) -> Floats:
        return np.array(self.spectra.axis)

    def sha256(self) -> str:
        arrays = [self.axis, self.rows, self.groups.astype(np.int64), *(target.values for target in self.targets)]
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def build_dataset(
    spectra: Sequence[Spectrum],
    targets: Sequence[tuple[str, str | None]],
    group: str | None = None,
    recipe: Recipe = (),
) -> Dataset:
    """`targets` are column names with their units. The model's axis is narrowed to a crop that starts `recipe`."""
    notes: list[str] = []
    references = [read_target(spectra, name, unit, notes) for name, unit in targets]
    if len({target.name for target in references}) < len(references):
        raise TiterwatchError("the same --target is given twice")
    groups = read_groups(spectra, group, references, notes)
    labelled = np.flatnonzero(np.isfinite([target.values for target in references]).any(axis=0))
    used = [spectra[row] for row in labelled.tolist()]

    aligner = Aligner(_shared_input(used, recipe))
    rows = np.array([aligner.plan(spectrum)(spectrum.values) for spectrum in used])
    saturated = np.array([aligner.saturated(spectrum) for spectrum in used])
    keep, channels = _usable(used, rows, saturated, aligner.expected, notes)
    if not channels.all():
        masked = aligner.axis[~channels]
        notes.append(f"{len(masked)} saturated or empty channel(s) from {masked[0]:g} to {masked[-1]:g} are masked")
    rows = np.ascontiguousarray(rows[keep][:, channels])
    levels = [signal_level(row) for row in rows]
    ceilings = [saturation_level(used[row]) for row in np.flatnonzero(saturated.any(axis=1))]
    expected = msgspec.structs.replace(
        aligner.expected,
        axis=aligner.axis[channels].tolist(),
        ceiling=max(filter(np.isfinite, ceilings), default=None),
        signal=(min(levels), max(levels)),
    )
    chosen = labelled[keep]
    references = [target._replace(values=target.values[chosen]) for target in references]
    return Dataset(expected, rows, references, groups[chosen], notes)


def _shared_input(spectra: Sequence[Spectrum], recipe: Recipe) -> SpectralInput:
    """The first spectrum's axis, as far as every other covers it."""
    axis_unit = _one_unit((spectrum.axis_unit for spectrum in spectra), "axis")
    value_unit = _one_unit((spectrum.value_unit for spectrum in spectra), "value")
    axis = axis_after([step for step in recipe[:1] if isinstance(step, Crop)], np.unique(spectra[0].axis))
    aligner, shared = Aligner(SpectralInput(axis.tolist())), np.ones(len(axis), dtype=bool)
    for spectrum in spectra:
        shared &= aligner.plan(spectrum).covered
        if shared.mean() < MIN_SHARED_AXIS:
            raise TiterwatchError(
                f"mixed axes: {spectra[0].sample} runs from {axis[0]:g} to {axis[-1]:g}, but {spectrum.sample} has "
                f"{len(spectrum.axis)} points from {spectrum.axis.min():g} to {spectrum.axis.max():g}. "
                "To use the part that they share, start --preprocess with crop:LOW:HIGH"
            )
    return SpectralInput(axis[shared].tolist(), axis_unit, value_unit)


def _one_unit(units: Iterable[str | None], of: str) -> str | None:
    stated = set(filter(None, units))
    if len(stated) > 1:
        raise TiterwatchError(f"the spectra have different {of} units: {', '.join(sorted(stated))}")
    return next(iter(stated), None)


def _usable(
    spectra: Sequence[Spectrum], rows: Floats, saturated: Mask, kind: SpectralInput, notes: list[str]
) -> tuple[Mask, Mask]:
    """Return which rows and which channels to keep."""
    missing = ~np.isfinite(rows) & ~saturated
    sound = (missing | saturated).mean(axis=0) < 0.5
    if not sound.any():
        raise TiterwatchError("every channel is saturated or empty in most of the training spectra")
    levels = np.array([signal_level(row) for row in np.nan_to_num(rows[:, sound], posinf=0, neginf=0)])
    faults = {
        "it has missing values": missing[:, sound].any(axis=1),
        "much of it is saturated": saturated[:, sound].mean(axis=1) > MAX_MASKED_BY_ONE_ROW,
        "it is flat": levels == 0,
        # A blank absorbs nothing, and is a fair standard.
        "its signal is far below the others', as if the light was blocked": _dark(levels) & (not kind.is_absorbance),
    }
    keep = np.ones(len(rows), dtype=bool)
    for fault, faulty in faults.items():
        notes += [f"{spectra[row].sample} is left out: {fault}" for row in np.flatnonzero(faulty & keep).tolist()]
        keep &= ~faulty
    channels = sound & ~saturated[keep].any(axis=0)
    if not keep.any() or not channels.any():
        raise TiterwatchError("no usable spectra are left: all are flat, saturated or have missing values")
    return keep, channels


def _dark(levels: Floats) -> Mask:
    """The few rows below a wide gap in signal. Left in, they would teach the model that darkness is normal."""
    weakest = np.sort(levels)[: int(MAX_DARK_SHARE * len(levels)) + 1]
    gaps = np.flatnonzero(weakest[1:] > DARK_GAP * weakest[:-1])
    return np.asarray(levels <= (weakest[gaps[-1]] if len(gaps) else -1))
