"""Store a lab sheet's values, each with the time at which its sample was drawn. Times are in microseconds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from msgspec.structs import replace

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.text.names import sample_key
from titerwatch.daemon.commands.lab.earlier import EarlierValues, time_of_analysis
from titerwatch.daemon.commands.lab.grab_samples import analyses_of, sampling_times
from titerwatch.daemon.commands.lab.joining import joined
from titerwatch.daemon.commands.lab.routing import routes_of
from titerwatch.daemon.commands.requests import Lab, LabRow, Reply
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.records import LabResult, StoredResult
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.readings import COLLECTED
from titerwatch.daemon.times import MINUTE, readable_time
from titerwatch.daemon.worker.messages import NO_MODEL

SHOWN_IN_REFUSAL = 3  # of the rows that are left out
OTHER_UNIT = 50  # the factor from which lab values are more likely in another unit than the model is wrong
_MARK_IT = "`titerwatch sampled` with --at says when it was drawn"


class _UnusableError(Exception):
    """A row cannot be stored. The message says why."""


def import_lab(config: Config, journal: Journal, command: Lab, user: str) -> Reply:
    """Store a sheet's new and corrected values, and return the reply. Refuse a person's sheet with no usable one."""
    routes = routes_of(config, journal, command)
    lines, stored, left_out, summaries = [], [], routes.unknown, []
    for monitor, rows in routes.rows.items():
        importer = _Importer(journal, replace(command, monitor=monitor, rows=rows), user)
        importer.run()
        stored += importer.stored
        left_out += importer.left_out
        lines += [*importer.corrections, *_not_compared(importer.stored)]
        summaries.append(f"{len(importer.stored)} new lab results for {monitor}")
    unused = [*left_out, *routes.elsewhere]
    if len(unused) == len(command.rows) and not command.is_unattended:
        raise TiterwatchError("; ".join([f"{command.file} has no usable value", *unused[:SHOWN_IN_REFUSAL]]))
    is_news = stored or not command.is_unattended
    lines = [*unused, *lines, ", ".join(summaries)] if is_news else []
    return Reply(lines, lab_results=stored, left_out=left_out)


class _Importer:
    """Stores one monitor's rows. A value that the journal has already is passed over, so a sheet can be given again."""

    def __init__(self, journal: Journal, command: Lab, user: str) -> None:
        self._journal, self._command, self._user = journal, command, user
        self._marks = sampling_times(journal, command.monitor)
        self._tolerance = round(command.tolerance_minutes * MINUTE)
        self.stored: list[LabResult] = []
        self.left_out: list[str] = []  # a line for each row, as for the corrections
        self.corrections: list[str] = []

    def run(self) -> None:
        """Store the rows, and enter the import in the audit log if any is new."""
        command = self._command
        for analyte in dict.fromkeys(row.analyte for row in command.rows):
            self._take([row for row in command.rows if row.analyte == analyte])
        if not command.reason:
            _refuse_another_unit(command.file, self.stored)
        if self.stored:
            detail = {"file": command.file, "results": len(self.stored), "reason": command.reason}
            self._journal.changes.add(self._user, "lab", command.monitor, detail)

    def _take(self, rows: Sequence[LabRow]) -> None:
        """Store the rows of one analyte."""
        monitor, analyte = self._command.monitor, rows[0].analyte
        earlier = EarlierValues(self._journal, monitor, analyte)
        unplaced = {row.sample for row in rows if row.time is None and sample_key(row.sample) not in self._marks}
        named = self._journal.results.named(monitor, analyte, unplaced)
        sheet_times = {row.time for row in rows if row.time is not None}
        marked = self._marked_analyses(rows, earlier)
        for row in rows:
            try:
                time = row.time
                if time is None:
                    time = self._sampling_time(row, named, earlier.named(row.sample))
                elif row.is_analysis_time and time in marked.get(sample_key(row.sample), ()):
                    time = self._marks[sample_key(row.sample)]
                # An old export must not undo what a person has since corrected or withdrawn.
                if self._command.is_unattended and earlier.ever_had(row, time):
                    continue
                old = earlier.of_sample(row, time)
                if old is None and not row.is_analysis_time:
                    self._withdraw_if_moved(row, sheet_times, earlier.named(row.sample))
                self._store(row, time, old)
            except _UnusableError as error:
                self.left_out.append(f"{row.place}: left out, as {error}")

    def _marked_analyses(self, rows: Sequence[LabRow], earlier: EarlierValues) -> dict[str, set[int]]:
        """Return, by the key of each marked name, the times of the analyses that are of the marked sample."""
        times = defaultdict[str, list[int]](list)
        for row in rows:
            if row.is_analysis_time and row.time and sample_key(row.sample) in self._marks:
                times[sample_key(row.sample)].append(row.time)
        for name, of_name in times.items():
            of_name += [lab.analysed for lab in earlier.named(name) if lab.analysed]
        return {name: analyses_of(self._marks[name], of_name) for name, of_name in times.items()}

    def _sampling_time(self, row: LabRow, named: Sequence[StoredResult], namesakes: Sequence[LabResult]) -> int:
        """Return the time of the mark, the result or else the lab value that has the name of a row with no time."""
        name, no_time = sample_key(row.sample), row.time_note or "it has no time"
        if not name:
            raise _UnusableError(f"{no_time} and no sample's name")
        if name in self._marks:
            return self._marks[name]
        results = [result for result in named if result.sample.lower() == row.sample.lower()]
        # A failed measurement may have been repeated, and a lab value outlasts a result that retention removes.
        results = [result for result in results if result.sound] or results
        times = [result.time for result in results] or [lab.time for lab in namesakes]
        if not times:
            raise _UnusableError(f"{no_time}, and no marked sample or spectrum is named {row.sample}; {_MARK_IT}")
        if max(times) - min(times) > self._tolerance and not _is_one_of_each_instrument(results):
            raise _UnusableError(f"{no_time}, and its name has been measured more than once; {_MARK_IT}")
        return min(times)

    def _withdraw_if_moved(self, row: LabRow, sheet_times: set[int], namesakes: Sequence[LabResult]) -> None:
        """Withdraw the value that a row repeats under a corrected time; or, with no reason given, point it out.

        The same name and value could also be a sampling point's that has not changed, so only a reason settles it.
        """
        twins = [lab for lab in namesakes if row.value is not None and lab.value == row.value]
        if len(twins) != 1 or twins[0].time in sheet_times:
            return
        twin, earlier = twins[0], f"{row.analyte} {row.value:g} of {readable_time(twins[0].time)}"
        if self._command.reason:
            self._journal.lab.withdraw(twin, self._user)
            self.corrections.append(f"{row.place}: supersedes {earlier}")
        else:
            self.corrections.append(
                f"{row.place}: has the name and value of {earlier}, which stands too unless withdrawn"
            )

    def _store(self, row: LabRow, time: int, old: LabResult | None) -> None:
        """Store one row, in place of the value that its sample has so far."""
        command = self._command
        if old is None and row.value is None and not row.bound:
            raise _UnusableError(f"it has no {row.analyte} to withdraw")
        if old and (old.value, old.bound) == (row.value, row.bound):
            return
        lab = old or LabResult(
            id=0,  # the journal gives it one
            monitor=command.monitor,
            analyte=row.analyte,
            sample=row.sample,
            time=time,
            value=row.value,
            result=0,
            predicted=None,
            half_width=0.0,
            supersedes=None,
            user=self._user,
            analysed=time_of_analysis(row),
        )
        if old:
            if not command.reason:
                correction = f"corrects {row.analyte} {old.text} of {readable_time(old.time)}"
                if command.is_unattended:
                    raise _UnusableError(f"it {correction}; import it with `titerwatch lab` and --reason")
                raise TiterwatchError(f"{row.place} {correction}; give --reason")
            self.corrections.append(f"{row.place}: supersedes {row.analyte} {old.text}")
            lab = replace(old, sample=row.sample or old.sample, value=row.value, supersedes=old.id, user=self._user)
        lab = joined(self._journal, replace(lab, bound=row.bound, unit=row.unit, tolerance=self._tolerance))
        self._journal.lab.add(lab)
        self.stored.append(lab)


