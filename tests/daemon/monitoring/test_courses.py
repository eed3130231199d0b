"""The golden tunnel, on simulated fed-batches. `benchmarks/tunnel.py` measures it at length."""

import msgspec
import numpy as np
import pytest

from support.in_process import call, output, records, refusal
from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.monitoring.courses.course import Course
from titerwatch.daemon.monitoring.courses.learning import learn_course
from titerwatch.daemon.monitoring.courses.points import Sample
from titerwatch.daemon.monitoring.courses.watch import CourseState, CourseWatch
from titerwatch.workflows.backtest import course_alarms_in, rounds_of
from titerwatch.workflows.series_file import PastBatches

HOUR = 3_600_000_000
HOURS = np.arange(0, 241.0, 4)


def curve(hours=HOURS, pace=1.0, late=0, gain=1.0, stall=None):
    return 100 * gain / (1 + np.exp((110 - (pace * (hours - late)).clip(0, stall)) / 20))


def samples(rng, *columns, hours=HOURS, start=0):
    rows = rng.normal(np.column_stack(columns), 1).tolist()
    return [Sample(round((start + hour) * HOUR), row) for hour, row in zip(hours, rows, strict=True)]


def golden(rng, count):
    paces, gains = rng.uniform(0.85, 1.15, count), rng.normal(1, 0.02, count)
    return {f"G{number}": samples(rng, curve(pace=paces[number], gain=gains[number])) for number in range(count)}


@pytest.fixture(scope="module")
def course():
    return learn_course(golden(np.random.default_rng(1), 12), ["titer"], false_alarms=1)


def alarms(course, **batches):
    return course_alarms_in(PastBatches(course.analytes, batches), course)


def positions(course, batch):
    watch = CourseWatch(course, AlarmBook(), "line")
    return [watch.observe(readings).get("titer") for _, readings in rounds_of(PastBatches(["titer"], {"B": batch}))]


@pytest.mark.parametrize(("keys", "ahead"), [({}, 0), ({"late": 12}, -12), ({"pace": 0.85}, -18), ({"pace": 1.15}, 18)])
def test_a_batch_that_is_only_late_or_quick_raises_nothing_and_says_by_how_much(course, rng, keys, ahead):
    batch = samples(rng, curve(**keys))
    found = positions(course, batch)
    assert alarms(course, B=batch) == []
    assert found[30].hours_ahead == pytest.approx(ahead, abs=6)
    assert all(place.low < sample.values[0] < place.high for place, sample in zip(found, batch, strict=True))
    assert (found[12].forecast, found[20].forecast is None) == (None, False)
    assert found[40].forecast_low < curve(**keys)[-1] < found[40].forecast_high < found[40].forecast_low + 20


def test_a_poor_yield_is_off_course_and_a_stall_is_too_slow(course, rng):
    poor = samples(rng, curve(gain=0.85))
    [alarm] = alarms(course, B=poor)
    assert (alarm["kind"], alarm["raised"] < "1970-01-08", alarm["cleared"]) == ("course", True, None)
    assert "below the golden batches" in alarm["what"]
    assert positions(course, poor)[45].forecast == pytest.approx(85, abs=3)
    for stall in 0, 100:
        standing = [alarm for alarm in alarms(course, B=samples(rng, curve(stall=stall))) if not alarm["cleared"]]
        assert [alarm["kind"] for alarm in standing] == ["slow"]
    stalled = curve(stall=100)
    assert positions(course, samples(rng, stalled))[35].forecast_low < stalled[-1]


def test_a_step_alarms_but_a_wild_reading_or_a_gap_does_not(course, rng):
    [first, *_] = alarms(course, B=samples(rng, curve() - 25 * (HOURS >= 120)))
    assert (first["kind"], first["raised"] <= "1970-01-06T04:00:00.000000Z") == ("course", True)
    for wild in 60, -60, 1e38:
        assert alarms(course, B=samples(rng, curve() + wild * (HOURS == 100))) == []
    whole = samples(rng, curve())
    assert alarms(course, B=whole[:22] + whole[34:]) == []
    unsound_at_first = [sample._replace(values=[None]) for sample in whole[:20]] + whole[20:]
    assert alarms(course, B=unsound_at_first) == []


def test_quicker_readings_change_neither_the_alarms_nor_the_size_of_the_state(course, rng):
    hours = np.arange(0, 240, 0.1)
    watch = CourseWatch(course, book := AlarmBook(), "line")
    for _, readings in rounds_of(PastBatches(["titer"], {"B": samples(rng, curve(hours), hours=hours)})):
        watch.observe(readings)
    assert (book.take_events(), len(msgspec.json.encode(watch.state)) < 8000) == ([], True)


