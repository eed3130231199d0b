import pytest

from support.spectra import measure, two_column
from titerwatch.core.result import Result
from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.monitoring.readings import Answer, Reading, Well
from titerwatch.daemon.monitoring.rules import Rules
from titerwatch.daemon.monitoring.series import Series
from titerwatch.daemon.monitoring.specification import Specification
from titerwatch.simulation.qualify.waiting import wait_for

NOW = 10**9


@pytest.fixture
def book():
    return AlarmBook()


def watching(book, source=""):
    return Series(Rules("titer", specification=Specification(low=4, high=6)), book, "line", source)


def reading(value, time, sample="s", quality="good", sound=True, **facts):
    verdict = {"quality": quality, "reasons": ["why"], "sound": sound}
    result = Result(sample=sample, analyte="titer", unit="g/L", value=value, low=value - 1, high=value + 1, **verdict)
    return Reading.of([result], Answer([result], "probe", time, **facts))


def feed(watch, values, start=0, **facts):
    """Return whether each was late."""
    return [watch.observe([reading(value, time, **facts)], NOW) is None for time, value in enumerate(values, start)]


def plate(name, time, **values):
    return [reading(value, time, sample, well=Well(name, sample, sample)) for sample, value in values.items()]


def events(book):
    return [(event.kind, event.state, event.time) for event in book.take_events()]


def test_a_specification_alarm_is_raised_once_and_clears_after_three_readings(book):
    feed(watching(book), [5, 6, 6.1, 7, 5, 5, 8, 5, 5, 5, 5])
    assert events(book) == [("specification", "raised", 2), ("specification", "cleared", 9)]


def test_an_alarm_that_stands_does_not_hide_the_other_limit(book):
    feed(watching(book), [3, 3, 7])
    assert [state for _, state, _ in events(book)] == ["raised", "cleared", "raised"]


def test_a_plates_other_wells_do_not_clear_its_alarm(book):
    watch = watching(book)
    watch.observe(plate("p1", 0, a=3, b=5, c=5), NOW)
    watch.observe(plate("p1", 1, d=5, e=5, f=5), NOW)
    assert events(book) == [("specification", "raised", 0)]


def test_a_plates_alarm_names_every_failing_well_however_the_wells_come(book):
    watch = watching(book)
    watch.observe(plate("p1", 0, a=3, b=5, c=7), NOW)
    watch.observe(plate("p1", 1, d=2), NOW)
    low, high = "g/L, below the lower limit of 4", "g/L, above the upper limit of 6"
    assert book.take_events()[-1].message == f"titer is 3 {low} (sample a); 7 {high} (sample c); 2 {low} (sample d)"
    watch.observe(plate("p2", 2, e=3), NOW)
    assert book.take_events()[-1].message == f"titer is 3 {low} (sample e)"


def test_readings_that_jump_between_the_limits_are_no_flood(book):
    watch = watching(book)
    feed(watch, [3, 7] * 500)
    assert [state for _, state, _ in events(book)] == ["raised", "cleared", "raised"]
    feed(watch, [3] * 3, start=1000)
    assert "below the lower limit" in book.take_events()[-1].message


def test_a_late_reading_never_replaces_a_live_alarm_but_a_live_one_replaces_its(book):
    watch = watching(book)
    feed(watch, [3], start=100)
    feed(watch, [7])
    assert events(book) == [("specification", "raised", 100)]
    feed(watch, [5] * 3, start=101)
    feed(watch, [7])
    feed(watch, [7], start=200)
    assert ["came late" in event.message for event in book.take_events() if event.active] == [True, False]


def test_a_value_that_hovers_at_a_limit_is_one_alarm(book):
    feed(watching(book), [6.1, 5.9, 5.95, 5.9, 5.9] * 5)
    assert events(book) == [("specification", "raised", 0)]


def test_an_excursion_past_the_calibrated_range_still_alarms(book):
    feed(watching(book), [50], quality="uncertain")
    assert events(book) == [("specification", "raised", 0)]


def test_suspect_spectra_are_their_own_alarm_and_never_the_products(book):
    watch = watching(book)
    feed(watch, [4.9, 5.1] * 10)
    feed(watch, [50] * 30, start=20, quality="uncertain", sound=False)
    feed(watch, [5] * 8, start=50)
    assert events(book) == [("suspect", "raised", 24), ("suspect", "cleared", 57)]


def test_a_late_reading_can_raise_an_alarm_but_never_clear_one(book):
    watch = watching(book)
    assert feed(watch, [5], start=100) + feed(watch, [7, 5, 5, 5, 5]) == [False, True, True, True, True, True]
    assert events(book) == [("specification", "raised", 0)]


def test_mostly_suspect_spectra_are_an_alarm_too(book):
    watch = watching(book)
    for start in range(0, 30, 3):
        feed(watch, [5, 5], start, quality="bad", sound=False)
        feed(watch, [5], start + 2)
    assert events(book) == [("suspect", "raised", 6)]


def test_each_source_has_its_own_clock_and_a_late_run_is_an_alarm(book):
    watch = watching(book)
    assert feed(watch, [5], start=100) + feed(watching(book, "other"), [5]) == [False, False]
    feed(watch, [5] * 20)
    assert [event[:2] for event in events(book)] == [("late", "raised")]


def test_an_alarms_times_only_rise(book):
    watch = watching(book)
    feed(watch, [7, 5, 5, 5], start=100)
    feed(watch, [7])
    assert [time for _, _, time in events(book)] == [100, 103, 104]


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


def test_one_replicate_of_an_unwanted_class_raises_its_alarm(book):
    facts = {"sample": "s", "analyte": "yeast", "unit": "probability", "quality": "good", "reasons": [], "sound": True}
    wells = [Result(value=0.1, label="clean", **facts), Result(value=0.9, label="yeast", **facts)]
    watch = Series(Rules("yeast", is_class=True, is_unwanted=True), book, "line")
    watch.observe([Reading.of(wells, Answer(wells[:1], "reader", 1, well=Well("p1", "A01", "s")))], NOW)
    assert [event.message for event in book.take_events()] == ["sample s is called yeast, with probability 0.90"]
