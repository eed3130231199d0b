"""What an assay says about a plate: its verdict, its curve, and a result for each sample and control."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from titerwatch.core.assay.calibration import Calibration
from titerwatch.core.assay.wells import Well
from titerwatch.core.result import Doubt, Result

PLATE_FAILED = "the plate failed: "  # starts a reason of each result of such a plate
CURVE = "standard curve"  # the sample of the results that are a curve's parameters


def plate_failure(result: Result) -> str | None:
    """Return why a result's plate has failed, if it has."""
    reasons = (reason.removeprefix(PLATE_FAILED) for reason in result.reasons if reason.startswith(PLATE_FAILED))
    return next(reasons, None)


class Estimate(NamedTuple):
    """What the wells of one sample or control show. Beyond the range, it has no value, and a bound for its interval."""

    wells: Sequence[Well]
    doubts: Sequence[Doubt]
    value: float | None = None
    low: float | None = None
    high: float | None = None
    cv: float | None = None  # percent
    used: Sequence[Well] = ()  # those that the value rests on
    calibrated: tuple[float, float] | None = None  # the range that its dilutions cover


class Level(NamedTuple):
    """The standards of one concentration, read back off the curve."""

    concentration: float
    wells: Sequence[Well]
    found: float | None
    cv: float | None  # percent
    fault: str | None  # why it does not pass


@dataclass(frozen=True)
class Evaluation:
    """What one kind of assay makes of a plate's wells."""

    estimates: Sequence[Estimate]
    failures: Sequence[str]  # why the plate fails; none if it passes
    notes: Sequence[str] = ()
    calibration: Calibration | None = None
    levels: Sequence[Level] = ()
    parameters: dict[str, float] = field(default_factory=dict)  # of a curve that was fitted to this plate


@dataclass(frozen=True)
class PlateReport:
    """One plate, as `assay` prints and draws it."""

    name: str
    unit: str
    wells: Sequence[Well]
    evaluation: Evaluation
    results: Sequence[Result]  # one for each of the evaluation's estimates
    is_refused: bool = False  # its map or the settings are at fault, so nothing was read

    @property
    def passed(self) -> bool:
        """Whether the plate's results can be used."""
        return not self.evaluation.failures

    @staticmethod
    def own_reasons(result: Result) -> list[str]:
        """Return a result's reasons without the plate's failure, for a list that states that once."""
        return [reason for reason in result.reasons if not reason.startswith(PLATE_FAILED)]

    def public_records(self) -> list[dict[str, Any]]:
        """Return the lines that `assay --json` prints: one for each sample and control."""
        evaluation = self.evaluation
        keys = "sample", "role", "analyte", "value", "low", "high", "unit", "cv", "quality", "reasons"
        of_plate = {"plate": self.name, "plate_passed": self.passed, "curve": evaluation.parameters or None}
        return [
            {key: getattr(result, key) for key in keys}
            | {"wells": [well.place for well in estimate.used if well.place]}
            | of_plate
            for result, estimate in zip(self.results, evaluation.estimates, strict=True)
        ]
