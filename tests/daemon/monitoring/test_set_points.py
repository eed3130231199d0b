"""Planned changes: declared set points, phases with limits of their own, warning limits and priorities."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.result import Result
from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.monitoring.phases import Phase
from titerwatch.daemon.monitoring.readings import Answer, Reading
from titerwatch.daemon.monitoring.rules import Rules
from titerwatch.daemon.monitoring.series import Series
from titerwatch.daemon.monitoring.set_points import Move, Plan, SetPoint
from titerwatch.daemon.monitoring.specification import Specification
from titerwatch.daemon.times import MINUTE

PHASES = {
    "growth": Phase(limits={"titer": Specification(low=5, high=15)}, set_points={"titer": 10}),
    "production": Phase(limits={"titer": Specification(low=25, high=35)}, set_points={"titer": 30}),
}


def raised(plan, values, phases=None, specification=None):
    """Return the kind and minute of each alarm that these readings raise, at one a minute."""
    book = AlarmBook()
    series = Series(Rules("titer", specification=specification, plan=plan), book, "line")
    for minute, (value, phase) in enumerate(zip(values, phases or [""] * len(values), strict=True), 1):
        result = Result(sample="s", analyte="titer", unit="", value=value, quality="good", reasons=[], sound=True)
        series.observe([Reading.of([result], Answer([result], "", minute * MINUTE, phase=phase))], minute * MINUTE)
    return [(event.kind, event.time // MINUTE) for event in book.take_events() if event.state == "raised"]


def stepped(rng, before, after=300):
    """Return readings with a spread of 1 that go from 10 to 30 within 20 minutes."""
    levels = np.concatenate([np.full(before, 10), np.linspace(10, 30, 20), np.full(after, 30)])
    return levels + rng.normal(size=len(levels))


@pytest.mark.parametrize("to", [SetPoint(level=30), SetPoint(by=20)])
@pytest.mark.parametrize("before", [60, 1500])
def test_a_planned_step_raises_nothing_and_a_fault_just_after_it_is_found(before, to):
    plan, delays = Plan(moves=[Move(1, before * MINUTE, to, 30)]), []
    for seed in range(5):
        values = stepped(np.random.default_rng(seed), before)
        assert raised(plan, values) == []
        values[before + 75 if before < 100 else before + 30 :] -= 2  # the first limits need 100 readings
        [(kind, minute), *_] = raised(plan, values)
        delays.append(minute - before - (75 if before < 100 else 30))
        assert kind == "drift"
    assert 0 < min(delays) <= max(delays) < 25


def test_the_same_step_alarms_if_it_is_not_declared_or_does_not_come(rng):
    assert raised(Plan(), stepped(rng, 300))[0][0] == "drift"
    [(kind, minute), *_] = raised(Plan(moves=[Move(1, 300 * MINUTE, SetPoint(30), 30)]), 10 + rng.normal(size=400))
    assert (kind, 330 <= minute < 345) == ("drift", True)


def test_each_phase_has_its_own_limits_and_set_point_and_the_way_between_is_allowed(rng):
    values, phases = stepped(rng, 300), ["growth"] * 300 + ["Production"] * 320
    assert raised(Plan(PHASES), values, phases) == []
    values[[100, 310, 400]] = 20, 40, 20
    assert raised(Plan(PHASES), values, phases) == [("specification", minute) for minute in (101, 311, 401)]


def test_after_a_phase_with_a_set_point_the_learned_level_is_the_target_again(rng):
    values = np.concatenate([stepped(rng, 300, 100), stepped(rng, 100, 0)[::-1]])
    phases = [""] * 300 + ["production"] * 120 + ["harvest"] * 120
    assert raised(Plan(PHASES), values, phases) == []


def test_a_rare_reading_is_held_to_its_phase_at_once():
    plan = Plan(PHASES, settling_minutes=0.5)
    assert raised(plan, [10, 10], ["growth", "production"]) == [("specification", 2)]


def test_a_phase_can_be_quiet_or_go_without_drift_or_limits(rng):
    phases = {"drain": Phase(quiet=True), "ramp": Phase(drift=False, limits={"titer": None})}
    values, limits = stepped(rng, 300, 0), Specification(high=15)
    assert raised(Plan(phases), values, [""] * 300 + ["ramp"] * 20, limits) == []
    assert {kind for kind, _ in raised(Plan(phases), values, [""] * 300 + ["drain"] * 20, limits)} == {"specification"}


def test_a_warning_comes_before_the_specification_and_each_alarm_has_its_priority(desk):
    line = desk(limits={"glucose": {"warn_high": 11, "high": 13}})
    line.play(10, 12, 14)
    assert [(alarm.kind, alarm.priority) for alarm in line.standing().values()] == [
        ("specification", "high"),
        ("warning", "low"),
    ]
    assert "above the upper warning limit of 11" in line.standing()["warning", ""].message
    line.play(10, 10, 10)
    line.restart(priorities={"warning": "medium", "glucose/specification": "low", "specification": "medium"})
    line.play(14)
    assert {alarm.kind: alarm.priority for alarm in line.standing().values()} == {
        "warning": "medium",
        "specification": "low",
    }


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"limits": {"glucose": {"warn_high": 14, "high": 13}}}, "warn_high must be below high"),
        ({"priorities": {"drfit": "high"}}, "did you mean drift?"),
        ({"phases": {"hold": {}, "Hold": {}}}, "are the same phase"),
        ({"phases": {"hold": {"set_point": {"glucose": 1}}}}, "did you mean set_points?"),
    ],
)
def test_a_mistake_in_these_keys_is_named(desk, keys, words):
    with pytest.raises(TiterwatchError, match=words):
        desk(**keys)


def test_a_declared_step_outlasts_a_restart_and_learning_across_it_keeps_the_spread(desk):
    line, start = desk(drift={"baseline": 20}), time.time() - 3 * 3600
    line.play(*[10] * 30, at=start)
    at = datetime.fromtimestamp(start + 30 * 60, UTC).isoformat()
    assert "no analyte sugar" in line.refusal("set-point", "sugar", "12", "--reason", "new feed")
    line.command("set-point", "glucose", "12", "--at", at, "--settling-minutes", "3", "--reason", "new feed")
    line.play(10.5, 11, 11.5, *[12] * 10, at=start + 30 * 60)
    line.restart()
    line.play(*[12] * 10, at=start + 43 * 60)
    line.command("learn", "--from", "2020-01-01 00:00", "--reason", "all was well")
    line.play(*[12] * 10, at=start + 53 * 60)
    assert line.alarms() == []
    line.play(*[12.6] * 12, at=start + 63 * 60)
    assert "from its target of 12" in line.standing()["drift", ""].message
