"""The alert rules: one for the alarms of each priority, and one for a daemon that cannot speak for itself."""

from parts import query

DAY_SECONDS = 86400
PRIORITIES = "high", "medium", "low"
EXPRESSION = {"type": "__expr__", "uid": "__expr__"}


def rule(name, title, text, *, priority, summary, range_seconds, comparison, threshold, state_without_data):
    """Return an alert rule, which compares the last value of each of the query's series with a threshold.

    Each series is one alert. `comparison` is `gt` or `lt`, and the query looks back over `range_seconds`.
    """
    steps = [
        query(text, alias=""),
        {"datasource": EXPRESSION, "type": "reduce", "reducer": "last", "expression": "A"},
        {
            "datasource": EXPRESSION,
            "type": "threshold",
            "expression": "B",
            "conditions": [{"evaluator": {"type": comparison, "params": [threshold]}}],
        },
    ]
    data = [
        {
            "refId": letter,
            "datasourceUid": step["datasource"]["uid"],
            "relativeTimeRange": {"from": range_seconds, "to": 0},
            "model": step | {"refId": letter},
        }
        for letter, step in zip("ABC", steps, strict=True)
    ]
    return {
        "uid": f"titerwatch-{name}",
        "title": title,
        "condition": "C",
        "data": data,
        "for": "0s",
        "noDataState": state_without_data,
        "execErrState": "Error",
        "labels": {"app": "titerwatch", "priority": priority},
        "annotations": {"summary": summary},
    }


def alarm_rule(priority):
    """Return the rule for all alarms of one priority. It names no kind, so a new kind needs no new rule.

    It reads the daemon's pulse, since an alarm's own point can be older than a query may reach.
    """
    return rule(
        priority,
        f"An alarm of {priority} priority stands",
        f"""SELECT last("firing") FROM "alert" WHERE "priority" = '{priority}' AND $timeFilter GROUP BY "station", "kind", "subject", "analyte", "source\"""",
        priority=priority,
        summary="{{ $labels.kind }} on {{ $labels.subject }} at {{ $labels.station }}",
        range_seconds=DAY_SECONDS,
        comparison="gt",
        threshold=0,
        state_without_data="OK",
    )


# The empty spans keep a dead daemon's series, which would otherwise vanish and so resolve its alert.
HEARTBEAT = rule(
    "heartbeat",
    "A daemon's heartbeat is lost",
    'SELECT moving_average(count("results"), 2) FROM "heartbeat" WHERE $timeFilter GROUP BY time(2m), "station" fill(0)',
    priority="high",
    summary="{{ $labels.station }} has stopped, or cannot reach InfluxDB",
    range_seconds=2 * DAY_SECONDS,
    comparison="lt",
    threshold=0.1,
    state_without_data="Alerting",
)
RULES = [*map(alarm_rule, PRIORITIES), HEARTBEAT]
ALERTING = {
    "apiVersion": 1,
    "groups": [{"orgId": 1, "name": "titerwatch", "folder": "titerwatch", "interval": "30s", "rules": RULES}],
    # Grafana keeps a rule that a file once provided. These two of 0.1.0 would repeat the alerts above.
    "deleteRules": [{"orgId": 1, "uid": f"titerwatch-{name}"} for name in ("drift", "silence")],
}
