"""The parts that dashboards and alert rules are made of, in Grafana's own form."""

from string import ascii_uppercase

DATASOURCE = {"type": "influxdb", "uid": "titerwatch"}
GRID_WIDTH = 24  # Grafana's columns
PANEL_HEIGHT = 9
SCHEMA_VERSION = 42
POINTS = {"custom": {"drawStyle": "points", "pointSize": 8}}


def query(text, alias="$tag_monitor $tag_analyte $col", is_table=False):
    """Return an InfluxQL query. `alias` names each of its series in the legend."""
    return {
        "datasource": DATASOURCE,
        "query": text,
        "rawQuery": True,
        "alias": alias,
        "resultFormat": "table" if is_table else "time_series",
    }


def panel(title, *queries, kind="timeseries", width=GRID_WIDTH // 2, **field_defaults):
    """Return a panel that draws these queries. Further keywords say how, such as `unit`."""
    targets = [target | {"refId": letter} for letter, target in zip(ascii_uppercase, queries, strict=False)]
    return {
        "title": title,
        "type": kind,
        "datasource": DATASOURCE,
        "targets": targets,
        "fieldConfig": {"defaults": field_defaults, "overrides": []},
        "gridPos": {"w": width, "h": PANEL_HEIGHT},
    }


def table(title, text):
    """Return a panel of full width that lists the rows of one query."""
    return panel(title, query(text, is_table=True), kind="table", width=GRID_WIDTH)


def laid_out(panels):
    """Return the panels, each with its number and its place: from left to right, in as many rows as they need."""
    placed = []
    x = y = 0
    for number, unplaced in enumerate(panels, start=1):
        size = unplaced["gridPos"]
        if x + size["w"] > GRID_WIDTH:
            x = 0
            y += PANEL_HEIGHT
        placed.append(unplaced | {"gridPos": size | {"x": x, "y": y}, "id": number})
        x += size["w"]
    return placed


def variable(name, text, **options):
    """Return a variable whose values a query gives, anew whenever the dashboard is refreshed."""
    return {"name": name, "type": "query", "datasource": DATASOURCE, "query": text, "refresh": 2, **options}


def choice(name, label, values, default):
    """Return a drop-down list of fixed values."""
    return {
        "name": name,
        "label": label,
        "type": "custom",
        "query": ",".join(values),
        "current": {"text": default, "value": default},
        "options": [{"text": value, "value": value, "selected": value == default} for value in values],
    }


def annotation(name, text):
    """Return the marks that the rows of a query put on every chart, each with its column `text`."""
    return {
        "name": name,
        "datasource": DATASOURCE,
        "enable": True,
        "iconColor": "red",
        "target": query(text, alias="") | {"refId": "A", "fromAnnotations": True, "textColumn": "text"},
    }


def dashboard(name, title, panels, variables, annotations):
    """Return a dashboard of the last eight hours."""
    return {
        "uid": f"titerwatch-{name}",
        "title": f"titerwatch: {title}",
        "tags": ["titerwatch"],
        "schemaVersion": SCHEMA_VERSION,
        "refresh": "30s",
        "time": {"from": "now-8h", "to": "now"},
        "templating": {"list": variables},
        "annotations": {"list": annotations},
        "panels": laid_out(panels),
    }
