import msgspec
import numpy as np
import pytest
from scipy.signal import lfilter

from support.in_process import records, refusal
from titerwatch.daemon.monitoring.charts.limits import DriftSettings, Run, learn
from titerwatch.daemon.monitoring.charts.rules import Cusum, Ewma, Shewhart
from titerwatch.daemon.monitoring.specification import Specification
from titerwatch.drivers.settings import ReadSettings
from titerwatch.workflows.backtest import alarms_in, backtest
from titerwatch.workflows.series_file import PastReadings

WEEK, MONTH = 7 * 1440, 30 * 1440


def minutely(values):
    return Run(60.0 * np.arange(len(values)), np.asarray(values, float))


def noise(rng, count, phi=0.0, is_heavy=False):
    shocks = rng.standard_t(3, count + 50) / 3**0.5 if is_heavy else rng.normal(size=count + 50)
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks)[50:]


def drift_alarms(limits, *runs):
    """Return the alarms of runs that follow each other, each a batch."""
    seconds, values = np.concatenate(runs, axis=1)
    batches = [str(number) for number, run in enumerate(runs) for _ in run.values]
    return alarms_in(PastReadings(seconds, values, batches), limits, None)


def minute_of(alarm):
    return (np.datetime64(alarm["raised"].rstrip("Z")) - np.datetime64(0, "s")) / np.timedelta64(1, "m")


@pytest.mark.parametrize(
    ("rule", "mean", "published"),
    [
        (Shewhart(3), 0, 370.4),
        (Shewhart(3), 1, 43.9),
        (Ewma(3.071, 0.5), 0, 500),
        (Ewma(3.071, 0.5), 1, 17.5),
        (Cusum(4, 0.5), 0, 168),
        (Cusum(4, 0.5), 1, 8.38),
    ],
)
def test_run_lengths_are_the_published_ones(rng, rule, mean, published):
    up = down = np.zeros(runs := 30_000)
    readings = 0
    while len(up):
        readings += len(up)
        up, down = rule.step(up, down, rng.normal(mean, 1, len(up)))
        inside = np.maximum(up, down) <= rule.limit
        up, down = up[inside], down[inside]
    assert (readings / runs, rule.run_length(mean)) == pytest.approx((published, published), rel=0.03)


@pytest.mark.parametrize(("phi", "is_heavy"), [(0, False), (0.5, False), (0.8, False), (0.5, True)])
def test_the_budget_of_false_alarms_holds(rng, phi, is_heavy):
    limits = [learn([minutely(noise(rng, WEEK, phi, is_heavy))], DriftSettings()) for _ in range(8)]
    assert (
        np.mean([len(drift_alarms(learned, minutely(noise(rng, MONTH, phi, is_heavy)))) for learned in limits]) <= 1.5
    )


def test_a_shift_of_one_sigma_is_found_within_an_hour(rng):
    limits = learn([minutely(noise(rng, WEEK, 0.5))], DriftSettings())
    assert np.median([minute_of(drift_alarms(limits, minutely(noise(rng, 500, 0.5) + 1))[0]) for _ in range(50)]) < 60


@pytest.mark.parametrize(("chart", "alarms"), [("cusum", 0), ("ewma", 0), ("shewhart", 1)])
def test_one_wild_reading_is_drift_only_to_shewhart(rng, chart, alarms):
    limits = learn([minutely(noise(rng, 300))], DriftSettings(charts=chart))
    assert len(drift_alarms(limits, minutely(noise(rng, 300) + 1000 * (np.arange(300) == 150)))) == alarms


def test_a_set_point_is_the_target_whatever_the_history(rng):
    limits = learn([minutely(noise(rng, 300) + 10)], DriftSettings(target=7.0))
    on_target, off_target = (drift_alarms(limits, minutely(noise(rng, 99) + level)) for level in (7, 10))
    assert (on_target, [alarm["what"] for alarm in off_target]) == ([], ["up"])


def test_a_course_that_0_1_0_learned_is_still_watched_by_the_clock(rng):
    course = 50 * np.tanh(np.arange(400) / 200)
    level = learn([minutely(noise(rng, 400)) for _ in range(5)], DriftSettings())
    limits = msgspec.structs.replace(level, course=list(zip(*map(list, minutely(course)), strict=True)))
    assert drift_alarms(limits, minutely(course + noise(rng, 400))) == []
    [stalled] = drift_alarms(limits, minutely(course.clip(max=course[150]) + noise(rng, 400)))
    assert (stalled["what"], 150 < minute_of(stalled) < 200) == ("down", True)


def test_backtest_reads_history_as_people_save_it(rng, tmp_path):
    times = np.datetime64("2026-03-14T00:00:00") + np.arange(600) * np.timedelta64(1, "m")
    good, run = noise(rng, 600) + 50, noise(rng, 600) + 50 + 4 * (np.arange(600) >= 400)
    (tmp_path / "good.csv").write_text(
        "time,value\n" + "".join(f"{t}Z,{v:.3f}\n" for t, v in zip(times, good, strict=True))
    )
    rows = [f"{v:.2f};{t.item():%d.%m.%Y %H:%M}\r\n".replace(".", ",", 1) for t, v in zip(times, run, strict=True)]
    (tmp_path / "run.csv").write_text("Line 4\r\n\r\nValue;Time\r\n" + "".join(rows[::-1]))
    [alarm] = records("backtest", tmp_path / "good.csv", tmp_path / "run.csv", "--time-zone", "UTC")
    assert (alarm["kind"], alarm["what"], alarm["raised"][:15]) == ("drift", "up", "2026-03-14T06:4")
    (tmp_path / "good.csv").write_text("time,value\n2026-03-14T00:00:00Z,1\n2026-03-14T00:01:00Z,2\n")
    assert "good.csv: the history has 2 good readings" in refusal(
        "backtest", tmp_path / "good.csv", tmp_path / "run.csv"
    )


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_backtest_reads_a_historians_export(rng, tmp_path, scale):
    rows = [(1_800_000_000 + 60 * n, value, "Good") for n, value in enumerate(noise(rng, 200) + 50)]
    rows += [(1_800_020_000, 0, "Bad"), (1_800_021_600, 20, "Good")]
    (path := tmp_path / "tag.csv").write_text(
        "time,value,quality\n" + "".join(f"{t * scale},{v},{q}\n" for t, v, q in rows)
    )
    [alarm] = backtest(path, path, DriftSettings(), Specification(low=40), ReadSettings())[1]
    assert (alarm["value"], alarm["raised"][:16]) == (20, "2027-01-15T14:00")


def test_backtest_ends_a_drift_with_its_batch_and_replaces_one_that_turns(rng):
    limits = learn([minutely(noise(rng, 300))], DriftSettings())
    first = minutely(noise(rng, 200) + np.repeat([4, -4], 100))
    second = Run(first.seconds + 200 * 60, noise(rng, 200))
    up, down = drift_alarms(limits, first, second)
    assert (up["what"], down["what"], down["cleared"][:16]) == ("up", "down", "1970-01-01T03:20")
    assert up["cleared"] == down["raised"]


def test_backtest_keeps_the_charts_of_batches_that_take_turns(rng):
    limits = learn([minutely(noise(rng, 300))], DriftSettings())
    run = minutely(noise(rng, 200) + np.tile([0, 2], 100))
    readings = PastReadings(run.seconds, run.values, ["a", "b"] * 100)
    assert [alarm["what"] for alarm in alarms_in(readings, limits, None)] == ["up"]
    assert readings.days == pytest.approx(199 / 1440)
