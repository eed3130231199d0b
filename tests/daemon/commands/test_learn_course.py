"""A course through the journal: learning it, storing each result's place in it, and keeping it through changes."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest

from support.desk import Desk
from support.grafana import Dashboard, dashboard_files
from support.in_process import output
from support.spectra import measure, wide_table
from titerwatch.daemon.times import EVER
from titerwatch.daemon.web.views.history import Filters, history
from titerwatch.daemon.web.views.trend import trend

READINGS = 30
RECENT = int(time.time())
GOLDEN = [word for number in range(6) for word in ("--batch", f"G{number}")]


def table(rng, name, slot, gain=1.0, rows=slice(None)):
    """Return some of a batch that rises from zero, a reading a minute. Slot 0 is five hours before a recent time."""
    minutes = np.arange(READINGS)
    levels = 9 * gain * rng.normal(1, 0.01) / (1 + np.exp((14 - rng.uniform(0.9, 1.1) * minutes) / 2.5))
    seconds = RECENT + 60 * ((slot - 10) * READINGS + minutes[rows])
    times = [datetime.fromtimestamp(second, UTC).isoformat() for second in seconds.tolist()]
    spectra = [measure(level, rng, lactate=2) for level in levels[rows]]
    return wide_table({"acquired": times, "batch": [name] * len(times)}, spectra)


@pytest.fixture
def plant(tmp_path, model_path, rng):
    with Desk(tmp_path, model_path, limits={"glucose": {"high": 12}}, drift={"baseline": 40}) as desk:
        desk.deliver(*(table(rng, f"G{number}", number) for number in range(6)))
        yield desk


def test_a_moving_baseline_says_once_how_to_learn_a_course_and_that_command_works(plant, rng):
    assert plant.alarms() == [("unwatched", "raised")]
    assert "learn CONFIG --monitor line --course --batch" in plant.standing()["unwatched", ""].message
    assert "add --course" in plant.refusal("learn", *GOLDEN, "--reason", "a level")
    assert "needs 3 good batches" in plant.refusal("learn", "--course", *GOLDEN[:4], "--reason", "too few")
    assert "learned from 6 golden batches of about 29 minutes" in plant.command(
        "learn", "--course", *GOLDEN, "--reason", "golden"
    )
    plant.deliver(table(rng, "good", 6))
    assert plant.standing() == {}
    last = [result for result in plant.results() if result.analyte == "glucose"][-1]
    assert last.tunnel.low < last.value < last.tunnel.high
    assert last.public()["tunnel"]["forecast"] == pytest.approx(9, abs=0.5)
    assert len(trend(plant.config, plant.journal, "line", "glucose", 0, EVER).course) == READINGS
    plant.deliver(table(rng, "rich", 7, gain=1.5))
    assert {kind for kind, _ in plant.standing()} == {"course", "specification"}
    assert "intact" in plant.command("verify")
    assert "no longer follows a course" in plant.command("learn", "--reason", "a continuous line from now on")
    plant.deliver(table(rng, "level", 8))
    assert plant.results()[-1].tunnel is None
    told = {entry.words for entry in history(plant.journal, Filters(show="changes")).entries}
    assert {"has a new course", "no longer follows a course", "glucose learns its drift limits anew"} <= told


def test_a_running_batch_keeps_its_progress_through_learning_restarts_and_a_new_name(plant):
    def part(name, rows):
        plant.deliver(table(np.random.default_rng(5), name, 6, rows=rows))
        return plant.results()[-1].tunnel

    part("B", slice(12))
    plant.command("learn", "--course", *GOLDEN, "--reason", "golden")
    assert part("B", slice(12, 15)).progress == pytest.approx(0.5, abs=0.1)
    plant.restart(drift={"baseline": 40, "target": "course"})
    assert part("B", slice(15, 18)).progress == pytest.approx(0.6, abs=0.1)
    plant.command("batch", "B", "--rename", "C", "--reason", "a slip")
    assert part("B", slice(18, None)).progress > 0.9
    assert (plant.results()[-1].batch, plant.standing()) == ("C", {})


def test_a_course_that_0_1_0_stored_goes_on_until_a_new_one_is_learned(plant, rng):
    plant.restart(drift={"target": "course"})
    ages = np.arange(READINGS)
    by_the_clock = np.column_stack([60 * ages, 9 / (1 + np.exp((14 - ages) / 2.5))]).tolist()
    spreads = {"spread": 0.5, "autocorrelation": 0, "noise": 0.5, "centre": 0, "scale": 1}
    rules = [{"chart": "cusum", "limit": 8, "slack": 0.5}]
    limits = {"course": by_the_clock, **spreads, "rules": rules, "readings": 180, "until": RECENT - 7200}
    basis = f'{plant.results()[0].model} {{"target":"course"}}'
    with plant.journal.transaction():
        plant.journal.changes.add("old", "limits", "line", {"analyte": "glucose", "basis": basis, "limits": limits})
    plant.restart()
    plant.deliver(table(rng, "good", 6))
    assert plant.standing() == {}
    plant.deliver(table(rng, "poor", 7, gain=0.5))
    assert list(plant.standing()) == [("drift", "")]
    plant.command("learn", *GOLDEN, "--reason", "a tunnel")
    assert plant.standing() == {}


@pytest.mark.long
def test_the_daemon_sends_the_tunnel_to_grafanas_queries(line, influx, rng):
    line.configure(
        monitor={"drift": {"target": "course"}}, outputs={"influxdb": {"url": influx.url, "database": "pat"}}
    )
    line.start()
    for number in range(6):
        line.drop(f"G{number}.csv", table(rng, f"G{number}", number))
        line.results((number + 1) * READINGS)
    output("learn", line.config, *GOLDEN, "--reason", "golden")
    line.drop("B.csv", table(rng, "B", 6))
    influx.points(len(line.results(7 * READINGS)))
    assert "golden batches is monitored; B is" in line.status()["charts"][0]["drift"]
    [dashboard] = [Dashboard(file, influx) for file in dashboard_files() if file.stem == "batch"]
    for name, query in dashboard.queries().items():
        if not name.startswith("Marks"):
            assert all(value is not None for value in dashboard.rows(query)[-1].values()), name


def test_a_rise_after_a_flat_start_alarms_and_points_to_the_course(tmp_path, model_path):
    with Desk(tmp_path, model_path, drift={"baseline": 20}) as desk:
        desk.command("batch", "B1")
        desk.play(*[3] * 25, *np.linspace(3, 6, 15))
        assert "learn --course" in desk.standing()["drift", ""].message
