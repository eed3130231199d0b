"""Start, end, rename and correct a batch. Times are in microseconds."""

from collections import Counter
from collections.abc import Sequence

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands import requests
from titerwatch.daemon.commands.batches import slips
from titerwatch.daemon.commands.batches.history import History, having_batch
from titerwatch.daemon.commands.batches.marking import Entry, carry_charts, record
from titerwatch.daemon.commands.batches.periods import Period
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.times import EVER, now, readable_time


def change_batch(
    config: Config, journal: Journal, monitors: Sequence[str], command: requests.BatchChange, user: str
) -> list[str]:
    """Carry out a command on those of the monitors that it concerns, and return the reply.

    Call it within a transaction, since a question comes only once its changes are made, and must undo them.
    """
    histories = [History(config, journal, monitor) for monitor in monitors]
    if not isinstance(command, requests.Batch):
        histories = _concerned(histories, single_spaced(command.batch))
    present, lines = now(), []
    questions = [_about_several(histories, command)]
    for history in histories:
        editor = _Editor(config, journal, history, user, present)
        lines.append(f"{history.monitor}: {editor.carry_out(command)}")
        questions += editor.questions
    if any(questions) and command.asks:
        raise requests.QuestionError(list(dict.fromkeys(filter(None, questions))))
    return lines


def single_spaced(name: str | None) -> str | None:
    """Return a name with no space at its ends, and one between its words."""
    return None if name is None else " ".join(name.split())


def _concerned(histories: list[History], batch: str | None) -> list[History]:
    """Return the histories that have the batch or, with none named, those in which one runs."""
    if batch is not None:
        return having_batch(histories, batch)
    if running := [history for history in histories if history.periods.at(now()).batch]:
        return running
    raise TiterwatchError("no batch is declared to be running; name the one to end")


def _about_several(histories: Sequence[History], command: requests.BatchChange) -> str | None:
    """Question a command that would end different batches at once, as those of several vessels."""
    is_start = isinstance(command, requests.Batch) and command.batch is not None and command.start is None
    is_end = isinstance(command, requests.EndBatch) and command.batch is None
    ending = {history.periods.at(now()).batch for history in histories} - {"", command.batch}
    if (is_start or is_end) and len(ending) > 1:
        return f"this ends each of {', '.join(sorted(ending))}; did you mean it for one monitor or vessel?"
    return None


