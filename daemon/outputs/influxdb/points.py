"""The points of the journal's records. Users' dashboards and queries rest on these measurements, tags and fields.

`result` and `lab` have one point for each thing, which a correction overwrites. Version 3 may keep either of two such
points, so what a correction can change is also in `mark` and `lab_revision`, whose points are only ever added.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from influxdb_client.client.write.point import Point as ClientPoint

from titerwatch.core.text.names import cell
from titerwatch.daemon.journal.records import LabResult, StoredResult, Stream
from titerwatch.daemon.journal.stores.revisions import LabPlace
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.outputs.influxdb.editions import FIRST, Editions

MAX_TEXT = 10_000  # characters in a field; the server's limit is 64 kB
MODEL_DIGITS = 12  # of its hash, in a tag
NS_A_MICROSECOND = 1000
# Where each stream's points go. Each of them has its record's `id` and `edition`, by which a restore sorts them out.
MEASUREMENTS: dict[Stream, tuple[str, ...]] = {
    "results": ("result", "mark"),
    "alarms": ("alarm",),
    "lab": ("lab", "lab_revision"),
}
_WHITESPACE = re.compile(r"\s")


class Point(NamedTuple):
    """One row in InfluxDB. An empty tag is left out, and so is a field that is None."""

    measurement: str  # InfluxDB's word for a table
    time_ns: int
    tags: Mapping[str, str]
    fields: Mapping[str, object]

    def line(self, station: str) -> str:
        """Return the point in InfluxDB's line protocol, tagged with the station that sends it."""
        point = ClientPoint(self.measurement).time(self.time_ns)
        for key, tag in {"station": station, **self.tags}.items():
            point.tag(key, tag_text(tag))
        for key, value in self.fields.items():
            point.field(key, value[:MAX_TEXT] if isinstance(value, str) else value)
        return str(point.to_line_protocol())


def tag_text(text: str) -> str:
    """Return a text as a tag can carry it."""
    return _WHITESPACE.sub(" ", text).replace("\\", "/")


def result_points(result: StoredResult, revision: int, editions: Editions) -> list[Point]:
    """Return a result's point and, unless it has never had a batch or a phase, its mark as of this revision."""
    point = _result_point(result, editions.of("results", result.id))
    if not (result.batch or result.phase or revision):
        return [point]
    tags = {key: point.tags[key] for key in ("source", "monitor", "analyte", "role", "edition")}
    fields = {key: point.fields.get(key) for key in ("id", "batch", "phase", "value", "quality")}
    return [point, _as_revision(Point("mark", point.time_ns, tags, fields), revision)]


def rescored_point(result: StoredResult) -> Point:
    """Return the point of a recomputed result. It is kept apart, so that no dashboard takes it for the line's."""
    return _result_point(result, FIRST)._replace(measurement="rescored")


def lab_points(lab: LabResult, place: LabPlace, editions: Editions) -> list[Point]:
    """Return the point of one revision of a lab value and, if that is the latest, the point of the value itself."""
    time_ns = lab.time * NS_A_MICROSECOND + place.rank  # or the values of one time would merge
    tags = {"monitor": lab.monitor, "analyte": lab.analyte, "edition": editions.of("lab", lab.id)}
    fields = {
        "id": lab.id,
        "sample": lab.sample,
        "value": lab.value,
        "predicted": lab.predicted,
        "difference": lab.difference,
        "doubt": lab.doubt,
        "bound": lab.bound,
        "withdrawn": lab.is_withdrawal or place.is_moved,
    }
    revision = _as_revision(Point("lab_revision", time_ns, tags, fields), place.revision)
    if not place.is_latest:
        return [revision]
    first_edition = editions.of("lab", place.first)
    return [revision, Point("lab", time_ns, tags | {"edition": first_edition}, fields | {"id": place.first})]


def alarm_point(event: AlarmEvent, editions: Editions) -> Point:
    """Return an alarm event's point, tagged with what the alarm is about."""
    tags = event.key._asdict() | {"edition": editions.of("alarms", event.id)}
    fields = {
        "id": event.id,
        "alarm": event.alarm,
        "state": event.state,
        "active": event.active,
        "shelved": bool(event.shelved_until),
        "priority": event.priority,
        "message": event.message,
        "value": event.value,
        "cause": event.cause,
        "user": event.user,
    }
    return Point("alarm", event.time * NS_A_MICROSECOND, tags, fields)


def _as_revision(point: Point, revision: int) -> Point:
    """Return a point that stands beside its earlier revisions, among which `max("revision")` selects it."""
    return point._replace(tags={**point.tags, "version": str(revision)}, fields={**point.fields, "revision": revision})


def _result_point(result: StoredResult, edition: str) -> Point:
    """Return a result's point. A bad number stays out of `value`, so that no plot takes it for a reading."""
    tags = {
        "source": result.source,
        "monitor": result.monitor,
        "analyte": result.analyte,
        "unit": result.unit,
        "model": result.model[:MODEL_DIGITS],
        "role": result.role,
        "edition": edition,
    }
    fields: dict[str, object] = {
        "id": result.id,
        "sample": result.sample,
        "specimen": result.specimen,
        "region": cell(result.metadata, "region") or None,
        "well": cell(result.metadata, "well") or None,
        "file": result.file,
        "batch": result.batch,
        "phase": result.phase,
        "late": result.late,
        "instruments": " ".join(result.instruments) or None,
        "quality": result.quality,
        "reasons": "; ".join(result.reasons),
        "cv": result.cv,
        "t2": result.t2,
        "q": result.q,
        **{f"variable_{name}": value for name, value in result.variables.items()},
    }
    if tunnel := result.tunnel:
        fields.update(tunnel_centre=tunnel.centre, tunnel_low=tunnel.low, tunnel_high=tunnel.high)
        fields.update(progress=tunnel.progress, hours_ahead=tunnel.hours_ahead)
        fields.update(forecast=tunnel.forecast, forecast_low=tunnel.forecast_low, forecast_high=tunnel.forecast_high)
    if result.quality == "bad":
        fields["bad_value"] = result.value
    else:
        fields.update(value=result.value, low=result.low, high=result.high, label=result.label)
        fields["smoothed"] = result.smoothed
        if result.area_mm2 and result.value is not None:
            fields["per_mm2"] = result.value / result.area_mm2
    return Point("result", result.point_ns, tags, fields)
