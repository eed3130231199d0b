"""The lab values that belong to a batch, with their corrections."""

from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

from titerwatch.daemon.journal.records import LabResult
from titerwatch.daemon.report.records import LabValue
from titerwatch.daemon.report.scope import Scope


class BatchLab:
    """Every row that the journal has had of the batch's lab values, superseded or not."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._last_removed = scope, scope.journal.audit.removed_results()
        self._all = {lab.id: lab for name in scope.history.names for lab in scope.journal.lab.every_row(name)}
        superseded = {lab.supersedes for lab in self._all.values()}
        latest = [lab for lab in self._all.values() if lab.id not in superseded and self._is_of_batch(lab)]
        # Each value's rows, the first one first. The latest says whose they all are.
        self._chains = [list(self._back_from(lab))[::-1] for lab in sorted(latest, key=attrgetter("time", "id"))]
        self.ids = {lab.id for chain in self._chains for lab in chain}

    def values(self) -> list[LabValue]:
        """Return the values in order of sampling."""
        return [self._reported(chain) for chain in self._chains]

    def entries(self) -> dict[int, str]:
        """Return, by id, each row that brought a value: with words if it was a correction, or else with none."""
        entries = {}
        for chain in self._chains:
            entries[chain[0].id] = ""
            for earlier, lab in pairwise(chain):
                if (lab.value, lab.bound) != (earlier.value, earlier.bound):
                    new = "is withdrawn" if lab.is_withdrawal else f"becomes {lab.text}"
                    entries[lab.id] = f"{lab.analyte} {earlier.text} of {lab.sample or 'a sample'} {new}"
        return entries

    def _is_of_batch(self, lab: LabResult) -> bool:
        """Return whether a value's sample is of the batch: by what its result's file states, or by when it was drawn.

        The nearest result may be of the next batch, so its mark alone does not say.
        """
        scope = self._scope
        if lab.result > self._last_removed:
            metadata = scope.journal.results.get(lab.result).metadata
            return scope.history.periods.at(lab.time, metadata).batch == scope.life.name
        return scope.life.covers(lab.time)

    def _back_from(self, lab: LabResult) -> Iterator[LabResult]:
        """Yield a row, then the one that it supersedes, and so on."""
        yield lab
        while lab.supersedes in self._all:
            yield (lab := self._all[lab.supersedes])

    def _reported(self, chain: list[LabResult]) -> LabValue:
        """Return one value as the report has it."""
        lab = chain[-1]
        earlier = [row.value for row, later in pairwise(chain) if row.value != later.value]
        return LabValue(
            monitor=self._scope.monitor,
            time=lab.time,
            sample=lab.sample,
            analyte=lab.analyte,
            unit=lab.unit,
            value=lab.value,
            bound=lab.bound,
            earlier_values=[value for value in earlier if value is not None],
            predicted=lab.predicted,
            difference=lab.difference,
            half_width=lab.half_width,
            disagrees=not lab.doubt and abs(lab.least_difference or 0.0) > lab.half_width,
            doubt=lab.doubt,
        )
