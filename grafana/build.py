"""Writes the dashboards and alert rules under provisioning/. Run it with `make grafana`."""

import json
from pathlib import Path

SOURCE = {"type": "influxdb", "uid": "titerwatch"}
HERE = '"station" =~ /^$station$/'
OWN = f"""{HERE} AND "monitor" =~ /^$monitor$/ AND "analyte" =~ /^$analyte$/"""
SAMPLES = f"""FROM "result" WHERE {OWN} AND "role" = 'sample' AND $timeFilter"""
EACH = 'GROUP BY time($__interval), "station", "monitor", "analyte" fill(none)'
BY_SOURCE = f'FROM "source" WHERE {HERE} AND $timeFilter GROUP BY time($__interval), "station", "source" fill(none)'


def query(text, alias="$tag_monitor $tag_analyte $col", table=False):
    return {
        "datasource": SOURCE,
        "query": text,
        "rawQuery": True,
        "alias": alias,
        "resultFormat": "table" if table else "time_series",
    }


def panel(title, *queries, kind="timeseries", width=12, **defaults):
    targets = [one | {"refId": chr(ord("A") + number)} for number, one in enumerate(queries)]
    fields = {"defaults": defaults, "overrides": []}
    return {
        "title": title,
        "type": kind,
        "datasource": SOURCE,
        "targets": targets,
        "fieldConfig": fields,
        "gridPos": {"w": width, "h": 9},
    }


def table(title, text, width=24):
    return panel(title, query(text, table=True), kind="table", width=width)


def dashboard(name, title, *panels, variables=("station", "monitor", "analyte")):
    x = y = 0
    for number, one in enumerate(panels, start=1):
        x, y = (0, y + 9) if x + one["gridPos"]["w"] > 24 else (x, y)
        one["gridPos"] |= {"x": x, "y": y}
        one["id"], x = number, x + one["gridPos"]["w"]
    choices = [
        {
            "name": key,
            "type": "query",
            "datasource": SOURCE,
            "query": f'SHOW TAG VALUES FROM "result" WITH KEY = "{key}"',
        }
        | {"multi": True, "includeAll": True, "refresh": 2, "current": {"text": "All", "value": "$__all"}}
        for key in variables
    ]
    raised = f"""SELECT "message" AS "text" FROM "alarm" WHERE {HERE} AND "state" = 'raised' AND $timeFilter"""
    marks = {
        "name": "Alarms",
        "datasource": SOURCE,
        "enable": True,
        "iconColor": "red",
        "textColumn": "text",
        "query": raised,
    }
    return {
        "uid": f"titerwatch-{name}",
        "title": f"titerwatch: {title}",
        "tags": ["titerwatch"],
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-8h", "to": "now"},
        "templating": {"list": choices},
        "annotations": {"list": [marks | {"target": query(raised)}]},
        "panels": panels,
    }


