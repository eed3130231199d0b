"""Alarms about the service itself: an unreadable source, a silent instrument, a stuck output, a full disk."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence

from titerwatch.daemon.care.disk import Disk
from titerwatch.daemon.config import Config
from titerwatch.daemon.journal.history import History
from titerwatch.daemon.journal.records import AlarmKey, is_quiet, now, readable_time
from titerwatch.daemon.outputs.forwarder import Forwarder
from titerwatch.daemon.recorder import Recorder

GAP_SECONDS = 60.0  # with no loss, for the alarm to clear
_DISK, _CONFIG = AlarmKey("disk", "state"), AlarmKey("config", "daemon")


class Health:
    """An alarm from an earlier run stands until there is evidence that its cause has gone."""

    def __init__(self, config: Config, journal: History, recorder: Recorder, forwarders: Sequence[Forwarder]) -> None:
        self._config, self._journal, self._recorder, self._forwarders = config, journal, recorder, forwarders
        self._started = time.monotonic()
        self.source_problems: dict[str, str | None] = {}
        self.lost, self._last_loss = Counter[str](), dict.fromkeys(config.sources, self._started)
        self._last_quiet = dict.fromkeys(config.monitors, self._started)
        self._paired = {name for name, facts in recorder.monitoring.facts.items() if len(facts.inputs) > 1}
        self._gaps: dict[str, str] = {}
        self._configured = {
            *(_DISK, _CONFIG),
            *(key for own in recorder.monitoring.watches.values() for watch in own.values() for key in watch.keys),
            *recorder.monitoring.standards.keys,
            *(AlarmKey("control", name) for name, monitor in config.monitors.items() if monitor.controls),
            *(AlarmKey(kind, name) for name in config.sources for kind in ("source", "unreadable", "gap")),
            *(AlarmKey("silence", name) for name, monitor in config.monitors.items() if monitor.silence_seconds),
            *(AlarmKey(kind, forwarder.name) for forwarder in forwarders for kind in ("output", "refused")),
        }

    def silent_seconds(self, sources: Iterable[str]) -> float:
        return time.monotonic() - max(self._recorder.last_reading.get(source, self._started) for source in sources)

    def _quietest(self, name: str) -> list[str]:
        """The sources of the model's input that has been silent longest. Those of one input stand in for each other."""
        sources = self._config.monitors[name].sources
        if name not in self._paired:
            return list(sources)
        inputs = ([source for source in sources if sources[source] == one] for one in set(sources.values()))
        return max(inputs, key=self.silent_seconds)

    def overdue_share(self, name: str) -> float:
        """How much of its `silence_seconds` a monitor has used up. Time in a quiet phase does not count."""
        monitor = self._config.monitors[name]
        if is_quiet(self._recorder.monitoring.periods[name].at(now())[1]):
            self._last_quiet[name] = time.monotonic()
        silent = min(self.silent_seconds(self._quietest(name)), time.monotonic() - self._last_quiet[name])
        return silent / (monitor.silence_seconds or math.inf)

    def lose(self, source: str, count: int, cause: str) -> None:
        self.lost[source] += count
        self._last_loss[source], self._gaps[source] = time.monotonic(), cause

    def check(self, disk: Disk, config_problem: str | None) -> None:
        alarms = self._recorder.alarms
        alarms.reflect(_DISK, disk.problem, "there is room again", is_news=disk.is_full)
        alarms.reflect(_CONFIG, config_problem, "the config is in order again")
        alarms.unshelve_due()
        self._recorder.monitoring.standards.check()
        for key in alarms.active - self._configured:
            alarms.clear(key, now(), "no longer in the config")
        for name, problem in self.source_problems.items():
            alarms.reflect(AlarmKey("source", name), problem, "it can be read again", is_news=False)
        for name, when in self._last_loss.items():
            total = f"{self.lost[name]} measurement(s) have been lost since the start"
            if cause := self._gaps.pop(name, None):
                alarms.raise_(AlarmKey("gap", name), now(), f"{total}: {cause}", self.lost[name])
            elif time.monotonic() - when > GAP_SECONDS:
                alarms.clear(AlarmKey("gap", name), now(), f"{total}, and none for a minute", self.lost[name])
        for name, monitor in self._config.monitors.items():
            if self.overdue_share(name) > 1:
                last = readable_time(now() - round(1e6 * self.silent_seconds(sources := self._quietest(name))))
                alarms.raise_(
                    AlarmKey("silence", name),
                    now(),
                    f"no reading from {' or '.join(sources)} for {monitor.silence_seconds:g} s, since {last}",
                )
            elif is_quiet(phase := self._recorder.monitoring.periods[name].at(now())[1]):
                alarms.clear(AlarmKey("silence", name), now(), f"no reading is expected in the phase {phase}")
            elif self._recorder.last_reading.keys() & self._quietest(name):
                alarms.clear(AlarmKey("silence", name), now(), "readings are arriving again")
        for one in self._forwarders:
            refusal = self._journal.refusal(one.settings.destination)
            problem = refusal and f"records were refused, and wait for `resend` or `write-off`: {refusal}"
            alarms.reflect(AlarmKey("refused", one.name), problem, "they are sent again or written off", is_news=False)
            since = one.failing_since
            if since is not None and time.monotonic() - since > one.settings.alarm_after_seconds:
                alarms.raise_(AlarmKey("output", one.name), now(), f"records are waiting in the journal: {one.problem}")
            elif since is None and one.is_caught_up:
                alarms.clear(AlarmKey("output", one.name), now(), "the backlog is delivered")
