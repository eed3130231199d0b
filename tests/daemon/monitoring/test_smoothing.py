"""The average beside each raw value."""

import time

import numpy as np
import pytest

from titerwatch.daemon.monitoring.smoothing import Smoother
from titerwatch.daemon.monitoring.turns import Turns
from titerwatch.daemon.outputs.influxdb.points import rescored_point

MINUTE = 60 * 10**6


def averages(values, size=9, batches=None, minutes=None):
    smoother, turns, smoothed = Smoother(), Turns(), []
    batches, minutes = batches or [""] * len(values), minutes or range(len(values))
    for minute, value, batch in zip(minutes, values, batches, strict=True):
        turns.batches.take(batch)
        smoothed.append(smoother.average(minute * MINUTE, float(value), turns, size))
    return smoothed


def test_it_lowers_noise_nearly_as_a_mean_does_and_looks_only_back(rng):
    values = rng.normal(size=4000)
    smoothed = averages(values)
    assert smoothed[:2] == [None, None]
    assert np.std(smoothed[8:]) < 1.1 / 3
    assert averages(values[:100]) == smoothed[:100]


@pytest.mark.parametrize("wild", [30, -1e6, 1e99])
def test_wild_readings_hardly_move_it(rng, wild):
    values = rng.normal(size=200)
    values[[2, 50, 100, 101]] = wild
    assert np.abs(averages(values)[3:]).max() < 2


def test_it_follows_a_step_within_its_readings():
    assert averages([0] * 20 + [5] * 9)[-1] == 5


def test_it_restarts_with_a_batch_and_after_a_pause_but_not_for_batches_that_take_turns():
    expected = [None, None, 1, 1, None, None, 7]
    assert averages([1, 1, 1, 1, 7, 7, 7], batches=list("aaaabbb")) == expected
    assert averages([1, 1, 1, 1, 7, 7, 7], minutes=[0, 1, 2, 3, 60, 61, 62]) == expected
    assert averages([1, 7] * 4, batches=list("ab" * 4))[4:] == [1, 7, 1, 7]


def test_a_monitor_stores_it_across_a_restart_and_its_alarms_stay_the_same(desk):
    start, levels = time.time() - 3600, [10] * 6 + [16] + [10] * 5
    plain, smooth = (desk(limits={"glucose": {"high": 12}}, **keys) for keys in ({}, {"smoothing": 5}))
    for line in (plain, smooth):
        line.play(*levels[:7], at=start)
        line.restart()
        line.play(*levels[7:], at=start + 7 * 60)
    assert [result.smoothed for result in smooth.results()] == [None, None, *[pytest.approx(10, abs=0.3)] * 10]
    assert {result.smoothed for result in plain.results()} == {None}
    assert smooth.alarms() == plain.alarms() == [("specification", "raised"), ("specification", "cleared")]
    last = smooth.results()[-1]
    assert last.public()["smoothed"] == rescored_point(last).fields["smoothed"] == last.smoothed
    assert list(smooth.journal.audit.breaks()) == []


def test_a_bad_or_a_late_reading_has_no_average_and_enters_none(desk):
    line, start = desk(smoothing=3), time.time() - 3600
    line.play(10, 10, 10, at=start)
    [blocked] = line.play(10, at=start + 180, change=lambda values: 0 * values)
    [late, _] = line.play(15, 15, at=start - 600)
    [following] = line.play(10, at=start + 240)
    assert (blocked.quality, blocked.smoothed, late.late, late.smoothed) == ("bad", None, True, None)
    assert following.smoothed == pytest.approx(10, abs=0.3)