ALARMS = f'SELECT "kind", "subject", "state", "cause", "message" FROM "alarm" WHERE {HERE} AND $timeFilter ORDER BY time DESC LIMIT 50'
POINTS = {"custom": {"drawStyle": "points", "pointSize": 8}}
DASHBOARDS = {
    "line": dashboard(
        "line",
        "line",
        panel(
            "Value, with each span's extremes and the limits",
            query(f'SELECT mean("value") AS "value", min("value") AS "least", max("value") AS "most" {SAMPLES} {EACH}'),
            query(
                f'SELECT last("low") AS "lower limit", last("high") AS "upper limit" FROM "limits" WHERE {OWN} AND $timeFilter {EACH}'
            ),
            width=24,
        ),
        panel("95% interval", query(f'SELECT mean("low") AS "low", mean("high") AS "high" {SAMPLES} {EACH}')),
        panel(
            "Prediction minus lab",
            query(
                f'SELECT "difference" FROM "lab" WHERE {OWN} AND "withdrawn" = false AND $timeFilter GROUP BY "monitor", "analyte"'
            ),
            **POINTS,
        ),
        table("Alarms", ALARMS),
    ),
    "plate": dashboard(
        "plate",
        "plate",
        panel(
            "Each well",
            query(
                f"""SELECT "value" FROM "result" WHERE {OWN} AND "well" =~ /./ AND $timeFilter GROUP BY "monitor", "analyte", "role\"""",
                "$tag_monitor $tag_analyte $tag_role",
            ),
            width=24,
            **POINTS,
        ),
        table(
            "Latest wells",
            f"""SELECT "file", "well", "sample", "role", "analyte", "value", "quality", "reasons" FROM "result" WHERE {OWN} AND "well" =~ /./ AND $timeFilter ORDER BY time DESC LIMIT 384""",
        ),
    ),
    "particles": dashboard(
        "particles",
        "particles",
        panel("Particles a mm²", query(f'SELECT mean("per_mm2") AS "per mm²" {SAMPLES} {EACH}')),
        panel("Fields", query(f'SELECT count("per_mm2") AS "fields" {SAMPLES} {EACH}')),
        table(
            "Latest fields",
            f'SELECT "specimen", "sample", "analyte", "value", "per_mm2", "quality" {SAMPLES} AND "per_mm2" >= 0 ORDER BY time DESC LIMIT 100',
        ),
    ),
    "health": dashboard(
        "health",
        "instrument health",
        panel(
            "T² and Q, as shares of their limits", query(f'SELECT max("t2") AS "T²", max("q") AS "Q" {SAMPLES} {EACH}')
        ),
        panel(
            "Results that are not good",
            query(f"""SELECT count("quality") AS "flagged" {SAMPLES} AND "quality" != 'good' {EACH}"""),
            **POINTS,
        ),
        panel(
            "Since the last reading",
            query(f'SELECT max("silent_seconds") {BY_SOURCE}', "$tag_station $tag_source"),
            unit="s",
        ),
        panel(
            "Waiting and lost",
            query(f'SELECT max("waiting") AS "waiting", max("lost") AS "lost" {BY_SOURCE}', "$tag_source $col"),
        ),
        table(
            "Last heartbeat",
            f'SELECT last("results") AS "results" FROM "heartbeat" WHERE {HERE} AND $timeFilter GROUP BY "station"',
        ),
    ),
}


def rule(name, title, text, seconds, comparison, threshold, no_data):
    """Each series of the query is one alert."""
    expression = {"type": "__expr__", "uid": "__expr__"}
    models = [
        query(text, alias=""),
        {"datasource": expression, "type": "reduce", "reducer": "last", "expression": "A"},
        {
            "datasource": expression,
            "type": "threshold",
            "expression": "B",
            "conditions": [{"evaluator": {"type": comparison, "params": [threshold]}}],
        },
    ]
    data = [
        {
            "refId": key,
            "datasourceUid": model["datasource"]["uid"],
            "relativeTimeRange": {"from": seconds, "to": 0},
            "model": model | {"refId": key},
        }
        for key, model in zip("ABC", models, strict=True)
    ]
    return {
        "uid": f"titerwatch-{name}",
        "title": title,
        "condition": "C",
        "data": data,
        "for": "0s",
        "noDataState": no_data,
        "execErrState": "Error",
    }


# States come from the heartbeat, which is always recent: an alarm's own point can be older than a query may reach.
RULES = [
    rule(
        "drift",
        "An analyte has drifted or left its specification",
        'SELECT last("alerting") FROM "limits" WHERE $timeFilter GROUP BY "station", "monitor", "analyte"',
        86400,
        "gt",
        0,
        "OK",
    ),
    rule(
        "silence",
        "An instrument is silent",
        'SELECT last("overdue") FROM "monitor" WHERE $timeFilter GROUP BY "station", "monitor"',
        86400,
        "gt",
        1,
        "OK",
    ),
    # The empty spans keep a dead daemon's series, which would otherwise vanish and so resolve its alert.
    rule(
        "heartbeat",
        "A daemon's heartbeat is lost",
        'SELECT moving_average(count("results"), 2) FROM "heartbeat" WHERE $timeFilter GROUP BY time(2m), "station" fill(0)',
        2 * 86400,
        "lt",
        0.1,
        "Alerting",
    ),
]
FILES = {f"dashboards/{name}.json": one for name, one in DASHBOARDS.items()} | {
    "alerting/titerwatch.json": {
        "apiVersion": 1,
        "groups": [{"orgId": 1, "name": "titerwatch", "folder": "titerwatch", "interval": "30s", "rules": RULES}],
    }
}

if __name__ == "__main__":
    for name, content in FILES.items():
        (path := Path(__file__).parent / "provisioning" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content, indent=1) + "\n")
