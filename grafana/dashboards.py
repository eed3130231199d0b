"""What each dashboard shows. To add a panel, add it to a list in `PANELS`.

In a query, the names with a $ are the dashboard's variables and Grafana's own macros.
"""

import json

from parts import GRID_WIDTH, POINTS, annotation, choice, dashboard, panel, query, table, variable

STATION = '"station" =~ /^${station:regex}$/'
SERIES = f'{STATION} AND "monitor" =~ /^$monitor$/ AND "analyte" =~ /^$analyte$/'
# Each of these variables is "AND" and a condition, which leaves out the points that a restore has abandoned.
STREAMS = "results", "alarms", "lab"
RESULTS = f"{SERIES} ${{results:raw}} AND $timeFilter"
FROM_SAMPLES = f"""FROM "result" WHERE {RESULTS} AND "role" = 'sample'"""
FROM_WELLS = f'FROM "result" WHERE {RESULTS} AND "well" =~ /./'
FROM_ALARMS = f'FROM "alarm" WHERE {STATION} ${{alarms:raw}} AND $timeFilter'
FROM_LATEST_LAB = f'FROM (SELECT max("revision"), "difference", "withdrawn" FROM "lab_revision" WHERE {SERIES} ${{lab:raw}} AND $timeFilter GROUP BY time(1ns), "monitor", "analyte" fill(none))'
FROM_EACH_SOURCE = f'FROM "source" WHERE {STATION} AND $timeFilter GROUP BY time($__interval), "source" fill(none)'
BY_SERIES = 'GROUP BY time($__interval), "monitor", "analyte" fill(none)'


def marks(column):
    """Return the query for the batch or the phase of each monitor's results, as last corrected."""
    return query(
        f'SELECT "{column}" FROM (SELECT max("revision"), "{column}" FROM "mark" WHERE {RESULTS} GROUP BY time($__interval), "monitor" fill(none)) GROUP BY "monitor"',
        alias="$tag_monitor $col",
    )


