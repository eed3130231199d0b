import numpy as np
import pytest
from scipy.signal import lfilter

from support.spectra import measure, two_column
from support.waiting import wait_for
from titerwatch.core.result import Result
from titerwatch.daemon.alarms.book import AlarmBook
from titerwatch.daemon.alarms.drift import DriftChart
from titerwatch.daemon.alarms.watch import Watch
from titerwatch.daemon.config import Monitor
from titerwatch.daemon.journal.writer import Journal


def noise(rng, count, phi):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=count + 50))[50:]


def first_alarm(values):
    chart = DriftChart()
    for value in values[:100]:
        chart.learn(value, 100, 0.0)
    for number, value in enumerate(values[100:].tolist(), start=1):
        chart.advance(value - chart.level, number)
        if chart.is_out:
            return number
    return np.inf


@pytest.mark.parametrize("phi", [0, 0.5, 0.8])
def test_a_steady_process_rarely_alarms(rng, phi):
    assert np.mean([first_alarm(noise(rng, 10_100, phi)) < np.inf for _ in range(100)]) <= 0.1


@pytest.mark.parametrize(("shift", "readings"), [(2, 15), (-3, 8), (50, 3)])
def test_a_shift_is_found_soon(rng, shift, readings):
    runs = [noise(rng, 400, 0) + shift * (np.arange(400) >= 100) for _ in range(100)]
    assert np.median([first_alarm(run) for run in runs]) <= readings


def test_one_wild_reading_is_not_drift(rng):
    assert first_alarm(noise(rng, 300, 0) + 1000 * (np.arange(300) == 150)) == np.inf


@pytest.fixture
def journal(tmp_path):
    with Journal.open(tmp_path) as journal:
        yield journal


def watching(journal, saved=None, model="m1", **settings):
    monitor = Monitor(sources=["probe"], model="m.onnx", limits={"titer": {"low": 4, "high": 6}}, **settings)
    return Watch("line", "titer", "g/L", monitor, model, saved, AlarmBook(journal))


def feed(watch, values, start=0, quality="good", sound=True, source="probe"):
    facts = {"sample": "s", "analyte": "titer", "unit": "g/L", "quality": quality, "reasons": ["why"], "sound": sound}
    results = [Result(value=value, low=value - 1, high=value + 1, **facts) for value in values]
    return [watch.observe(result, source, start + number) for number, result in enumerate(results)]


def events(journal):
    return [(event.kind, event.state, event.time) for event in journal.alarm_events()]


def test_a_specification_alarm_is_raised_once_and_clears_after_three_readings(journal):
    feed(watching(journal), [5, 6, 6.1, 7, 5, 5, 3, 5, 5, 5, 5])
    assert events(journal) == [("specification", "raised", 2), ("specification", "cleared", 9)]


def test_a_value_that_hovers_at_a_limit_is_one_alarm(journal):
    feed(watching(journal), [6.1, 5.9, 5.95, 5.9, 5.9] * 5)
    assert events(journal) == [("specification", "raised", 0)]


def test_an_excursion_past_the_calibrated_range_still_alarms(journal):
    feed(watching(journal), [50], quality="uncertain")
    assert events(journal) == [("specification", "raised", 0)]


def test_suspect_spectra_are_their_own_alarm_and_never_the_products(journal):
    watch = watching(journal, drift={"baseline": 20})
    feed(watch, [4.9, 5.1] * 10)
    feed(watch, [50] * 30, start=20, quality="uncertain", sound=False)
    feed(watch, [5] * 8, start=50)
    assert events(journal) == [("suspect", "raised", 24), ("suspect", "cleared", 57)]


def test_a_late_reading_can_raise_an_alarm_but_never_clear_one(journal):
    watch = watching(journal)
    assert feed(watch, [5], start=100) + feed(watch, [7, 5, 5, 5, 5]) == [False, True, True, True, True, True]
    assert events(journal) == [("specification", "raised", 0)]


def test_mostly_suspect_spectra_are_an_alarm_too(journal):
    watch = watching(journal)
    for start in range(0, 30, 3):
        feed(watch, [5, 5], start, quality="bad", sound=False)
        feed(watch, [5], start + 2)
    assert events(journal) == [("suspect", "raised", 6)]


def test_each_source_has_its_own_clock_and_a_late_run_is_an_alarm(journal):
    watch = watching(journal)
    assert feed(watch, [5], start=100) + feed(watch, [5], source="other") == [False, False]
    feed(watch, [5] * 20)
    assert [event[:2] for event in events(journal)] == [("late", "raised")]


def test_an_alarms_times_only_rise(journal):
    watch = watching(journal)
    feed(watch, [7, 5, 5, 5], start=100)
    feed(watch, [7])
    assert [time for _, _, time in events(journal)] == [100, 103, 104]


def test_learning_again_clears_the_old_drift_alarm(journal):
    watch = watching(journal, drift={"baseline": 20})
    feed(watch, [4.95, 5.05] * 10 + [5.5] * 10)
    watching(journal, watch.encode_state(), model="m2", drift={"baseline": 20})
    assert [event[:2] for event in events(journal)] == [("drift", "raised"), ("drift", "cleared")]


@pytest.mark.parametrize(
    ("change", "alarms"),
    [({}, 1), ({"model": "m2"}, 0), ({"drift": {"baseline": 20, "learn_from": "1970-01-01T00:00:00Z"}}, 0)],
)
def test_the_level_is_learned_again_only_for_a_new_model_or_setting(journal, change, alarms):
    watch = watching(journal, drift={"baseline": 20})
    feed(watch, [4.95, 5.05] * 10)
    feed(watching(journal, watch.encode_state(), **{"drift": {"baseline": 20}} | change), [5.55, 5.45] * 30, start=20)
    assert len(events(journal)) == alarms


def test_drift_is_raised_once_survives_a_restart_and_clears(line, rng):
    count = iter(range(1000))

    def play(level, readings):
        for _ in range(readings):
            number = next(count)
            line.drop(f"{number}.txt", two_column(measure(level, rng, lactate=2)))
        line.results(number + 1)

    line.configure(monitor={"drift": {"baseline": 40}}).start()
    play(10, 20)
    assert "not monitored yet" in line.status()["charts"][0]["drift"]
    line.kill()
    line.start()
    play(10, 60)
    assert line.alarms() == []
    play(9, 15)
    assert "drifted down" in line.status()["alarms"][0]["message"]
    line.kill()
    line.start()
    play(9, 10)
    assert line.alarms() == [("drift", "raised")]
    play(10, 40)
    assert line.alarms() == [("drift", "raised"), ("drift", "cleared")]


def test_silence_is_an_alarm_that_only_a_reading_or_the_config_clears(line, rng):
    line.configure(monitor={"silence_seconds": 1}).start()
    wait_for(line.alarms, "the alarm")
    line.stop()
    assert line.start().alarms() == [("silence", "raised")]
    line.drop("a.txt", two_column(measure(5, rng)))
    wait_for(lambda: len(line.alarms()) == 3, "a reading, and silence again")
    line.stop()
    assert line.configure().start().alarms() == [("silence", "raised"), ("silence", "cleared")] * 2
