"""Faults that other readings could hide: those of other vessels, old files, and a monitor's new name."""

import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from support.spectra import measure, wide_table
from titerwatch.daemon.monitoring.rhythm import Rhythm

LIMITS = {"glucose": {"low": 8, "high": 12}}


def multiplexed(rng, levels, rounds, by):
    """Return a table in which reactors take turns, told apart by their names or by their batches. None is blocked."""
    reactors = list(range(len(levels))) * rounds
    rows = np.array([measure(levels[reactor] or 10, rng, lactate=2) * bool(levels[reactor]) for reactor in reactors])
    names = [f"reactor{reactor}" for reactor in reactors]
    unique = [f"s{rng.integers(10**9)}" for _ in reactors]
    columns = {"sample": names} if by == "name" else {"sample": unique, "batch": names}
    return wide_table(columns, rows + rng.normal(0, 1e-3, rows.shape))


@pytest.mark.parametrize("by", ["name", "batch"])
def test_healthy_reactors_do_not_clear_the_alarm_of_one_that_fails(desk, rng, by):
    line = desk(limits=LIMITS)
    line.deliver(multiplexed(rng, [10, 10, 10, 10], 2, by))
    line.deliver(multiplexed(rng, [10, 10, 10, 5], 3, by))
    line.restart()
    line.deliver(multiplexed(rng, [10, 10, 10, 5], 3, by), multiplexed(rng, [10, 10, 10, 10], 2, by))
    assert line.alarms() == [("specification", "raised")]
    line.deliver(multiplexed(rng, [10, 10, 10, 10], 1, by))
    assert line.alarms()[1:] == [("specification", "cleared")]


def test_a_failing_reactor_that_is_no_longer_read_holds_no_alarm(desk, rng):
    line = desk(limits=LIMITS)
    line.deliver(multiplexed(rng, [10, 10, 5], 3, "name"), multiplexed(rng, [10, 10], 20, "name"))
    assert line.standing() == {}


@pytest.mark.parametrize("by", ["name", "batch"])
def test_one_blocked_probe_of_three_in_one_log_is_suspect(desk, rng, by):
    line = desk()
    line.deliver(multiplexed(rng, [10, None, 10], 12, by))
    assert line.alarms() == [("suspect", "raised")]
    assert "reactor1" in line.standing()["suspect", ""].message
    line.deliver(multiplexed(rng, [10, 10, 10], 9, by))
    assert line.standing() == {}


@pytest.mark.parametrize("written", ["%Y-%m-%dT%H:%M:%SZ", "1/5/%Y %H:%M:%S"])
def test_an_old_file_clears_no_alarm_and_ends_no_silence_even_if_its_date_is_ambiguous(desk, rng, written):
    line = desk(limits=LIMITS)
    line.play(5)
    line.restart()
    times = [f"{datetime.now(UTC) - timedelta(days=800, minutes=-minute):{written}}" for minute in range(4)]
    line.deliver(wide_table({"time": times}, np.array([measure(10, rng, lactate=2) for _ in times])))
    assert [result.late for result in line.results()] == [False] + [True] * 4
    assert (line.alarms(), line.recorder.last_reading) == ([("specification", "raised")], {})


def test_files_of_one_ambiguous_day_are_in_order_among_themselves(desk, rng):
    line = desk()
    for minute in range(3):
        line.deliver(wide_table({"time": [f"1/5/2020 10:0{minute}:00"]}, measure(10, rng, lactate=2)[None]))
    assert [result.late for result in line.results()] == [False] * 3


@pytest.mark.parametrize(
    ("replicates", "apart", "cycle"), [(2, 1, 4), (3, 0.5, 4), (3, 20, 120), (3, 10, 600), (20, 5, 3600)]
)
def test_replicates_that_come_regularly_are_a_rhythm(replicates, apart, cycle):
    rhythm, start = Rhythm(), time.time()
    for number in range(16 * replicates):
        moment = round((start + number // replicates * cycle + number % replicates * apart) * 1e6)
        rhythm.note(moment, moment)
    assert max(60, 3 * cycle) <= rhythm.patience() <= max(60, 5.01 * cycle)


@pytest.mark.parametrize("by", ["name", "batch"])
@pytest.mark.parametrize(("level", "kind"), [(5, "specification"), (None, "suspect")])
def test_a_second_failing_reactor_is_not_hidden_behind_the_alarm_of_the_first(desk, rng, by, level, kind):
    line = desk(limits=LIMITS)
    line.deliver(multiplexed(rng, [10, 10, 10, 10], 2, by), multiplexed(rng, [10, level, 10, 10], 8, by))
    line.deliver(multiplexed(rng, [10, level, 10, level], 8, by))
    assert line.alarms() == [(kind, "raised"), (kind, "cleared"), (kind, "raised")]
    assert all(name in line.standing()[kind, ""].message for name in ("reactor1", "reactor3"))


def test_reactors_that_take_turns_at_their_own_levels_each_get_drift_limits_and_an_average(desk, rng):
    line = desk(drift={"baseline": 30}, smoothing=5)
    line.deliver(multiplexed(rng, [6, 10, 14], 45, "name"))
    line.restart()
    assert [result.smoothed for result in line.results()[-3:]] == pytest.approx([6, 10, 14], abs=0.2)
    assert line.alarms() == []
    line.deliver(multiplexed(rng, [6, 10.6, 14], 15, "name"))  # far less than the reactors differ by
    assert line.events() == [("drift", "reactor1", "raised")]
    line.restart()
    line.deliver(multiplexed(rng, [6], 2, "name"), multiplexed(rng, [6, 10], 30, "name"))
    assert line.standing() == {}


def test_limits_that_are_learned_by_hand_are_each_reactor_s_own(desk, rng):
    line = desk()
    line.deliver(multiplexed(rng, [6, 10, 14], 40, "name"))
    line.command("learn", "--from", "2020-01-01 00:00", "--reason", "a good day")
    line.deliver(multiplexed(rng, [6, 10, 13.4], 15, "name"))
    assert line.events() == [("drift", "reactor2", "raised")]
