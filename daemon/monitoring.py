"""From a monitor's results to the journal and its alarms: flags, batches, replicates and charts."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import product
from statistics import fmean
from typing import NamedTuple

import msgspec

from titerwatch.core.result import Doubt, Result
from titerwatch.core.units import readable
from titerwatch.daemon.alarms.book import AlarmBook
from titerwatch.daemon.alarms.causes import Finding, diagnose
from titerwatch.daemon.alarms.standards import Standards
from titerwatch.daemon.alarms.watch import Reading, Watch
from titerwatch.daemon.config import Config
from titerwatch.daemon.control.batches import Periods
from titerwatch.daemon.control.models import deployment_of
from titerwatch.daemon.journal.records import AlarmKey, Marks, replicate_key
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.messages import Deployment, ModelFacts


class Answer(NamedTuple):
    """What one monitor's models made of one measurement, pair or specimen."""

    measurement: int
    sources: Sequence[str]
    time: int
    metadata: Mapping[str, str]
    results: list[Result]
    shadows: list[Result]


class Monitoring:
    def __init__(self, config: Config, journal: Journal, facts: Mapping[str, ModelFacts]) -> None:
        self._config, self._journal, self.facts = config, journal, facts
        self.alarms = AlarmBook(journal)
        self.standards = Standards(config, journal, self.alarms)
        self.watches = {
            name: {
                analyte: Watch(name, analyte, unit, monitor, journal, self.alarms)
                for analyte, unit in facts[name].units.items()
            }
            for name, monitor in config.monitors.items()
        }
        for name, watches in self.watches.items():
            journal.keep_charts(name, watches)
        self.refresh()

    def refresh(self) -> None:
        """Take up what commands have changed. Call within a transaction."""
        self.alarms.reload()
        self.periods = {name: Periods(self._journal, name) for name in self.watches}
        self.deployments = {name: deployment_of(self._journal, name) for name in self.watches}
        for name, watches in self.watches.items():
            for watch in watches.values():
                watch.follow(self.deployments[name].live)
                watch.save()

    def add(
        self, name: str, models: Deployment, clock: str, answers: Sequence[Answer], is_old: bool = False
    ) -> list[list[Result]]:
        """Store the answers of one file, which are in order of time. Return their results as they are stored."""
        watches, failed = self.watches[name], self._failed_controls(name, answers)
        answers = [self._flagged(one, failed) for one in answers]
        replicates: dict[tuple[object, ...], list[tuple[Answer, Reading]]] = {}
        for one in answers:
            batch, phase = self.periods[name].at(one.time, one.metadata)
            shadows = {shadow.analyte: shadow for shadow in one.shadows}
            for result in one.results:
                is_late = result.role == "sample" and (is_old or watches[result.analyte].is_late(clock, one.time))
                number = self._journal.add_result(
                    one.measurement, name, models.live, result, Marks(one.time, is_late, batch, phase)
                )
                if models.shadow and result.analyte in shadows:
                    self._journal.add_shadow(number, models.shadow, shadows[result.analyte])
                if result.role == "sample":
                    key = result.analyte, one.time, replicate_key(result.sample, one.metadata)
                    replicates.setdefault(key, []).append(
                        (one, Reading(result, clock, one.time, batch, phase, is_late, is_old))
                    )
        for same in replicates.values():
            (one, first), mean = same[0], _mean([reading.result for _, reading in same])
            finding = partial(self._diagnose, name, mean.analyte, one.measurement, one.time)
            watches[mean.analyte].observe(first._replace(result=mean, diagnose=finding))
        for watch in watches.values() if replicates else ():
            watch.save()
        return [one.results for one in answers]

    def _diagnose(
        self, name: str, analyte: str, measurement: int, until: int, since: int, normal_until: float
    ) -> Finding:
        return diagnose(self._journal.spectra_around(name, analyte, measurement, since, until, normal_until))

    def _flagged(self, one: Answer, failed: list[str]) -> Answer:
        found = [doubt for source in one.sources for doubt in self.standards.doubts(source, one.time)]
        found += [(Doubt("uncertain", f"a control failed: {cause}"), False) for cause in failed[:1]]
        if not found:
            return one
        reasons, is_sound = [doubt.reason for doubt, _ in found], all(is_sound for _, is_sound in found)
        flagged = [
            msgspec.structs.replace(
                it,
                quality="bad" if it.quality == "bad" else "uncertain",
                reasons=it.reasons + reasons,
                sound=it.sound and is_sound,
            )
            for it in one.results
        ]
        return one._replace(results=flagged)

    def _failed_controls(self, name: str, answers: Sequence[Answer]) -> list[str]:
        """Say what is wrong with each control among them, and raise or clear the alarm."""
        failed, key, when, controls = [], AlarmKey("control", name), None, self._config.monitors[name].controls
        for one, control in product(answers, controls):
            for result in one.results:
                names = result.sample.lower(), one.metadata.get("content", "").lower()
                is_meant = control.analyte in (None, result.analyte) and any(
                    fnmatchcase(it, control.name.lower()) for it in names
                )
                if result.role == "control" and is_meant:
                    when = one.time
                    if result.value is None or result.quality == "bad":
                        failed.append(f"{result.sample} is bad ({result.reasons[0]})")
                    elif breach := control.breach(result.value):
                        failed.append(f"{result.sample} reads {readable(result.value)} {result.unit}, {breach}")
        if when is None and controls and self.facts[name].gathers:  # its wells come one by one, as partners do
            return list(filter(None, [self.alarms.standing(key)]))
        if when is None and controls and (wells := [one for one in answers if "well" in one.metadata]):
            when, failed = wells[0].time, [f"no control well is named {' or '.join(one.name for one in controls)}"]
        if when is not None and failed:
            self.alarms.raise_(key, when, failed[0])
        elif when is not None:
            self.alarms.clear(key, when, "a plate's controls are in order again")
        return failed


def _mean(replicates: Sequence[Result]) -> Result:
    """Of those that are sound, if any is."""
    sound = [one for one in replicates if one.sound and one.value is not None]
    if len(sound) < 2:
        return (sound or replicates)[0]
    means = {
        key: fmean(getattr(one, key) for one in sound)
        for key in ("value", "low", "high")
        if getattr(sound[0], key) is not None
    }
    return msgspec.structs.replace(min(sound, key=lambda one: one.quality != "good"), **means)