LINE = [
    panel(
        "Value, with each span's extremes and the limits",
        query(
            f'SELECT mean("value") AS "value", min("value") AS "least", max("value") AS "most" {FROM_SAMPLES} {BY_SERIES}'
        ),
        query(
            f'SELECT last("low") AS "lower limit", last("high") AS "upper limit" FROM "limits" WHERE {SERIES} AND $timeFilter {BY_SERIES}'
        ),
        width=GRID_WIDTH,
    ),
    panel("Batch and phase", marks("batch"), marks("phase"), kind="state-timeline", width=GRID_WIDTH),
    panel("95% interval", query(f'SELECT mean("low") AS "low", mean("high") AS "high" {FROM_SAMPLES} {BY_SERIES}')),
    panel(
        "Prediction minus lab",
        query(f'SELECT "difference" {FROM_LATEST_LAB} WHERE "withdrawn" = false GROUP BY "monitor", "analyte"'),
        **POINTS,
    ),
    table(
        "Alarms",
        f'SELECT "priority", "kind", "subject", "state", "cause", "message" {FROM_ALARMS} ORDER BY time DESC LIMIT 50',
    ),
]
IN_TUNNEL = f'{FROM_SAMPLES} AND "progress" >= 0 {BY_SERIES}'
BATCH = [
    panel(
        "Value in its tunnel",
        query(f'SELECT mean("value") AS "value" {IN_TUNNEL}'),
        query(
            f'SELECT mean("tunnel_centre") AS "golden", mean("tunnel_low") AS "lower wall", mean("tunnel_high") AS "upper wall" {IN_TUNNEL}'
        ),
        width=GRID_WIDTH,
    ),
    panel("Ahead of the golden batches", query(f'SELECT last("hours_ahead") AS "ahead" {IN_TUNNEL}'), unit="h"),
    panel(
        "Forecast of the end value, with its 95% interval",
        query(
            f'SELECT last("forecast") AS "forecast", last("forecast_low") AS "low", last("forecast_high") AS "high" {IN_TUNNEL}'
        ),
    ),
    panel("Progress", query(f'SELECT last("progress") AS "progress" {IN_TUNNEL}'), unit="percentunit"),
    panel("Batch", marks("batch"), kind="state-timeline"),
]
PLATE = [
    panel(
        "Each well",
        query(
            f'SELECT "value" {FROM_WELLS} GROUP BY "monitor", "analyte", "role"', "$tag_monitor $tag_analyte $tag_role"
        ),
        width=GRID_WIDTH,
        **POINTS,
    ),
    table(
        "Latest wells",
        f'SELECT "file", "well", "sample", "role", "analyte", "value", "quality", "reasons" {FROM_WELLS} ORDER BY time DESC LIMIT 384',
    ),
]
PARTICLES = [
    panel("Particles a mm²", query(f'SELECT mean("per_mm2") AS "per mm²" {FROM_SAMPLES} {BY_SERIES}')),
    panel("Fields", query(f'SELECT count("per_mm2") AS "fields" {FROM_SAMPLES} {BY_SERIES}')),
    table(
        "Latest fields",
        f'SELECT "specimen", "sample", "analyte", "value", "per_mm2", "quality" {FROM_SAMPLES} AND "per_mm2" >= 0 ORDER BY time DESC LIMIT 100',
    ),
]
HEALTH = [
    panel(
        "T² and Q, as shares of their limits",
        query(f'SELECT max("t2") AS "T²", max("q") AS "Q" {FROM_SAMPLES} {BY_SERIES}'),
    ),
    panel(
        "Results that are not good",
        query(
            f"""SELECT count("quality") AS "flagged" {FROM_SAMPLES} AND "quality" != 'good' AND "model" != '' {BY_SERIES}"""
        ),
        **POINTS,
    ),
    panel("Since the last reading", query(f'SELECT max("silent_seconds") {FROM_EACH_SOURCE}', "$tag_source"), unit="s"),
    panel(
        "Waiting and lost",
        query(f'SELECT max("waiting") AS "waiting", max("lost") AS "lost" {FROM_EACH_SOURCE}', "$tag_source $col"),
    ),
    table(
        "Each station's last heartbeat",
        'SELECT last("results") AS "results" FROM "heartbeat" WHERE $timeFilter GROUP BY "station"',
    ),
]
PANELS = {  # by each dashboard's name and title
    ("line", "line"): LINE,
    ("batch", "batch"): BATCH,
    ("plate", "plate"): PLATE,
    ("particles", "particles"): PARTICLES,
    ("health", "instrument health"): HEALTH,
}
ALARM_MARKS = annotation("Alarms", f"""SELECT "message" AS "text" {FROM_ALARMS} AND "state" = 'raised'""")

# InfluxDB 3 Core lets a query read 432 files. Steady writing makes one for each ten minutes, and each resend another.
SPAN = choice("span", "Show at most", ["12h", "24h", "36h", "48h", "70h"], default="24h")
WITHIN_SPAN = "$timeFilter AND time > ${__to}ms - $span"
RECENT_EDITIONS = "time > now() - 180d"  # which are a file a day; with no time, version 3 lists only a day's tags
NOT_AHEAD = "time < now() + 1h"  # a point from a clock that was wrong would otherwise stay the last


def variables(of_editions):
    """Return the variables of every dashboard. `of_editions` says how far back to look for stations."""
    every_value = {"multi": True, "includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    in_view = f"WHERE {STATION} AND $timeFilter"
    return [
        variable("station", f'SHOW TAG VALUES FROM "edition" WITH KEY = "station" WHERE {of_editions}'),
        *(
            variable(tag, f'SHOW TAG VALUES FROM "result", "limits" WITH KEY = "{tag}" {in_view}', **every_value)
            for tag in ("monitor", "analyte")
        ),
        *(
            variable(
                stream,
                f'SELECT last("{stream}") FROM "edition" WHERE {STATION} AND {of_editions} AND {NOT_AHEAD}',
                hide=2,
                skipUrlSync=True,
            )
            for stream in STREAMS
        ),
    ]


def dashboards(is_for_version_3):
    """Return each dashboard by its name. Those for version 3 keep every query within its limit on files."""
    chosen = [SPAN, *variables(RECENT_EDITIONS)] if is_for_version_3 else variables("time > 0")
    made = {name: dashboard(name, title, panels, chosen, [ALARM_MARKS]) for (name, title), panels in PANELS.items()}
    if is_for_version_3:
        return json.loads(json.dumps(made).replace("$timeFilter", WITHIN_SPAN))
    made["batch"]["time"]["from"] = "now-14d"
    return made
