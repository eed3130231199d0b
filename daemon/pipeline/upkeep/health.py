"""Alarms about the service itself: an unreadable source, lost measurements, a stuck output, a full disk."""

import time

from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.maintenance.disk import Disk
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.pipeline.arrivals.sources import Sources
from titerwatch.daemon.pipeline.forwarder import Forwarder, Forwarders
from titerwatch.daemon.pipeline.recording.judging import Monitoring
from titerwatch.daemon.pipeline.upkeep.silence import Silence
from titerwatch.daemon.plant.link.reports import LINK_ALARM, TAG_ALARM
from titerwatch.daemon.times import now

_DISK = AlarmKey("disk", "state")
_CONFIG = AlarmKey("config", "daemon")


class Health:
    """Raises and clears the alarms that no single reading decides.

    An alarm from an earlier run stands until there is evidence that its cause has gone.
    """

    def __init__(
        self,
        config: Config,
        journal: JournalReader,
        monitoring: Monitoring,
        sources: Sources,
        silence: Silence,
        outputs: Forwarders,
    ) -> None:
        self._journal, self._monitoring = journal, monitoring
        self._sources, self._silence, self._outputs = sources, silence, outputs
        # Which alarms of silence can stand changes as rhythms are learned.
        self._left_over = {key for key in monitoring.alarms.active - self._alarms_of(config) if key.kind != "silence"}

    def update_alarms(self, disk: Disk, config_problem: str | None) -> None:
        """Bring these alarms up to date. Call often, within the monitoring's transaction."""
        alarms = self._monitoring.alarms
        alarms.reflect(_DISK, now(), disk.problem, "there is room again", is_news=disk.is_full)
        alarms.reflect(_CONFIG, now(), config_problem, "the config is in order again")
        alarms.unshelve_due(now())
        self._monitoring.standards.update_alarms(alarms, now())
        for key in sorted(self._left_over):
            alarms.clear(key, now(), "no longer in the config")
        self._left_over = set()
        for name, problem in self._sources.problems.items():
            alarms.reflect(AlarmKey("source", name), now(), problem, "it can be read again", is_news=False)
        self._sources.losses.update_alarms(alarms)
        self._silence.update_alarms()
        for forwarder in self._outputs:
            self._update_output_alarms(forwarder)

    def _update_output_alarms(self, forwarder: Forwarder) -> None:
        """Have `refused` stand while records are set aside, and `output` while delivery fails."""
        alarms = self._monitoring.alarms
        refusal = self._journal.deliveries.any_refusal(forwarder.settings.destination)
        problem = f"records were refused, and wait for `resend` or `write-off`: {refusal}" if refusal else None
        settled = "they are sent again or written off"
        alarms.reflect(AlarmKey("refused", forwarder.name), now(), problem, settled, is_news=False)

        key, failing_since = AlarmKey("output", forwarder.name), forwarder.failing_since
        if failing_since is None:
            if forwarder.is_caught_up:
                alarms.clear(key, now(), "the backlog is delivered")
        elif time.monotonic() - failing_since > forwarder.settings.alarm_after_seconds:
            alarms.raise_(key, now(), f"records are waiting in the journal: {forwarder.problem}")

    def _alarms_of(self, config: Config) -> set[AlarmKey]:
        """Return every alarm that this config can raise, apart from those of silence."""
        keys = {_DISK, _CONFIG, *self._monitoring.standards.keys, *self._sources.losses.keys}
        for monitor, stored in self._monitoring.watches.items():
            keys |= stored.watch.keys
            keys |= {AlarmKey("bias", monitor, analyte) for analyte in self._monitoring.facts[monitor].units}
        keys |= {AlarmKey("lab", subject) for subject in config.lab.subjects}
        for source in config.sources:
            keys |= {AlarmKey("source", source), AlarmKey("unreadable", source)}
        for settings in config.monitors.values():
            keys |= {AlarmKey("vessel", source) for source in settings.sources if settings.vessel}
        if config.plant:
            keys |= {LINK_ALARM, TAG_ALARM}
        for forwarder in self._outputs:
            keys |= {AlarmKey("output", forwarder.name), AlarmKey("refused", forwarder.name)}
        return keys
