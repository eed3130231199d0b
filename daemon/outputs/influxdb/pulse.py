"""The points that give the daemon's present state. They are written every few seconds, and never made up later."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import msgspec

from titerwatch.daemon.journal.records import Alarm
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.outputs.influxdb.points import Point, tag_text
from titerwatch.daemon.status_records import Status


class Alert(NamedTuple):
    """The tags of an alarm's series, from which Grafana makes one alert with these labels."""

    kind: str
    subject: str
    analyte: str
    source: str
    priority: str

    @classmethod
    def of(cls, alarm: Alarm | AlarmEvent) -> Self:
        """Return the tags of an alarm, as InfluxDB has them."""
        return cls._make(map(tag_text, (*alarm.key, alarm.priority)))


def status_points(status: Status, time_ns: int) -> Iterator[Point]:
    """Yield a point for the daemon, and one for each source, monitor and chart."""
    totals = {"alarms": len(status.alarms), "results": status.results, "audit": status.audit}
    yield Point("heartbeat", time_ns, tags={}, fields=totals)
    for name, source in status.sources.items():
        health = msgspec.structs.asdict(source) | {"problem": source.problem or ""}
        yield Point("source", time_ns, tags={"source": name}, fields=health)
    for name, monitor in status.monitors.items():
        yield Point("monitor", time_ns, tags={"monitor": name}, fields=msgspec.structs.asdict(monitor))
    alerting = Counter(
        (alarm.subject, alarm.analyte)
        for alarm in status.unshelved_alarms
        if alarm.kind in ("drift", "course", "specification")
    )
    for chart in status.charts:
        limits = {
            "low": chart.limits.low,
            "high": chart.limits.high,
            "target": chart.target,
            "alerting": alerting[chart.monitor, chart.analyte],
        }
        yield Point("limits", time_ns, tags={"monitor": chart.monitor, "analyte": chart.analyte}, fields=limits)


def alert_points(standing: Iterable[Alarm], ended: Iterable[Alert], time_ns: int) -> Iterator[Point]:
    """Yield a point for each standing alarm, which fires unless it is shelved, and a last for each that has ended."""
    for alarm in standing:
        fields = {"firing": int(not alarm.shelved_until), "alarm": alarm.id, "message": alarm.message}
        yield Point("alert", time_ns, Alert.of(alarm)._asdict(), fields)
    for alert in ended:
        yield Point("alert", time_ns, alert._asdict(), {"firing": 0})
