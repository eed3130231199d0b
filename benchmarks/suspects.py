"""On each real Raman set, three gross errors in the glucose values: whether all are named, and what they cost.

A draw swaps two lab values and moves the decimal point of a third by one place, up or down, all at random. No method
can see a swap of two nearly equal values, or a slip in a value near zero. So the draws are counted in two ways: every
changed value by the size of its change, and whole draws whose three changes are all at least GROSS.
Of each kind, the draw that spoils a quick fit most is then cross-validated. Small sets are drawn from the same rows.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.calibration import cross_validate
from titerwatch.models.concentration.gross_errors import GrossError
from titerwatch.models.concentration.quick_blend import QuickBlend
from titerwatch.models.concentration.study import Study, Suspect
from titerwatch.models.concentration.suspects import find_gross_errors
from titerwatch.models.data.groups import numbered
from titerwatch.models.data.request import Data
from titerwatch.models.progress import unwatched
from titerwatch.models.tasks import load_study

SHARED = Path(os.environ.get("TITERWATCH_SHARED", Path(__file__).parents[2] / "shared"))
SETS = "mixtures-785", "mixtures-timegate", "plate96", "bioreactors"
SEED = 2027
GROSS = 6.0  # times the clean model's RMSE
SIZES = 0, 3, GROSS, np.inf
DRAWS = 20  # of each kind, that are screened
SMALL, SMALL_SETS = 20, 10  # lab values; and how many such sets are drawn from each whole one
MOST_COST = 1.15  # times the clean model's RMSE


def draws(true: Floats, lab_values: Integers, rng: np.random.Generator) -> Iterator[tuple[Floats, Integers]]:
    """Yield the references with three lab values changed, replicates and all; and the first row of each."""
    firsts = np.unique(lab_values, return_index=True)[1]
    while True:
        picked = rng.choice(firsts, 3, replace=False)
        values = true[picked[[1, 0, 2]]] * [1, 1, rng.choice([0.1, 10])]
        wrong = true.copy()
        for row, value in zip(picked, values, strict=True):
            wrong[lab_values == lab_values[row]] = value
        yield wrong, picked


class Draw(NamedTuple):
    """Spoiled lab values, and what the screen made of them."""

    wrong: Floats
    picked: Integers  # the first rows of the two swapped values and of the slipped one
    errors: list[GrossError]

    @property
    def is_named(self) -> Mask:
        """Which rows are set aside."""
        return np.isin(np.arange(len(self.wrong)), [row for error in self.errors for row in error.lab.rows])

    def true_causes(self) -> int:
        """Return how many of the three values are named with their true cause."""
        found = {row: error for error in self.errors for row in error.lab.rows}
        first, second, slipped = (found.get(row) for row in self.picked)
        return sum(bool(half and half.swapped_with) for half in (first, second)) + bool(slipped and slipped.places)


class Trial:
    """One study's true glucose values, to spoil and screen again and again."""

    def __init__(self, study: Study, rng: np.random.Generator) -> None:
        self.study, self.true = study, study.data.references[:, 0]
        self.lab_values = numbered(list(zip(study.data.groups.tolist(), self.true.tolist(), strict=True)))
        self._blend, self._rng = QuickBlend(study.data.to_fit, self.lab_values), rng
        self.clean = self._screened(self.true, np.empty(0, np.intp))

    def spoiled(self, count: int, least_change: float = 0.0) -> list[Draw]:
        """Return up to so many screened draws, in which each of the three values has moved by at least this much."""
        tried = islice(draws(self.true, self.lab_values, self._rng), 1000 * count)
        large = (draw for draw in tried if np.abs(draw[0] - self.true)[draw[1]].min() >= least_change)
        return [self._screened(wrong, picked) for wrong, picked in islice(large, count)]

    def right_values_named(self, draw: Draw) -> int:
        """Return how many of the named values were not changed."""
        return sum(bool(np.all((draw.wrong == self.true)[error.lab.rows])) for error in draw.errors)

    def quick_rmse(self, draw: Draw) -> float:
        """Return the screen's own held-out RMSE against the true values of all rows, also those that are set aside."""
        return float(np.sqrt(np.mean((self._blend.estimate(draw.wrong, ~draw.is_named).values - self.true) ** 2)))

    def rmse(self, draw: Draw) -> float:
        """Return the same of the default model, in cross-validation."""
        suspects = [Suspect(0, error.lab.rows.tolist(), [], 0.0, 0.0, "") for error in draw.errors]
        study = replace(self.study, data=replace(self.study.data, references=draw.wrong[:, None]), suspects=suspects)
        [held] = cross_validate(study, study.subsets()[0], Choices(), unwatched)
        return float(np.sqrt(np.mean((held.predicted - self.true[held.rows]) ** 2)))

    def _screened(self, wrong: Floats, picked: Integers) -> Draw:
        return Draw(wrong, picked, find_gross_errors(self._blend, wrong, self.lab_values, log10=False))


