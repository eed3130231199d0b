"""What Grafana would send for the provisioned files: their queries, with its variables and macros filled in."""

import json
import re
import time

from support.paths import ROOT

FOLDER = ROOT / "grafana"
_VARIABLE = re.compile(r"\$\{(\w+)(?::(\w+))?\}|\$(\w+)")


def _milliseconds(seconds_ago):
    """Return a time as Grafana gives it."""
    return round(1000 * (time.time() - seconds_ago))


def _time_filter(seconds):
    """Return `$timeFilter` for the last so many seconds."""
    return f"time >= {_milliseconds(seconds)}ms and time <= {_milliseconds(-1)}ms"


def dashboard_files(is_for_version_3=False):
    """Return the files of the dashboards for this version of InfluxDB."""
    return sorted((FOLDER / ("influxdb3" if is_for_version_3 else "provisioning") / "dashboards").glob("*.json"))


def alert_rows(server):
    """Return the rows of each alert rule's query, by the end of the rule's uid."""
    [group] = json.loads((FOLDER / "provisioning/alerting/titerwatch.json").read_text())["groups"]
    rows = {}
    for rule in group["rules"]:
        step = rule["data"][0]
        query = step["model"]["query"].replace("$timeFilter", _time_filter(step["relativeTimeRange"]["from"]))
        rows[rule["uid"].removeprefix("titerwatch-")] = server.query(query)
    return rows


class Dashboard:
    """A dashboard as it first opens, on a server and on the last so many seconds."""

    def __init__(self, file, server, seconds=8 * 3600, interval="1m"):
        self._content, self._server = json.loads(file.read_text()), server
        self._values = {"timeFilter": _time_filter(seconds), "__interval": interval, "__to": str(_milliseconds(-1))}
        self.options = {}  # of each variable that a query fills
        for variable in self._content["templating"]["list"]:
            name = variable["name"]
            if variable["type"] == "query":
                rows = self.rows(variable["query"])
                self.options[name] = list(dict.fromkeys(row.get("value", row.get("last")) for row in rows))
                self._values[name] = variable.get("allValue") or next(iter(self.options[name]), "")
            else:
                self._values[name] = variable["current"]["value"]

    def queries(self):
        """Return the queries of the annotations and the panels, by their names and letters, such as `Alarms A`."""
        targets = [(f"Marks of {marks['name']}", marks["target"]) for marks in self._content["annotations"]["list"]]
        targets += [(panel["title"], target) for panel in self._content["panels"] for target in panel["targets"]]
        return {f"{title} {target['refId']}": target["query"] for title, target in targets}

    def rows(self, query):
        """Return the rows of one query."""
        return self._server.query(_VARIABLE.sub(self._value, query))

    def _value(self, match):
        """Return what Grafana puts in a variable's place."""
        value = self._values[match[1] or match[3]]
        return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", value) if match[2] == "regex" else value
