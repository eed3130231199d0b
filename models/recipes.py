"""The preprocessings that methods start from."""

from titerwatch.core.alignment import SpectralInput
from titerwatch.core.recipe import SNV, AsLS, Crop, Despike, Recipe, Savgol

MIN_CHANNELS = 30  # below this there is no spectral shape to work on
REGIONS = [(0.0, 0.5), (0.5, 1.0), (0.25, 0.75), (0.05, 0.3), (0.25, 0.5), (0.5, 0.75)]  # as shares of the axis


def published(spectra: SpectralInput) -> list[Recipe]:
    """Boodaghidizaji et al. (2022): absorbance is only smoothed, since scaling it would hide a dilution."""
    if len(spectra.axis) < MIN_CHANNELS:
        return [()]
    return [(Savgol(),) if spectra.is_absorbance else (Despike(), Savgol(), AsLS(), SNV())]


def candidates(spectra: SpectralInput) -> list[Recipe]:
    """What a chemometrician would try: smoothing or derivatives, scaled or not, on the whole axis and on parts."""
    axis = spectra.axis
    if len(axis) < MIN_CHANNELS:
        return [()]
    first, second = Savgol(15, 2, 1), Savgol(25, 2, 2)
    filters: list[Recipe] = [(Savgol(),), (Savgol(), SNV()), (first,), (first, SNV()), (second, SNV())]
    crops: list[Recipe] = [()]
    if len(axis) >= 4 * MIN_CHANNELS:
        crops += [(Crop(axis[int(a * len(axis))], axis[int(b * len(axis)) - 1]),) for a, b in REGIONS]
    despike: Recipe = () if spectra.is_absorbance else (Despike(),)
    return [(*despike, *crop, *steps) for crop in crops for steps in filters] + published(spectra)
