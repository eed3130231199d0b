"""A280: a concentration from absorbance by Beer's law, with a known extinction coefficient and path length."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from titerwatch.core.assay.calibration import Calibration, Noise
from titerwatch.core.assay.curves import Linear
from titerwatch.core.assay.fitting import coverage_factor
from titerwatch.core.assay.results import Evaluation
from titerwatch.core.assay.samples import estimate, signals
from titerwatch.core.assay.settings import Assay
from titerwatch.core.assay.standards import blanks_of, mean_blank, plate_failures
from titerwatch.core.assay.wells import PlateError, Well, by_sample, listed
from titerwatch.core.result import Doubt

# With no standards to show a reader's error, it is taken to be this much: in absorbance, and as a share of it.
PHOTOMETRIC_ERROR, PHOTOMETRIC_SHARE = 0.003, 0.01
QUANTITATION = 10  # times a blank's standard deviation: the least absorbance that is given as a value
_NO_BLANK = "the plate has no blank, so its own absorbance is counted; if it is subtracted already, set `blank: false`"


def evaluate(wells: Sequence[Well], assay: Assay, unit: str) -> Evaluation:
    """Return each sample's concentration, and why the plate fails if it does."""
    calibration = _beers_law(wells, assay)
    estimates = [estimate(of_sample, calibration, assay, unit) for of_sample in by_sample(wells)]
    failures = list(plate_failures(wells, estimates, (), assay, unit))
    doubts = [Doubt("uncertain", reason) for reason in _blank_faults(wells, calibration, assay)]
    estimates = [sample._replace(doubts=[*doubts, *sample.doubts]) for sample in estimates]
    return Evaluation(estimates, failures, calibration=calibration)


def _blank_faults(wells: Sequence[Well], calibration: Calibration, assay: Assay) -> Iterator[str]:
    """Yield why the blank cannot be trusted, which no standard is there to make up for."""
    if blanks_of(wells, assay):
        floor = calibration.signal(-np.array(calibration.span))[0]  # as far below the blank as the range starts above
        if clearer := [well for well in wells if well.role != "blank" and well.signal < floor]:
            yield f"the blank absorbs more than {listed(clearer)}, so it may be dirty or of another buffer"
    elif assay.blank and wells[0].place:  # a cuvette's instrument is blanked by itself
        yield f"{_NO_BLANK} (--no-blank)"


def _beers_law(wells: Sequence[Well], assay: Assay) -> Calibration:
    """Return the line from the blank with the assay's slope. Of the two, only the blank is taken to have an error."""
    assert assay.extinction is not None
    assert assay.path_cm is not None
    slope, blanks, blank = assay.extinction * assay.path_cm, blanks_of(wells, assay), mean_blank(wells, assay)
    scatter = max(PHOTOMETRIC_ERROR, float(np.std(signals(blanks), ddof=1)) if len(blanks) > 1 else 0.0)
    least, most = QUANTITATION * scatter, assay.max_absorbance - blank
    if least >= most:
        raise PlateError("its blanks are too high, or differ too much, to leave a range")
    return Calibration(
        curve=Linear(),
        parameters=np.array([0.0, slope]),
        blank=blank,
        errors=np.array([[scatter / math.sqrt(max(len(blanks), 1))], [0.0]]),
        noise=Noise(scatter**2, PHOTOMETRIC_SHARE**2),
        coverage=coverage_factor(math.inf),
        span=(least / slope, most / slope),
    )
