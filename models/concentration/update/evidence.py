"""What one head is corrected from: its first calibration, and the lab values of this update and of earlier ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.core.concentration.manifest import Head, Interval
from titerwatch.models.concentration.intervals import spans_decades
from titerwatch.models.concentration.kept_spectra import KeptSpectra
from titerwatch.models.concentration.update.new_data import NewData
from titerwatch.models.concentration.update.parent import Parent
from titerwatch.models.data.groups import numbered
from titerwatch.models.fitting.parts import Part
from titerwatch.models.fitting.ridge import spread_evenly
from titerwatch.models.fitting.views import Views

LEAST_ERROR = 0.01  # of a half-width, which keeps the error of a perfect fit above zero
PARENT_WEIGHT = 4  # lab values that the parent's own interval counts for
FEWEST_SEEN = 2  # lab values of the present update that a fold is fitted on
MAX_LAB_VALUES = 60  # the cost grows with the cube of their number, and by then `train` is the better tool


@dataclass(frozen=True)
class FirstCalibration:
    """The rows that the first version learned one analyte from."""

    views: Views
    y: Floats
    groups: Integers


@dataclass(frozen=True)
class Evidence:
    """The lab values that correct one head, those of the present update last. `y` is in the units of its output."""

    head: Head  # of the parent
    start: Part  # the answers that an offset or a slope corrects
    first: FirstCalibration
    y: Floats
    # Two rows for each lab value: first all those to fit on, which are medians or means, and then single spectra.
    views: Views
    neighbours: Views  # pairs of rows that follow each other in a series, and so differ by little but noise
    rounds: Integers
    groups: Integers
    names: list[str]
    is_fresh: Mask  # the lab values that the parent has not seen
    is_series: bool
    is_familiar: bool  # whether `start` was made for spectra like these

    @property
    def is_present(self) -> Mask:
        """Which lab values the present update has brought."""
        return np.asarray(self.rounds == self.rounds[-1])

    @cached_property
    def shape(self) -> Head:
        """The parent's head, with the shape of interval that the new errors are expected to have.

        Only in a titer series do they grow with the level as before. Elsewhere the change adds errors at any level, and
        a fit that forgave those at the top would go flat.
        """
        if self.head.log10 or (len(self.first.y) and spans_decades(self.first.y)):
            return self.head
        return replace(self.head, interval=Interval(self.head.half_width(float(np.median(self.y)))))

    @cached_property
    def usual_half_width(self) -> float:
        """Half of the parent's interval at the usual lab value."""
        return self.head.half_width(float(np.median(self.y)))

    @cached_property
    def usual_error(self) -> float:
        """The parent's held-out RMSE, brought to the level of the usual lab value.

        Its interval cannot tell this, since that may also allow for changes of the instrument.
        """
        scored = self.y if self.head.correction else self.first.y
        scale = float(np.sqrt(np.mean(self.error_scales(scored) ** 2))) if len(scored) else 1.0
        return max(self.head.validation.rmse / scale, LEAST_ERROR * self.usual_half_width)

    @cached_property
    def first_scales(self) -> Floats:
        """The `error_scales` of the first calibration's rows."""
        return self.error_scales(self.first.y)

    def error_scales(self, outputs: Floats) -> Floats:
        """Return how large an error is expected at each of these outputs, beside one at the usual lab value."""
        return np.array([self.shape.half_width(output) / self.usual_half_width for output in outputs.tolist()])


def lab_values_of(rows: KeptSpectra, target: int) -> list[Integers]:
    """Return, for each lab value of a target, the rows that share it as replicates."""
    known = np.flatnonzero(np.isfinite(rows.references[:, target]))
    values = numbered(list(zip(rows.groups[known].tolist(), rows.references[known, target].tolist(), strict=True)))
    return [known[values == value] for value in np.unique(values)]


def gather(
    parent: Parent,
    head: Head,
    fitted: KeptSpectra,
    measured: KeptSpectra,
    new: NewData,
    *,
    is_familiar: bool,
    only_present: bool,
) -> Evidence:
    """Return one head's evidence. `fitted` and `measured` have the same rows: of the history, then of this update.

    A parent that is itself an update has seen some of these lab values, and so cannot be judged by them. Its first
    version's answers are corrected instead, unless `only_present` asks for the parent's own and the new values alone.
    """
    target, rounds = parent.analytes.index(head.analyte), fitted.rounds
    y = np.log10(fitted.references[:, target]) if head.log10 else fitted.references[:, target]
    first = np.flatnonzero((rounds == 0) & np.isfinite(y))

    lab_values = lab_values_of(fitted, target)
    present = [rows for rows in lab_values if rounds[rows[0]] == rounds[-1]]
    earlier = [] if only_present else [rows for rows in lab_values if 0 < rounds[rows[0]] < rounds[-1]]
    present = [present[number] for number in spread_evenly(MAX_LAB_VALUES, len(present)).tolist()]
    lab_values = [*earlier, *present][-MAX_LAB_VALUES:]

    leaders = np.array([rows[0] for rows in lab_values])
    raw = {
        name: np.vstack([*(spectra[rows].mean(axis=0) for rows in lab_values), measured.raw[name][leaders]])
        for name, spectra in fitted.raw.items()
    }
    in_new = leaders - (len(rounds) - len(new.data.samples))  # negative for a row of the history
    was_refitted = head.correction is not None and head.correction.shares.get("refit", 0.0) > 1 / 2
    return Evidence(
        head=head,
        start=parent.output(head.output if only_present else head.origin or head.output),
        first=FirstCalibration(parent.views(fitted.take(first).raw), y[first], fitted.groups[first]),
        y=y[leaders],
        views=parent.views(raw),
        neighbours=new.take(new.neighbours().ravel()).data.views,
        rounds=rounds[leaders],
        groups=fitted.groups[leaders],
        names=[fitted.labels[row].name for row in leaders.tolist()],
        is_fresh=np.array([row >= 0 and not parent.has_seen(new.data.samples[row]) for row in in_new.tolist()]),
        is_series=new.is_series,
        is_familiar=is_familiar and not was_refitted,
    )
