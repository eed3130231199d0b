"""Screen a study's lab values for gross errors, such as a swap or a slipped decimal point, before any fit."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.core.concentration.manifest import LOW_R2
from titerwatch.core.text.units import readable
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.gross_errors import Evidence, GrossError, Judge
from titerwatch.models.concentration.quick_blend import Estimates, QuickBlend
from titerwatch.models.concentration.repairs import values_to_repair
from titerwatch.models.concentration.study import Study, Suspect
from titerwatch.models.data.groups import numbered
from titerwatch.models.data.notes import listed

FEWEST_VALUES = 12  # with fewer, the others cannot say what one should be
MOST_SHARE, FEW = 0.1, 4  # the larger is how many lab values can be suspect: more misses than that are the model's
STANDS_OUT = 2.2  # times the distance that four rows in five stay below: nearly three sigmas
SMALL_SET = 60  # lab values, among which a few errors can spoil the fit so evenly that none stands out
FURTHER = 1.5  # times its distance when it was held aside: the most that counts against a value


def screened(study: Study, choices: Choices) -> Study:
    """Return the study with its suspect lab values, and note those that are set aside. A study is screened once."""
    if study.suspects is not None:
        return study
    data, suspects = study.data, list[Suspect]()
    with threadpool_limits(1):  # small matrices share cores badly, and the answer must not depend on their number
        for targets in study.target_sets():
            rows = study.known_rows(targets[0])
            keys = np.column_stack([data.groups[rows], data.references[rows][:, targets]])
            replicates = numbered([key.tobytes() for key in keys])
            if replicates.max() + 1 < FEWEST_VALUES:
                continue
            blend = QuickBlend(data.to_fit.take(rows), replicates)
            for target in targets:
                references = data.references[rows, target]
                y = np.log10(references) if choices.log10 else references
                errors = find_gross_errors(blend, y, replicates, choices.log10)
                suspects += [_suspect(study, target, error, choices.log10) for error in errors]
    if not choices.keep_suspects:
        for suspect in suspects:
            why = f"its {study.analytes[suspect.target].name} looks like a gross error"
            for name in suspect.samples:
                if name not in data.notes.left_out.get(why, ()):
                    data.notes.leave_out(name, why)
    return replace(study, suspects=suspects, keeps_suspects=choices.keep_suspects)


def find_gross_errors(blend: QuickBlend, y: Floats, replicates: Integers, log10: bool) -> list[GrossError]:
    """Return the values of `y` that are gross errors. `replicates` numbers the rows that share a lab value.

    One error spoils the fit enough to hide the next. So the likeliest are first all held aside, and judged by a fit of
    the rest. Any errors are then judged again by a fit that has their repairs, since it lacks fewer of their like.
    """
    if blend.is_empty:
        return []
    most, is_small = max(FEW, int(MOST_SHARE * (replicates.max() + 1))), replicates.max() < SMALL_SET
    if is_small:
        evidence = _with_the_repairable_aside(blend, y, replicates, log10, most)
    else:
        evidence = _with_the_worst_aside(blend, y, replicates, most)
    judge = Judge(evidence, log10)
    if not (errors := judge.gross_errors()):
        return []
    # Holding right values aside flatters the rest. In a small set, though, a wrong one that came back would spoil it.
    is_trusted = ~np.isin(np.arange(len(y)), [row for lab in judge.doubtful[:most] for row in lab.rows])
    if is_small:
        is_trusted &= evidence.is_trusted
    estimates = _with_repairs(blend, y, is_trusted, errors, log10)
    if np.mean((estimates.values - y)[is_trusted] ** 2) >= (1 - LOW_R2) * y[is_trusted].var():
        return []  # spectra that say little of the analyte cannot contradict the lab
    return Judge(evidence._replace(estimates=estimates, is_trusted=is_trusted), log10).gross_errors()[:most]


def _with_repairs(blend: QuickBlend, y: Floats, is_trusted: Mask, errors: list[GrossError], log10: bool) -> Estimates:
    """Return the estimates from a fit of the trusted rows, and of these errors as they are explained."""
    repaired, is_fitted = y.copy(), is_trusted.copy()
    for error in errors:
        if (value := error.repaired(log10)) is not None:
            repaired[error.lab.rows], is_fitted[error.lab.rows] = value, True
    return blend.estimate(repaired, is_fitted)


def _with_the_repairable_aside(blend: QuickBlend, y: Floats, replicates: Integers, log10: bool, most: int) -> Evidence:
    """Return the evidence of a fit without those values, at most `most`, whose repair would improve the fit most."""
    forms, values = blend.error_forms(), y[np.unique(replicates, return_index=True)[1]]
    is_trusted = ~np.isin(replicates, list(values_to_repair(forms, values, log10, most)) if len(forms) else [])
    return Evidence(y, replicates, blend.estimate(y, is_trusted), is_trusted, np.full(len(y), np.inf))


def _with_the_worst_aside(blend: QuickBlend, y: Floats, replicates: Integers, most: int) -> Evidence:
    """Return the evidence of a fit without the worst values, at most `most`, which are held aside a few at a time.

    A wrong value is far from its estimate from the start. One that only gets far once its like have been held aside is
    of a rare kind of sample, so that further distance does not count.
    """
    is_trusted, most_distance, held = np.ones(len(y), dtype=bool), np.full(len(y), np.inf), list[int]()
    while True:
        estimates = blend.estimate(y, is_trusted)
        distances = np.abs(estimates.values - y) * is_trusted
        usual, half_the_worst = float(np.quantile(distances[is_trusted], 0.8)), distances.max() / 2
        # A distance under half of the worst may be only its echo, and waits for the next round.
        standing_out = int(np.sum(distances > max(STANDS_OUT * usual, half_the_worst)))
        worst = list(dict.fromkeys(replicates[np.argsort(-distances)[:standing_out]].tolist()))[: most - len(held)]
        if not worst:
            return Evidence(y, replicates, estimates, is_trusted, most_distance)
        held += worst
        rows = np.isin(replicates, worst) & (distances > min(usual, half_the_worst))
        most_distance[rows] = FURTHER * distances[rows]
        is_trusted = is_trusted & ~rows


def _suspect(study: Study, target: int, error: GrossError, log10: bool) -> Suspect:
    """Return a gross error in a user's terms: with the data set's rows, its samples' names and the analyte's unit."""
    known = study.known_rows(target)
    rows = known[error.lab.rows].tolist()
    reference = float(study.data.references[rows[0], target])
    if error.swapped_with:
        cause = f"likely swapped with {listed(_names(study, known[error.swapped_with.rows].tolist()))}"
    elif error.places:
        cause = f"likely a slipped decimal point, since {readable(reference * 10.0**error.places)} would fit"
    else:
        cause = "a wrong value, the wrong sample or a faulty spectrum"
    estimate = float(10**error.lab.estimate if log10 else error.lab.estimate)
    return Suspect(target, rows, _names(study, rows), reference, estimate, cause)


def _names(study: Study, rows: list[int]) -> list[str]:
    """Return the names of these rows' samples, each once."""
    return list(dict.fromkeys(study.data.samples[row].name for row in rows))
