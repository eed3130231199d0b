"""What the journal has of one analyte before a sheet is imported, arranged so that each row is looked up quickly."""

from collections import defaultdict

from titerwatch.core.text.names import sample_key
from titerwatch.daemon.commands.requests import LabRow
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import LabResult


def time_of_analysis(row: LabRow) -> int:
    """Return when an analyser measured a row's sample, if that is the time that it states; or else 0."""
    return (row.time or 0) if row.is_analysis_time else 0


class EarlierValues:
    """A monitor's stored values of one analyte. Times are in microseconds."""

    def __init__(self, journal: JournalReader, monitor: str, analyte: str) -> None:
        self._by_name = defaultdict[str, list[LabResult]](list)  # the standing ones
        self._by_time = defaultdict[int, list[LabResult]](list)  # all, under the times of sampling and of analysis
        self._standing = set()
        for lab in journal.lab.standing(monitor, analyte):
            self._by_name[sample_key(lab.sample)].append(lab)
            self._standing.add(lab.id)
        for lab in journal.lab.history(monitor, analyte):
            for time in {lab.time, lab.analysed or lab.time}:
                self._by_time[time].append(lab)

    def named(self, sample: str) -> list[LabResult]:
        """Return the standing values of the samples of this name. An empty name has none."""
        return self._by_name.get(sample_key(sample), []) if sample else []

    def of_sample(self, row: LabRow, time: int) -> LabResult | None:
        """Return the value that stands for a row's sample, which was drawn at this time."""
        return next((lab for lab in self._versions(row, time) if lab.id in self._standing), None)

    def ever_had(self, row: LabRow, time: int) -> bool:
        """Return whether a row's value has been stored before, whether or not it still stands."""
        return any((lab.value, lab.bound) == (row.value, row.bound) for lab in self._versions(row, time))

    def _versions(self, row: LabRow, time: int) -> list[LabResult]:
        """Return all that was stored for a row's sample: of its time, and of its name if both have one.

        A name alone can be a sampling point's, and come again and again. Two analyses of one sample are two values.
        """
        analysed = time_of_analysis(row)
        near = [lab for key in {time, analysed} for lab in self._by_time.get(key, ())]
        of_time = [lab for lab in near if (lab.analysed == analysed if lab.analysed and analysed else lab.time == time)]
        name = sample_key(row.sample)
        return [lab for lab in of_time if not (lab.sample and row.sample) or sample_key(lab.sample) == name]
