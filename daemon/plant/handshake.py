"""Work out what each variable shows. Our own server and the link to the plant both take it from here."""

from collections.abc import Iterator, Mapping

from titerwatch.daemon.commands.batches import Periods
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.heartbeat import Heartbeat
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.plant.catalogue import OF_ANALYTE
from titerwatch.daemon.plant.counts import Counts
from titerwatch.daemon.plant.pace import Pace
from titerwatch.daemon.plant.signals import Signal, Status, result_signal, status_of
from titerwatch.daemon.staleness import LiveValue, LiveValues
from titerwatch.daemon.times import SECOND, now
from titerwatch.daemon.worker.messages import ModelFacts

POLL_SECONDS = 0.1  # between two calls of `Handshake.signals`, of which most cost next to nothing
ALARM_BITS = {"low": 1, "medium": 2, "high": 4}
KINDS_OF_ALL = "disk", "link", "tag"  # of alarm: those that concern every monitor
WATCHDOG_TOP = 2**15 - 1  # it counts from 1 to this, which fits any tag of 16 bits
MAX_UINT32 = 2**32 - 1

type _Named = Iterator[tuple[str, Signal]]  # each with its variable's name


class Handshake:
    """Follows the journal, for one thread."""

    def __init__(self, config: Config, models: Mapping[str, ModelFacts], journal: JournalReader) -> None:
        self._config, self._models, self._journal = config, models, journal
        self._counts = Counts(config, journal)
        self._paces = {
            (monitor, analyte): Pace(journal, monitor, analyte)
            for monitor, model in models.items()
            for analyte in model.units
        }
        self._signals: dict[str, Signal] = {}
        self._basis: object = None  # what they were worked out from
        self._worked_out = self._valid_until = 0

    def signals(self, heartbeat: Heartbeat | None) -> Mapping[str, Signal]:
        """Return the present signals by path; the same object, until they may have changed.

        A monitor's watchdog is left out, and so stays as it is, unless its readings are being judged and their end
        would be noticed in time.
        """
        basis = self._journal.audit.head(), heartbeat and (int(heartbeat.time), heartbeat.is_disk_full)
        if basis != self._basis or not self._worked_out <= now() < self._valid_until:
            self._basis, self._worked_out = basis, now()
            self._valid_until = self._worked_out + SECOND
            with self._journal.snapshot():
                self._signals = dict(self._all_signals(heartbeat))
        return self._signals

    def _all_signals(self, heartbeat: Heartbeat | None) -> _Named:
        """Yield every signal with its path."""
        if heartbeat:
            yield "Heartbeat", Signal(int(heartbeat.time))
        live_values = LiveValues(self._journal, heartbeat)
        for monitor, model in self._models.items():
            is_judging = False
            for analyte in model.units:
                live = live_values.of(monitor, analyte)
                is_stale = live is None or self._is_stale(live, heartbeat)
                is_judging |= not is_stale and self._paces[monitor, analyte].is_known
                for name, signal in self._of_result(live, is_stale) if live else _before_any_result():
                    yield f"{monitor}/{analyte}/{name}", signal
                yield f"{monitor}/{analyte}/LabValues", Signal(self._counts.lab_values(monitor, analyte))
            for name, signal in self._of_monitor(monitor, live_values.standing_events):
                yield f"{monitor}/{name}", signal
            if is_judging and heartbeat and heartbeat.workers:
                yield f"{monitor}/Watchdog", Signal(int(heartbeat.time) % WATCHDOG_TOP + 1)

    def _is_stale(self, live: LiveValue, heartbeat: Heartbeat | None) -> bool:
        """Return whether a result is stale, or the next is overdue. If that is soon, have the signals expire then."""
        result = live.result
        source = heartbeat.sources.get(result.source) if heartbeat else None
        overdue = self._paces[result.monitor, result.analyte].overdue_at(result, source.waiting if source else 0)
        if live.why_stale or overdue <= now():
            return True
        self._valid_until = min(self._valid_until, overdue)
        return False

    def _of_result(self, live: LiveValue, is_stale: bool) -> _Named:
        """Yield the signals of an analyte's latest result."""
        result = live.result
        for name, variable in OF_ANALYTE.items():
            if variable.of_result:
                yield name, result_signal(variable, result, is_stale)
        status = status_of(result, is_stale)
        quality = "stale" if status is Status.UncertainLastUsableValue else result.quality
        yield "Age", Signal(round(max(now() - result.time, 0) / SECOND, 1))
        yield "Quality", Signal(quality, acquired=result.acquired)
        yield "QualityCode", Signal(status.value, acquired=result.acquired)
        yield "Counter", Signal(self._counts.results(result) & MAX_UINT32, acquired=result.acquired)

    def _of_monitor(self, monitor: str, alarms: list[AlarmEvent]) -> _Named:
        """Yield a monitor's own signals, apart from its watchdog. `alarms` are all that stand."""
        settings = self._config.monitors[monitor]
        own = [alarm for alarm in alarms if alarm.subject == monitor or alarm.subject in settings.sources]
        shared = [alarm for alarm in alarms if alarm.kind in KINDS_OF_ALL]
        yield "Alarm", Signal(bool(own))
        yield "AlarmWord", Signal(sum({ALARM_BITS[alarm.priority] for alarm in own + shared}))
        batch, phase = Periods(self._journal, monitor).at(now())
        yield "Batch", Signal(batch)
        yield "BatchNumber", Signal(int(batch) if batch.isdecimal() and int(batch) <= MAX_UINT32 else 0)
        yield "Phase", Signal(phase)
        if settings.collects:
            yield "Spectra", Signal(sum(map(self._counts.spectra, settings.sources)))


def _before_any_result() -> _Named:
    """Yield an analyte's signals while it has no result."""
    waiting = Status.BadWaitingForInitialData
    for name, variable in OF_ANALYTE.items():
        if variable.of_result or name in ("Age", "Quality"):
            yield name, Signal(None, waiting)
    yield "QualityCode", Signal(waiting.value)
    yield "Counter", Signal(0)
