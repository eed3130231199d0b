"""Hold a candidate model against the live model, and both against the lab."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean

import msgspec

from titerwatch.core.predictor import Predictor, SelfAssessing
from titerwatch.core.text.units import readable
from titerwatch.daemon.commands.lab.collected import lab_values
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.stores.shadows import Shadowed
from titerwatch.workflows.candidates.lab_errors import LabErrors, lab_errors
from titerwatch.workflows.candidates.rescoring import Rescorer

LATEST_SAMPLES = 50  # that are scored for a candidate with too few results of its own
LEAST_GOOD = 0.5  # the share of its results
WORSE = 1.1  # times the live model's RMSE; two fits of equal worth differ by less


class Comparison(msgspec.Struct, frozen=True):
    """How the two models compare on one analyte. The fields are the keys of `model compare --json`.

    Differences and errors are in the analyte's unit.
    """

    monitor: str
    analyte: str
    shadow: str  # the candidate's SHA-256
    results: int
    live_good: float  # the share of the results that are good
    shadow_good: float
    mean_difference: float | None  # the candidate's value less the live one, where neither is bad
    rms_difference: float | None
    same_label: float | None  # of a classifier: the share of the samples that both give the same class
    lab_results: int
    live_rmse: float | None  # against the lab
    shadow_rmse: float | None
    lab_fitted: (
        int  # further lab values, which are left out since one of the models was fitted to them or set them aside
    )
    lab_failed: int  # and those left out since both models call their measurement bad
    held_out_ratio: float | None  # of an update: its held-out RMSE over the live model's, on values new to that

    def remarks(self) -> Iterator[str]:
        """Yield a line for each kind of lab value that is left out."""
        reasons = {
            "one of the two models was fitted to them, or set them aside as gross errors": self.lab_fitted,
            "both models call their measurements bad": self.lab_failed,
        }
        for reason, count in reasons.items():
            if count:
                yield f"{count} lab value(s) of {self.analyte} are left out, since {reason}"

    def objections(self) -> Iterator[str]:
        """Yield each reason not to promote the candidate."""
        if self.shadow_good < LEAST_GOOD:
            of_analyte = f" for {self.analyte}" if self.same_label is None else ""
            shares = f"only {self.shadow_good:.0%} of its {self.results} results{of_analyte} are good"
            yield f"it is mostly flagged: {shares}, against {self.live_good:.0%} of the live model's"
        if self.live_rmse is not None and self.shadow_rmse is not None and self.shadow_rmse > WORSE * self.live_rmse:
            errors = f"{readable(self.shadow_rmse)}, and the live model's is {readable(self.live_rmse)}"
            yield f"it is worse against the lab: on {self.lab_results} value(s) of {self.analyte} its RMSE is {errors}"
        elif not self.lab_results and self.held_out_ratio is not None and self.held_out_ratio > WORSE:
            ratio = f"its RMSE for {self.analyte} is {self.held_out_ratio:.2g} times the live model's"
            yield f"it is worse against the lab: in its own validation, {ratio}"


def compare(
    config: Config, journal: JournalReader, monitor: str, live: Predictor, candidate: Predictor, fewest: int = 1
) -> list[Comparison]:
    """Return a comparison for each analyte that the monitor has samples of.

    Where the candidate has had fewer than `fewest` of them in shadow, it is given the latest that are stored.
    """
    old, new = (Rescorer(predictor, config, journal, monitor) for predictor in (live, candidate))
    in_shadow = journal.shadows.of_model(monitor, candidate.sha256)
    is_quiet, comparisons = config.monitors[monitor].is_quiet, []
    for analyte in candidate.units:
        samples = [sample for sample in in_shadow if sample.analyte == analyte and not is_quiet(sample.phase)]
        known = {sample.result: sample for sample in samples}
        if len(samples) < fewest:
            samples = list(_latest_samples(config, journal, monitor, analyte, old, new)) or samples
        if samples:
            errors = lab_errors(journal, lab_values(config, journal, monitor, analyte), old, new, known)
            ratio = candidate.held_out_ratio(live, analyte) if isinstance(candidate, SelfAssessing) else None
            comparisons.append(_comparison(monitor, candidate.sha256, samples, errors, ratio))
    return comparisons


def objections(comparisons: Sequence[Comparison]) -> list[str]:
    """Return every reason not to promote a candidate. A classifier's classes share theirs, which is given once."""
    return list(dict.fromkeys(objection for comparison in comparisons for objection in comparison.objections()))


def _latest_samples(
    config: Config, journal: JournalReader, monitor: str, analyte: str, live: Rescorer, candidate: Rescorer
) -> Iterator[Shadowed]:
    """Yield both models' answers for the latest samples outside quiet phases, as far as their raw data are kept."""
    is_quiet = config.monitors[monitor].is_quiet
    charted = (result for result in journal.results.latest_first(monitor, analyte) if not is_quiet(result.phase))
    for stored in islice(charted, LATEST_SAMPLES):
        if (old := live.answer(stored)) and (new := candidate.answer(stored)):
            yield Shadowed(
                analyte=analyte,
                result=stored.id,
                phase=stored.phase,
                live_value=old.value,
                live_quality=old.quality,
                live_label=old.label,
                shadow_value=new.value,
                shadow_quality=new.quality,
                shadow_label=new.label,
            )


def _comparison(
    monitor: str, candidate: str, samples: Sequence[Shadowed], errors: LabErrors, held_out_ratio: float | None
) -> Comparison:
    """Return the comparison of one analyte, from the samples that both models have answered for."""
    differences = [
        (sample.shadow_value or 0.0) - (sample.live_value or 0.0)
        for sample in samples
        if "bad" not in (sample.live_quality, sample.shadow_quality)
    ]
    has_labels = any(sample.live_label for sample in samples)
    return Comparison(
        monitor=monitor,
        analyte=samples[0].analyte,
        shadow=candidate,
        results=len(samples),
        live_good=fmean(sample.live_quality == "good" for sample in samples),
        shadow_good=fmean(sample.shadow_quality == "good" for sample in samples),
        mean_difference=fmean(differences) if differences else None,
        rms_difference=_rms(differences),
        same_label=fmean(sample.live_label == sample.shadow_label for sample in samples) if has_labels else None,
        lab_results=len(errors.candidate),
        live_rmse=_rms(errors.live),
        shadow_rmse=_rms(errors.candidate),
        lab_fitted=errors.fitted,
        lab_failed=errors.failed,
        held_out_ratio=held_out_ratio,
    )


def _rms(errors: Sequence[float]) -> float | None:
    """Return the root of the mean square, or None of no errors."""
    return math.hypot(*errors) / math.sqrt(len(errors)) if errors else None