def worst_cost(trial: Trial, spoiled: list[Draw], clean: float) -> float:
    """Print what these draws cost, and return the default model's RMSE over the clean one's in the worst of them."""
    quick = np.array([trial.quick_rmse(draw) for draw in spoiled]) / trial.quick_rmse(trial.clean)
    cost = trial.rmse(spoiled[quick.argmax()]) / clean
    print(f"    a quick fit is within {MOST_COST} in {np.sum(quick <= MOST_COST)}; the worst costs `auto` {cost:.2f}")
    return cost


def print_named(kind: str, trials: list[tuple[Trial, Draw]]) -> None:
    """Print in how many of these draws every changed row is named, and with what else."""
    complete = sum(draw.is_named[draw.wrong != trial.true].all() for trial, draw in trials)
    right = sum(trial.right_values_named(draw) for trial, draw in trials)
    causes = sum(draw.true_causes() for _, draw in trials)
    print(f"  {kind}: all three are named in {complete} of {len(trials)}; {causes} true causes; {right} right values")


def measure_small_sets(whole: Trial, rng: np.random.Generator) -> None:
    """Print the figures of gross draws in small sets of the lab values. Gross is by each small set's own RMSE."""
    trials = []
    for _ in range(SMALL_SETS):
        rows = np.flatnonzero(np.isin(whole.lab_values, rng.choice(whole.lab_values.max() + 1, SMALL, replace=False)))
        trials.append(Trial(replace(whole.study, data=whole.study.data.take(rows)), rng))
    spoiled = [(trial, draw) for trial in trials for draw in trial.spoiled(2, GROSS * trial.quick_rmse(trial.clean))]
    print_named(f"gross draws among {SMALL} values", spoiled)
    print(f"    clean, {sum(bool(trial.clean.errors) for trial in trials)} of {SMALL_SETS} such sets have a suspect")


def measure(name: str) -> bool:
    """Print one set's figures, and return whether all its gross draws were named in full and the worst cost little."""
    study = load_study(Data([SHARED / "data" / f"raman-{name}.csv"], "glucose", group="group"), Choices())
    rng = np.random.default_rng(SEED)
    trial = Trial(study, rng)
    clean = trial.rmse(trial.clean)
    print(f"{name}: RMSE {clean:.3g}, {len(trial.clean.errors)} suspects if clean")

    spoiled = trial.spoiled(DRAWS)
    sizes = np.concatenate([np.abs(draw.wrong - trial.true)[draw.picked] / clean for draw in spoiled])
    is_named = np.concatenate([draw.is_named[draw.picked] for draw in spoiled])
    for low, high in pairwise(SIZES):
        named = is_named[(low <= sizes) & (sizes < high)]
        print(f"  any draw: {named.sum()} of {len(named)} values that moved by {low:g} to {high:g} RMSEs are named")
    worst_cost(trial, spoiled, clean)

    gross = trial.spoiled(DRAWS, GROSS * clean)
    print_named("gross draws", [(trial, draw) for draw in gross])
    cost = worst_cost(trial, gross, clean)
    measure_small_sets(trial, rng)
    return cost <= MOST_COST and all(draw.is_named[draw.picked].all() for draw in gross)


def main() -> bool:
    verdicts = [measure(name) for name in SETS]
    return all(verdicts)
