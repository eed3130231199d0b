"""A batch whose first limits are learned before it moves, beside the faults of a line that look like that."""

import msgspec
import numpy as np
import pytest

from support.spectra import training_set
from titerwatch.daemon.monitoring.charts.drift import DriftChart, DriftState
from titerwatch.daemon.monitoring.charts.history import GoodReading, learn_from
from titerwatch.daemon.monitoring.charts.limits import DriftSettings
from titerwatch.daemon.times import DAY, MINUTE

NOISE, WIDTH = 1.0, 4.0


def rise(minutes):
    """Return a ten-day batch's titer at each reading."""
    return 60 / (1 + np.exp((110 - np.arange(0, 240, minutes / 60)) / 20))


def story(rng, levels, minutes, batch="B1", loq=-np.inf, limits=None, **settings):
    """Return in order what a chart makes of these levels: `drift`, `no level`, and `limits` after that."""
    chart, events = DriftChart(DriftSettings(**settings), "titer", DriftState(), limits, []), []
    for place, value in enumerate(rng.normal(levels, NOISE).tolist()):
        is_faint = abs(value) < WIDTH or value < loq
        step = chart.observe(round(place * minutes * MINUTE), value, WIDTH, value >= loq, batch, is_faint)
        happened = {"limits": step.learned and "no level" in events, "drift": step.drift, "no level": step.is_moving}
        events += [event for event in happened if happened[event] and event not in events[-1:]]
    return events


@pytest.mark.parametrize(("minutes", "loq"), [(0.2, 0), (1, 10), (5, -np.inf), (5, 10), (30, -np.inf), (240, 10)])
def test_a_titer_that_rises_from_zero_raises_no_drift_at_any_rate_of_readings(rng, minutes, loq):
    levels = np.tile(rise(minutes), 1 if minutes < 5 else 4)
    assert story(rng, levels, minutes, batch="", loq=loq) == ["no level"]


def test_a_substrate_that_goes_on_falling_drifts_only_until_that_is_plain_and_only_in_a_batch(rng):
    assert story(rng, 70 - rise(5), 5) == ["drift", "no level"]
    assert story(rng, 70 - rise(5), 5, batch="") == ["drift"]


@pytest.mark.parametrize(
    ("minutes", "first", "flat", "last", "taking"),
    [
        (5, 0, 300, 30, 1),  # a leap from zero
        (30, 0, 8 * DAY // (30 * MINUTE), 30, 200),  # a rise from a zero that has been held for over a week
        (5, 50, 300, 10, 30),  # a step to another level
        (5, 50, 300, 45, 900),  # a slow drift
        (1, 50, 2000, 0, 3000),  # a runaway from frozen limits
        (30, 50, 400, 0, 200),  # and from a level that was held for days
    ],
)
def test_the_faults_of_a_line_stand_even_in_a_named_batch(rng, minutes, first, flat, last, taking):
    assert story(rng, np.interp(range(flat + taking + 900), [flat, flat + taking], [first, last]), minutes) == ["drift"]


def test_a_set_point_and_limits_learned_by_hand_are_never_dropped(rng):
    history = [GoodReading(place * MINUTE, value, WIDTH, "") for place, value in enumerate(rng.normal(0, NOISE, 100))]
    assert story(rng, rise(30), 30, limits=learn_from(history, DriftSettings(), "titer")) == ["drift"]
    assert story(rng, rise(5), 5, target=0.0) == ["drift"]


def test_dropped_limits_stay_dropped_through_a_restart_and_a_new_model(desk, fit, rng, tmp_path):
    line = desk(drift={"baseline": 20})
    line.play(*[0] * 40, *np.linspace(0, 1, 60))
    assert line.alarms() == [("unwatched", "raised")]
    line.restart()
    line.play(*[1] * 25)
    fit(*training_set(rng), unit=["g/L"])
    line.restart(model=str(tmp_path / "out.onnx"))
    line.play(*[1] * 25, *[3] * 10)
    assert line.alarms() == [("unwatched", "raised")]


def test_a_course_of_0_1_0_starts_at_the_first_good_reading_as_it_was_learned(rng):
    titers, history = rise(60), [GoodReading(place * MINUTE, rng.normal(), WIDTH, "") for place in range(100)]
    course = [(3600.0 * hour, titer) for hour, titer in enumerate(titers[titers >= 10].tolist())]
    limits = msgspec.structs.replace(learn_from(history, DriftSettings(), "titer"), course=course, noise=3.0)
    assert story(rng, titers, 60, loq=10, limits=limits, target="course") == []
    assert story(rng, 0 * titers, 60, loq=10, limits=limits, target="course") == ["drift"]