def _refuse_another_unit(file: str, stored: Sequence[LabResult]) -> None:
    """Refuse a sheet whose values of an analyte are all on another scale than the model's sound results."""
    for analyte in dict.fromkeys(lab.analyte for lab in stored):
        compared = [lab for lab in stored if lab.analyte == analyte and not lab.doubt]
        # A result near zero is no scale to hold a value against.
        ratios = [
            lab.value / lab.predicted
            for lab in compared
            if lab.value and lab.predicted and lab.predicted > lab.half_width
        ]
        if len(ratios) > 1 and (min(ratios) > OTHER_UNIT or max(ratios) < 1 / OTHER_UNIT):
            raise TiterwatchError(
                f"{file}: its values of {analyte} are about {median(ratios):.2g} times the model's. "
                "State their unit in the heading, or give --reason if they are right"
            )


def _is_one_of_each_instrument(results: Sequence[StoredResult]) -> bool:
    """Return whether these are collected spectra from different sources, which no model has paired yet."""
    sources = {result.source for result in results if result.model == NO_MODEL}
    return 0 < len(sources) == len(results)


def _not_compared(stored: Sequence[LabResult]) -> list[str]:
    """Return a line for each cause that leaves new values without a sound result."""
    doubted = [lab for lab in stored if lab.doubt and not lab.is_withdrawal and COLLECTED not in lab.doubt]
    notes = Counter(
        "joined to a result that is not sound, which `bias` leaves out" if lab.result else f"but {lab.doubt}"
        for lab in doubted
    )
    return [f"{count} stored, {note}" for note, count in notes.items()]