class _Editor:
    """Carries out one command on one monitor, and notes what in it looks like a slip."""

    def __init__(self, config: Config, journal: Journal, history: History, user: str, present: int) -> None:
        self._journal, self._history, self._user, self._now = journal, history, user, present
        self._periods, self._batches = history.periods, history.batches
        self._settings = config.monitors[history.monitor]
        self._used_phases = {stretch.phase for stretch in self._periods.stretches()}
        self._taken = Counter[str]()  # the results that are marked again, by the batch that they had
        self.questions: list[str | None] = []

    def carry_out(self, command: requests.BatchChange) -> str:
        """Make the change, and return what was done."""
        match command:
            case requests.Batch():
                reply = self._declare(command)
            case requests.EndBatch():
                reply = self._end(command)
            case requests.RenameBatch():
                reply = self._rename(command)
            case requests.CorrectBatch():
                reply = self._correct(command)
        return f"{reply}; {self._taken.total()} results are marked again" if self._taken else reply

    # Starting

    def _declare(self, command: requests.Batch) -> str:
        """Set the batch, the phase or both."""
        start = self._now if command.start is None else command.start
        batch, phase = single_spaced(command.batch), single_spaced(command.phase)
        if batch is None and phase is None:
            raise TiterwatchError("give a batch, a phase or both")
        if command.until is not None and command.until <= start:
            raise TiterwatchError("the end must be after the start")
        before = self._periods.at(start).batch
        # With no end given, it lasts until what is declared next. A batch outlasts a mere change of phase.
        until = command.until or (self._periods.next_change if batch is None else self._periods.next_batch)(start)
        self.questions += [slips.about_time("start", start), self._about_phase(phase)]
        if batch:
            self.questions += [self._about_name(batch), self._about_neighbours(command, batch, start, until)]

        is_correction = command.reason and command.start is not None
        period = Period(start, until, batch, phase, corrects_until=self._now if is_correction else 0)
        if phase is None and not command.reason and self._is_new_start(batch, start):
            periods = self._without_phase(period)  # a new batch does not inherit a phase such as cleaning
        else:
            periods = [period]
        self._record(periods, Entry(self._user, "declare", command.reason))
        self._require_reason(command.start, command.reason)

        batch, phase = self._periods.at(start)
        reply = f"batch {batch or 'none'}, phase {phase or 'none'}, from {readable_time(start)}"
        if until:
            return f"{reply} until {readable_time(until)}"
        return f"{reply}, which ends {before}" if before and before != batch else reply

    def _is_new_start(self, batch: str | None, start: int) -> bool:
        """Return whether a batch takes over from another, and is not being typed again or filled in afterwards."""
        if batch == self._periods.at(start).batch or batch == self._stated_batch(start):
            return False
        return not any(start < period.start <= self._now for period in self._periods.declarations)

    def _stated_batch(self, time: int) -> str | None:
        """Return the batch of the last result before a time, if that came from its file and was not declared."""
        last = self._journal.batches.last_marks(self._history.monitor, time)
        return last.batch if last and last.batch != self._periods.at(last.time).batch else None

    def _without_phase(self, period: Period) -> list[Period]:
        """Return a batch's period with no phase, for as long as none is declared ahead."""
        phase_until = self._periods.next_change(period.start)
        if phase_until is None or phase_until >= (period.until or EVER):
            return [period._replace(phase="")]
        return [period, Period(period.start, phase_until, phase="")]

    def _about_neighbours(self, command: requests.Batch, batch: str, start: int, until: int | None) -> str | None:
        """Question a start that takes up an old batch again, or that seems meant to rename the batch after it."""
        life = self._batches.get(batch)
        if command.until:
            return None
        if life and life.until < start and not command.reason and batch != self._stated_batch(start):
            return f"{batch} has run already, until {readable_time(life.until)}; is it going on?"
        before, following = self._periods.at(start).batch, self._periods.at(until).batch if until else ""
        if not life and until and until <= self._now and before and following:
            return (
                f"this gives the end of {before} to {batch}, and leaves {following} as it is; "
                f"did you mean to rename {following}?"
            )
        return None

    # Ending, renaming and correcting

    def _end(self, command: requests.EndBatch) -> str:
        """End a batch, and with it any phase but a quiet one."""
        life = self._batches[single_spaced(command.batch) or self._periods.at(self._now).batch]
        time = self._now if command.time is None else command.time
        if time <= life.start:
            raise TiterwatchError(f"the end must be after the start of {life.name}, {readable_time(life.start)}")
        if life.until <= time and life.name != self._stated_batch(time):
            raise TiterwatchError(f"{life.name} ended at {readable_time(life.until)}; a correction moves its end")
        phase = single_spaced(command.phase)
        self.questions += [slips.about_time("end", time), self._about_phase(phase)]

        declared = self._periods.at(time)
        is_running = declared.phase and not self._settings.is_quiet(declared.phase)
        if phase is None and is_running and declared.batch in (life.name, ""):
            phase = ""
        periods = [self._replacement(life.name, "", start=time)]
        if phase is not None:
            periods.append(Period(time, self._periods.next_change(time), phase=phase))
        self._amend(periods, Entry(self._user, "end", command.reason))
        self._require_reason(command.time, command.reason)
        return f"batch {life.name} ends at {readable_time(time)}, phase {self._periods.at(time).phase or 'none'}"

    def _rename(self, command: requests.RenameBatch) -> str:
        """Give a batch another name. Its charts and standing alarms go on under that."""
        old, new = single_spaced(command.batch) or "", single_spaced(command.to) or ""
        if new == old:
            raise TiterwatchError(f"{old} has that name already")
        if new in self._batches:
            self.questions.append(f"there is a batch {new} already; are the two to be one, for good?")
        self.questions.append(slips.about_name(new, self._batches.keys() - {old}, self._settings.phases))
        self._amend([self._replacement(old, new)], Entry(self._user, "rename", command.reason))
        carry_charts(self._journal, self._history.monitor, old, new)
        return f"batch {old} is now {new}"

    def _correct(self, command: requests.CorrectBatch) -> str:
        """Move a batch's start, its end or both. The time that it gives up is in no batch."""
        life = self._batches[single_spaced(command.batch) or ""]
        start = life.start if command.start is None else command.start
        until = life.until if command.until is None else command.until
        if until <= start:
            raise TiterwatchError("the end must be after the start")
        self.questions += [slips.about_time("start", command.start), slips.about_time("end", command.until)]

        periods = []
        if start > life.start:
            periods.append(self._replacement(life.name, "", until=start))
        if until < life.until:
            periods.append(self._replacement(life.name, "", start=until))
        for first, last in (start, min(life.start, until)), (max(life.until, start), until):
            if first < last:
                periods.append(Period(first, last, life.name, corrects_until=self._now))
                self.questions += [
                    f"{other.name} ran between {readable_time(first)} and {readable_time(last)}; "
                    f"is {life.name} to take that time from it?"
                    for other in self._batches.values()
                    if any(run.start < last and first < run.until for run in other.runs)
                ]
        if not periods:
            raise TiterwatchError(f"give a start or an end that {life.name} does not have already")
        self._amend(periods, Entry(self._user, "correct", command.reason))
        reply = f"batch {life.name} runs from {readable_time(start)}"
        return reply if until == EVER else f"{reply} until {readable_time(until)}"

    # What they share

    def _replacement(self, old: str, new: str, start: int = 0, until: int | None = None) -> Period:
        """Return a period that touches one batch and no other."""
        return Period(start, until, new, corrects_until=self._now, replaces=old)

    def _record(self, periods: Sequence[Period], entry: Entry) -> None:
        """Record the periods for the monitor."""
        for period in periods:
            self._taken += record(self._journal, self._history.monitor, period, entry)
            self._periods.add(period)

    def _amend(self, periods: Sequence[Period], entry: Entry) -> None:
        """Record the periods, also for the results that the monitor stored under its former names."""
        self._record(periods, entry)
        for name in self._history.former_names:
            for period in periods:
                self._taken += record(self._journal, name, period, entry, echoes=self._history.monitor)

    def _require_reason(self, stated_time: int | None, reason: str | None) -> None:
        """Refuse a command that has reached back to stored results with no reason."""
        if self._taken and stated_time is not None and not reason:
            count, monitor = self._taken.total(), self._history.monitor
            raise TiterwatchError(f"this changes {count} stored results of {monitor}, so it needs a reason")

    def _about_name(self, batch: str) -> str | None:
        """Question a batch's name, in the light of the monitor's earlier ones."""
        return slips.about_name(batch, self._batches, self._settings.phases)

    def _about_phase(self, phase: str | None) -> str | None:
        """Question a phase, in the light of those that the monitor knows."""
        return slips.about_phase(phase or "", self._settings.phases, self._used_phases - {""})
