"""The provisioned files against Grafana's published schema, from which its Foundation SDK's classes are generated."""

import enum
import json
import re
import types
import typing
import warnings

import pytest
from grafana_foundation_sdk.cog.variants import Dataquery

from support.grafana import FOLDER, dashboard_files
from titerwatch.daemon.monitoring.kinds import PRIORITIES

# The SDK prefers a second form of dashboards. Grafana converts ours to it, and its earlier releases read only ours.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from grafana_foundation_sdk.models import alerting, dashboard, expr, statetimeline, table, timeseries

CUSTOM = {"timeseries": timeseries.FieldConfig, "table": table.FieldConfig, "state-timeline": statetimeline.FieldConfig}
EXPRESSIONS = {"reduce": expr.TypeReduce, "threshold": expr.TypeThreshold}


def mistakes(value, schema, place="$"):
    """Return each place at which a value from JSON has a key or a type that the schema does not allow."""
    origin, parts = typing.get_origin(schema), typing.get_args(schema)
    if schema in (object, Dataquery, dashboard.AnnotationTarget):  # each data source has a form of its own
        return []
    if origin in (typing.Union, types.UnionType):
        return min((mistakes(value, part, place) for part in parts if part is not types.NoneType), key=len)
    if origin is list and isinstance(value, list):
        return [found for index, item in enumerate(value) for found in mistakes(item, parts[0], f"{place}[{index}]")]
    if origin is dict and isinstance(value, dict):
        return [found for key, item in value.items() for found in mistakes(item, parts[1], f"{place}.{key}")]
    if hasattr(schema, "from_json") and isinstance(value, dict):
        hints = {name.removesuffix("_val"): hint for name, hint in typing.get_type_hints(schema).items()}
        known = schema.from_json(value).to_json()  # which spells the keys as Grafana does
        found = [f"{place}.{key}" for key in value if key not in known]
        for key in value.keys() & known.keys():
            found += mistakes(value[key], hints[re.sub("[A-Z]+", r"_\g<0>", key).lower()], f"{place}.{key}")
        return found
    if origin is typing.Literal:
        return [] if value in parts else [place]
    if isinstance(schema, enum.EnumType):
        return [] if value in schema else [place]
    return [] if type(value) is schema or (schema, type(value)) == (float, int) else [place]


def test_the_check_finds_a_wrong_key_type_or_choice():
    wrong = {"titel": "a", "schemaVersion": "42", "templating": {"list": [{"type": "list", "refresh": 7}]}}
    places = "titel", "schemaVersion", "templating.list[0].type", "templating.list[0].refresh"
    assert set(mistakes(wrong, dashboard.Dashboard)) == {f"$.{place}" for place in places}


@pytest.mark.parametrize("is_for_version_3", [False, True])
def test_the_dashboards_fit_the_schema(is_for_version_3):
    contents = [json.loads(file.read_text()) for file in dashboard_files(is_for_version_3)]
    assert contents
    for content in contents:
        assert mistakes(content, dashboard.Dashboard) == []
        assert content["schemaVersion"] == dashboard.Dashboard().schema_version
        for panel in content["panels"]:
            assert mistakes(panel["fieldConfig"]["defaults"].get("custom", {}), CUSTOM[panel["type"]]) == []


def test_the_alert_rules_fit_the_schema_and_cover_each_priority():
    [group] = json.loads((FOLDER / "provisioning/alerting/titerwatch.json").read_text())["groups"]
    for rule in group["rules"]:
        assert mistakes(rule, alerting.Rule) == []
        for step in rule["data"][1:]:
            assert mistakes(step["model"], EXPRESSIONS[step["model"]["type"]]) == []
    of_alarms = [rule for rule in group["rules"] if 'FROM "alert"' in rule["data"][0]["model"]["query"]]
    assert tuple(rule["labels"]["priority"] for rule in of_alarms) == PRIORITIES
