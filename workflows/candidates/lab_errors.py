"""The errors of a candidate and of the live model against the same lab values, which neither has learned from."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from titerwatch.daemon.commands.lab.joining import match_of
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import LabResult, StoredResult
from titerwatch.daemon.journal.stores.shadows import Shadowed
from titerwatch.daemon.maintenance.lab_spectra import KEPT_AROUND
from titerwatch.workflows.candidates.rescoring import Rescorer

NEIGHBOURS = 25  # of a lab value: more than training ever pairs it with


class LabErrors(NamedTuple):
    """Each model's value less the lab's."""

    candidate: list[float]
    live: list[float]  # for the same lab values; or none, if the live model has a value for none of them
    fitted: int  # lab values that are left out, since one of the models was fitted to them or set them aside
    failed: int  # and those whose measurement both models call bad


def lab_errors(
    journal: JournalReader,
    standing: Sequence[LabResult],
    live: Rescorer,
    candidate: Rescorer,
    in_shadow: Mapping[int, Shadowed],
) -> LabErrors:
    """Return the errors on one analyte's lab values. `in_shadow` has the candidate's stored answers, by live result."""
    last_removed = journal.audit.removed_results()
    alone: list[float] = []
    both: list[tuple[float, float]] = []
    fitted = failed = 0
    for lab in standing:
        if lab.value is None or lab.result <= last_removed:
            continue
        results = match_of(journal, lab).results or [journal.results.get(lab.result)]
        its_spectra = [*results, *_neighbours(journal, lab, standing)]
        if any(model.was_fitted_to(stored) for model in (live, candidate) for stored in its_spectra):
            fitted += 1
            continue
        # A blocked probe's errors are so large that they would decide the comparison, or hide any difference.
        results = [stored for stored in results if not _has_failed(stored, live, candidate, in_shadow)]
        failed += not results
        new, old = _mean_value(candidate, results, in_shadow), _mean_value(live, results, {})
        if new is not None:
            alone.append(new - lab.value)
            if old is not None:
                both.append((new - lab.value, old - lab.value))
    return LabErrors([new for new, _ in both] or alone, [old for _, old in both], fitted, failed)


def _neighbours(journal: JournalReader, lab: LabResult, standing: Sequence[LabResult]) -> list[StoredResult]:
    """Return the results whose spectra training may have taken for this lab value, in place of the nearest.

    It does so where that one is an outlier. A result that is as near to another lab value is never taken.
    """
    others = [other.time for other in standing if other.id != lab.id]
    return [
        result
        for result in journal.results.around(lab, max(lab.tolerance, KEPT_AROUND), NEIGHBOURS)
        if "well" not in result.metadata
        and all(abs(result.time - lab.time) < abs(result.time - time) for time in others)
    ]


def _has_failed(stored: StoredResult, live: Rescorer, candidate: Rescorer, in_shadow: Mapping[int, Shadowed]) -> bool:
    """Return whether both models call a measurement bad. A monitor that only collects leaves that to the candidate."""
    old = live.answer(stored)
    if old and old.value is not None and old.quality != "bad":
        return False
    if stored.id in in_shadow:
        return in_shadow[stored.id].shadow_quality == "bad"
    new = candidate.answer(stored)
    return new is not None and new.quality == "bad"


def _mean_value(model: Rescorer, replicates: Sequence[StoredResult], known: Mapping[int, Shadowed]) -> float | None:
    """Return a model's mean value for a sample, or None if it gives none. `known` spares it from being asked again."""
    values = []
    for stored in replicates:
        if stored.id in known:
            values.append(known[stored.id].shadow_value)
        elif answer := model.answer(stored):
            values.append(answer.value)
    numbers = [value for value in values if value is not None]
    return fmean(numbers) if numbers else None