def test_a_restart_changes_nothing_and_nothing_looks_ahead(course, rng):
    batch = samples(rng, curve(gain=0.8))
    stored = msgspec.json.decode(msgspec.json.encode(course), type=Course)
    book, state, found = AlarmBook(), CourseState(), []
    for _, readings in rounds_of(PastBatches(["titer"], {"B": batch[:45]})):
        watch = CourseWatch(stored, book, "line", state=state)
        found.append(watch.observe(readings)["titer"])
        state = msgspec.json.decode(msgspec.json.encode(watch.state), type=CourseState)
    assert found == positions(course, batch)[:45]
    assert [event.message for event in book.take_events()] == [alarm["what"] for alarm in alarms(course, B=batch)]


def test_batches_that_take_turns_keep_their_own_progress_and_the_next_clears_the_alarm(course, rng):
    good, poor = samples(rng, curve(), start=50), samples(rng, curve(gain=0.8), start=1)
    [alarm] = alarms(course, good=good, poor=poor, next=samples(rng, curve(), start=400))
    assert (alarm["what"][:4], alarm["cleared"][:13]) == ("poor", "1970-01-17T16")


def test_readings_of_no_batch_or_of_an_endless_one_are_not_silently_unwatched(course, rng):
    [stray] = alarms(course, **{"": samples(rng, curve())})
    hours = np.arange(0, 800.0, 8)
    *_, endless = alarms(course, B=samples(rng, curve(hours), hours=hours))
    assert (stray["kind"], endless["kind"], "3 times as long" in endless["what"]) == ("unwatched", "unwatched", True)


def test_analytes_are_watched_together_and_those_that_contribute_are_named(rng):
    def batch(titer, protein, pace=1.0):
        return samples(rng, curve(pace=pace, gain=titer), 100 - pace * HOURS / 3, curve(pace=pace, gain=protein))

    gains = np.linspace(0.85, 1.15, 15)
    batches = {str(gain): batch(gain, gain, rng.uniform(0.9, 1.1)) for gain in gains}
    course = learn_course(batches, ["titer", "glucose", "protein"], false_alarms=1)
    assert alarms(course, B=batch(0.86, 0.86)) == alarms(course, B=batch(1.14, 1.14)) == []
    [alarm] = alarms(course, B=batch(0.86, 1.14))
    assert [name in alarm["what"] for name in course.analytes] == [True, False, True]


def test_an_unusual_golden_batch_is_named_and_blinds_nothing(rng):
    course = learn_course(golden(rng, 11) | {"odd": samples(rng, curve() * (HOURS < 170))}, ["titer"], false_alarms=1)
    assert course.unusual == ["odd"]
    assert alarms(course, B=samples(rng, curve(gain=0.8)))


@pytest.mark.parametrize("level", [0.0, 7.0])
def test_constant_batches_give_a_course(level):
    batch = [Sample(hour * HOUR, [level]) for hour in range(10)]
    course = learn_course(dict.fromkeys("abc", batch), ["titer"], false_alarms=1)
    assert alarms(course, B=batch) == []
    assert alarms(course, B=[sample._replace(values=[level + 1]) for sample in batch])


def test_batches_that_cannot_be_golden_are_refused(rng):
    two = golden(rng, 2)
    for others, cause in [
        ({}, "needs 3 good batches, and the history has 2"),
        ({"part": two["G0"][:10]}, "part lasts 0.15 times as long"),
        ({"blind": [sample._replace(values=[None]) for sample in two["G0"]]}, "blind has sound readings of titer at 0"),
    ]:
        with pytest.raises(TiterwatchError, match=cause):
            learn_course(two | others, ["titer"], false_alarms=1)


def test_backtest_finds_the_simulated_faults_and_counts_values_below_the_limit_as_early(tmp_path):
    output("simulate", tmp_path, "--fed-batch")
    files = tmp_path / "simulated-golden.csv", tmp_path / "simulated-tried.csv"
    assert "add `--target course`" in call("backtest", *files).stderr
    for file in files:
        header, *rows = (line.split(",") for line in file.read_text().splitlines())
        rows = [[time, batch, value if float(value) > 30_000 else "<LOQ"] for time, batch, value in rows]
        file.write_text("\n".join(map(",".join, [header, *rows])))
    found = {(alarm["what"].split()[0], alarm["kind"]) for alarm in records("backtest", *files, "--target", "course")}
    assert found - {("stalled", "course")} == {("stalled", "slow"), ("low-yield", "course")}
    files[0].write_text("\n".join(files[0].read_text().splitlines()[:100]))
    assert "simulated-golden.csv: a course needs 3" in refusal("backtest", *files, "--target", "course")


def test_a_batch_that_is_read_less_often_than_the_golden_ones_raises_nothing(rng):
    hours = np.arange(0, 240, 0.1)
    noisy = {name: samples(rng, rng.normal(curve(hours), 4), hours=hours) for name in "abcdef"}
    course = learn_course(noisy, ["titer"], false_alarms=1)
    assert [alarms(course, B=samples(rng, rng.normal(curve(), 4))) for _ in range(5)] == [[]] * 5
    assert alarms(course, B=samples(rng, rng.normal(curve(gain=0.8), 4)))
