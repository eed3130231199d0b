"""What `inspect` says about a spectrum."""

import numpy as np

from titerwatch.core.signal import saturation_level
from titerwatch.core.spectrum import Spectrum

HEADINGS = ["sample", "points", "axis", "values", "saturated", "missing", "acquired"]


def record(spectrum: Spectrum) -> dict[str, object]:
    return {
        "sample": spectrum.sample,
        "axis_unit": spectrum.axis_unit,
        "value_unit": spectrum.value_unit,
        "acquired": spectrum.acquired,
        "metadata": spectrum.metadata,
        "axis": spectrum.axis.tolist(),
        "values": spectrum.values.tolist(),
    }


def summary(spectrum: Spectrum) -> list[object]:
    axis, values = spectrum.axis, spectrum.values
    finite = values[np.isfinite(values)]
    return [
        spectrum.sample,
        len(axis),
        f"{axis[0]:g} to {axis[-1]:g} {spectrum.axis_unit or ''}",
        f"{finite.min():g} to {finite.max():g} {spectrum.value_unit or ''}" if len(finite) else None,
        int(np.sum(values >= saturation_level(spectrum))),
        int(np.isnan(values).sum()),
        spectrum.acquired and spectrum.acquired.isoformat(" ", "seconds"),
    ]
