"""The drift chart from its first reading on, with simulated readings. `benchmarks/drift.py` measures it at length."""

import msgspec
import numpy as np
import pytest
from scipy.signal import lfilter

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.monitoring.charts.drift import DriftChart, DriftState
from titerwatch.daemon.monitoring.charts.history import GoodReading, learn_from
from titerwatch.daemon.monitoring.charts.limits import DriftSettings, Limits
from titerwatch.daemon.monitoring.charts.maturing import MOST_READINGS

SECOND, MINUTE = 1_000_000, 60_000_000  # in microseconds
DAY, MONTH = 1440, 30 * 1440  # in readings


def noise(rng, count, autocorrelation=0.5, is_heavy=False):
    shocks = rng.standard_t(3, count + 50) / 3**0.5 if is_heavy else rng.normal(size=count + 50)
    return lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], shocks)[50:]


def ramp(count, start, length):
    return ((np.arange(count) + 1 - start) / length).clip(0, 1)


class Line:
    """A chart that has been given these values, and what it did."""

    def __init__(self, values, gap=MINUTE, batch_size=None, limits=None, width=0.0, **settings):
        self.chart = DriftChart(DriftSettings(**settings), "titer", DriftState(), limits, [])
        self.alarms, self.learned, self.longest_history, standing = {}, [], 0, None
        for place, value in enumerate(np.asarray(values, float).tolist()):
            if batch_size and place % batch_size == 0:
                self.chart.restart(keeps_start=False)
                standing = None
            step = self.chart.observe(place * gap, value, width, True, str(place // batch_size) if batch_size else "")
            self.longest_history = max(self.longest_history, len(self.chart.history))
            if step.learned:
                self.learned.append(step.learned)
            if step.drift and step.drift.direction != standing:
                self.alarms[place], standing = step.drift, step.drift.direction
            elif step.is_back:
                standing = None

    def first_alarm_from(self, start):
        return next((place for place in self.alarms if place >= start), np.inf)


@pytest.mark.parametrize(("autocorrelation", "is_heavy"), [(0, False), (0.5, False), (0.8, False), (0.5, True)])
def test_the_budget_of_false_alarms_holds_from_the_first_reading(rng, autocorrelation, is_heavy):
    assert np.mean([len(Line(noise(rng, MONTH, autocorrelation, is_heavy)).alarms) for _ in range(5)]) <= 1.5


def test_after_a_day_a_shift_of_one_sigma_is_found_within_80_readings(rng):
    lines = [Line(noise(rng, DAY + 300) + ramp(DAY + 300, DAY, 1)) for _ in range(20)]
    assert np.median([line.first_alarm_from(DAY) + 1 - DAY for line in lines]) <= 80


@pytest.mark.parametrize("length", [1, 360, DAY, 3 * DAY, 7 * DAY])
def test_a_drift_while_limits_mature_is_raised_and_not_learned(rng, length):
    count = 200 + length + DAY
    lines = [Line(noise(rng, count) + ramp(count, 200, length)) for _ in range(5)]
    assert [line.alarms[line.first_alarm_from(200)].direction for line in lines] == ["up"] * 5
    assert abs(np.mean([line.chart.target(0) for line in lines])) < 0.25


def test_a_review_finds_a_drift_that_young_limits_are_too_wide_for(rng):
    runs = [50 + noise(rng, DAY) - 0.9 * ramp(DAY, 150, 1) for _ in range(10)]
    starts, targets = [], []
    for values in runs:
        line = Line(values)
        reviewed = {round(limits.until / 60) for limits in line.learned}
        for place in reviewed & set(line.alarms):
            drift = line.alarms[place]
            starts.append(drift.since // MINUTE)
            targets.append(drift.target)
            assert (drift.direction, drift.level) == ("down", pytest.approx(values[starts[-1] : place + 1].mean()))
    assert len(starts) >= 3
    assert (np.median(starts), np.median(targets)) == (pytest.approx(150, abs=50), pytest.approx(50, abs=0.25))


def test_limits_go_on_maturing_after_a_fault_and_learn_none_of_it(rng):
    values = noise(rng, 2 * DAY)
    values[300:500] += 8
    line = Line(values)
    limits = line.chart.limits
    assert (len(line.alarms), limits.is_frozen) == (1, True)
    assert (limits.target(0), limits.spread, limits.autocorrelation) == pytest.approx((0, 1, 0.5), abs=0.12)


@pytest.mark.parametrize(
    ("gap", "batch_size", "frozen_at"),
    [(SECOND, None, MOST_READINGS), (MINUTE, None, 1400), (MINUTE, 200, 1400), (60 * MINUTE, None, 1400)],
)
def test_limits_are_set_some_ten_times_and_then_freeze(rng, gap, batch_size, frozen_at):
    lines = [Line(noise(rng, frozen_at + 3 * DAY), gap, batch_size) for _ in range(3)]
    for line in lines:
        *young, last = line.learned
        assert (young[0].readings, len(young) <= 10, any(limits.is_frozen for limits in young)) == (100, True, False)
        assert (last.is_frozen, line.chart.history) == (True, [])
    # A trend by chance puts off the freezing of a few.
    assert np.median([line.chart.limits.readings for line in lines]) == pytest.approx(frozen_at, rel=0.05)


def test_the_history_is_bounded_where_nothing_can_be_learned(rng):
    line = Line(noise(rng, MOST_READINGS + 10), batch_size=1)
    assert (line.learned, line.longest_history, len(line.chart.history)) == ([], MOST_READINGS - 1, 10)


def test_a_set_point_stays_the_target_and_a_process_that_settles_on_it_is_no_drift(rng):
    settling = Line(7 + noise(rng, 2 * DAY) + 0.7 * (1 - ramp(2 * DAY, 100, 200)), target={"titer": 7.0})
    assert ({limits.target(0) for limits in settling.learned}, settling.alarms) == ({7}, {})
    assert settling.chart.limits.is_frozen
    assert [drift.direction for drift in Line(9 + noise(rng, DAY), target=7.0).alarms.values()] == ["up"]


def test_limits_by_hand_or_of_format_1_stay_frozen_and_a_course_is_never_learned_unasked(rng):
    history = [GoodReading(place * MINUTE, value, 4.0, "") for place, value in enumerate(noise(rng, 100))]
    by_hand = learn_from(history, DriftSettings(), "titer")
    stored = msgspec.to_builtins(by_hand)
    del stored["is_frozen"]
    assert msgspec.convert(stored, Limits) == by_hand
    for line in Line(noise(rng, 400), limits=by_hand), Line(noise(rng, 400), target="course"):
        assert (line.learned, line.longest_history) == ([], 0)
    with pytest.raises(TiterwatchError, match="has 19 good readings"):
        learn_from(history[:19], DriftSettings(), "titer")
    with pytest.raises(TiterwatchError, match="has 0 good readings"):
        learn_from([], DriftSettings(), "titer")


def test_constant_values_bear_a_change_of_the_last_digit_but_not_a_step():
    line = Line([10] * 2 * DAY + [10.0001] * 200 + [10.5] * 20, width=1.0)
    assert [0 <= place - (2 * DAY + 200) < 5 for place in line.alarms] == [True]


@pytest.mark.parametrize(("step", "autocorrelation"), [(3, 0), (3, 0.8), (5, 0.5)])
def test_coarsely_rounded_values_may_flicker_but_not_move_by_a_step(rng, step, autocorrelation):
    week = 7 * DAY
    levels = [np.round(noise(rng, week + DAY, autocorrelation) / step) + ramp(week + DAY, week, 1) for _ in range(4)]
    lines = [Line(values) for values in levels]
    assert sum(place < week for line in lines for place in line.alarms) <= 3
    assert max(line.first_alarm_from(week) for line in lines) < week + 240


@pytest.mark.parametrize("charts", [["cusum"], ["cusum", "ewma", "shewhart"]])
@pytest.mark.parametrize("spread", [0, 1])
def test_absurd_values_poison_nothing(rng, charts, spread):
    values = 10 + spread * noise(rng, 2 * DAY + 100) + 3 * ramp(2 * DAY + 100, 2 * DAY, 1)
    values[[5, 6, 120, 121, 122, 700, 2000]] = np.array([1, -1, 1, 1, -1, 1, -1]) * np.finfo(float).max
    values[50] = 1e12
    line = Line(values, width=1e308, charts=charts)
    limits, stored = line.chart.limits, msgspec.json.encode(line.chart.state)
    assert (limits.target(0), limits.spread) == pytest.approx((10, spread), abs=0.15)
    assert 10 < line.alarms[line.first_alarm_from(2 * DAY)].level < 14
    assert msgspec.json.decode(stored, type=DriftState) == line.chart.state


@pytest.mark.parametrize("seed", range(8))
def test_a_chart_that_is_rebuilt_from_what_was_stored_goes_on_as_the_original(seed):
    rng, count = np.random.default_rng(seed), 2500
    values = noise(rng, count, rng.choice([0, 0.5, 0.8]))
    for start in rng.integers(100, 1500, 3):
        values[start : start + rng.integers(20, 400)] += rng.choice([-4, -1, 1, 4])
    settings = DriftSettings(baseline=int(rng.choice([20, 100])), charts=["cusum", "shewhart"][: 1 + seed % 2])
    original, rebuilt = (DriftChart(settings, "titer", DriftState(), None, []) for _ in range(2))
    stored_limits, stored_history, batch, steps = b"null", [], 0, []
    for place, value in enumerate(values.tolist()):
        if rng.random() < 0.2:
            state = msgspec.json.decode(msgspec.json.encode(rebuilt.state), type=DriftState)
            limits = msgspec.json.decode(stored_limits, type=Limits | None)
            rebuilt = DriftChart(settings, "titer", state, limits, list(stored_history))
        if rng.random() < 0.003:
            keeps_start = bool(rng.random() < 0.5)
            batch += not keeps_start
            original.restart(keeps_start)
            rebuilt.restart(keeps_start)
        reading = place * MINUTE, value, 4.0, bool(rng.random() < 0.95), str(batch)
        steps.append(step := rebuilt.observe(*reading))
        assert step == original.observe(*reading)
        if step.learned:
            stored_limits = msgspec.json.encode(step.learned)
        if step.remembered:
            stored_history.append(step.remembered)
        if step.forgets_history:
            stored_history = []
    assert (rebuilt.state, rebuilt.limits, stored_history) == (original.state, original.limits, original.history)
    assert any(step.learned for step in steps)
    assert any(step.drift for step in steps)


def test_batches_that_rise_get_no_limits_not_even_on_their_plateau(rng):
    batch = 50 / (1 + np.exp((60 - np.arange(240)) / 15))
    line = Line(np.tile(batch, 4) + noise(rng, 960), batch_size=240)
    assert (line.learned, line.alarms) == ([], {})


def test_a_line_that_was_only_settling_gets_limits_at_its_steady_level(rng):
    line = Line(noise(rng, 900) + 20 * ramp(900, start=0, length=90) + 4 * ramp(900, start=800, length=1))
    assert line.learned[0].target(0) == pytest.approx(20, abs=0.4)
    assert [800 <= place < 820 for place in line.alarms] == [True]
