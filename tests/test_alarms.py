import pytest

from support.spectra import measure, two_column
from titerwatch.core.result import Result
from titerwatch.daemon.alarms.book import AlarmBook
from titerwatch.daemon.alarms.watch import Reading, Watch
from titerwatch.daemon.config import Monitor
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.qualify.waiting import wait_for


@pytest.fixture
def journal(tmp_path):
    with Journal.open(tmp_path) as journal, journal.transaction():
        yield journal


def watching(journal):
    monitor = Monitor(sources=["probe"], model="m.onnx", limits={"titer": {"low": 4, "high": 6}})
    watch = Watch("line", "titer", "g/L", monitor, journal, AlarmBook(journal))
    watch.follow("model")
    return watch


def feed(watch, values, start=0, quality="good", sound=True, source="probe"):
    """Return whether each was late."""
    facts = {"sample": "s", "analyte": "titer", "unit": "g/L", "quality": quality, "reasons": ["why"], "sound": sound}
    late = []
    for time, value in enumerate(values, start):
        late.append(watch.is_late(source, time))
        watch.observe(
            Reading(Result(value=value, low=value - 1, high=value + 1, **facts), source, time, is_late=late[-1])
        )
    return late


def events(journal):
    return [(event.kind, event.state, event.time) for event in journal.alarm_events()]


def test_a_specification_alarm_is_raised_once_and_clears_after_three_readings(journal):
    feed(watching(journal), [5, 6, 6.1, 7, 5, 5, 8, 5, 5, 5, 5])
    assert events(journal) == [("specification", "raised", 2), ("specification", "cleared", 9)]


def test_an_alarm_that_stands_does_not_hide_the_other_limit(journal):
    feed(watching(journal), [3, 3, 7])
    assert [state for _, state, _ in events(journal)] == ["raised", "cleared", "raised"]


def test_a_plates_other_wells_do_not_clear_its_alarm(journal):
    watch = watching(journal)
    for value in (3, 5, 5, 5, 5):
        feed(watch, [value])
    assert events(journal) == [("specification", "raised", 0)]


def test_a_value_that_hovers_at_a_limit_is_one_alarm(journal):
    feed(watching(journal), [6.1, 5.9, 5.95, 5.9, 5.9] * 5)
    assert events(journal) == [("specification", "raised", 0)]


def test_an_excursion_past_the_calibrated_range_still_alarms(journal):
    feed(watching(journal), [50], quality="uncertain")
    assert events(journal) == [("specification", "raised", 0)]


def test_suspect_spectra_are_their_own_alarm_and_never_the_products(journal):
    watch = watching(journal)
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
    play(9, 30)
    assert "drifted down" in line.status()["alarms"][0]["message"]
    line.kill()
    line.start()
    play(9, 10)
    assert line.alarms() == [("drift", "raised")]
    play(10, 120)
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
