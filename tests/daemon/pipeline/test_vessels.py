"""One probe that serves several reactors, each with a monitor that is made from one monitor's settings."""

import hashlib
import time

import numpy as np
import pytest

from support import in_process
from support.spectra import measure, two_column, wide_table
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.samples.vessels import Vessel
from titerwatch.daemon.pipeline.upkeep.silence import Silence

LIMITS = {"glucose": {"low": 8}}


def log(rng, levels, rounds=1, column="Reactor"):
    """Return a table in which each reactor is read in turn, under a new sample name each time."""
    reactors = list(levels) * rounds
    rows = np.array([measure(levels[reactor], rng, lactate=2) for reactor in reactors])
    return wide_table({"sample": [f"s{rng.integers(10**9)}" for _ in reactors], column: reactors}, rows)


@pytest.mark.parametrize(
    ("sample", "metadata", "is_of_it"),
    [
        ("r1_0007", {}, True),
        ("R12_0007", {}, False),
        ("R1b", {}, False),
        ("R1_0007", {"Vessel ID": "R2"}, False),
        ("s7", {"reactor": " r01 "}, True),
        ("blank", {}, True),
        ("blank", {"vessel": "R2"}, False),
    ],
)
def test_a_column_or_else_the_name_picks_the_vessel(sample, metadata, is_of_it):
    assert Vessel("R1").has(sample, metadata) == is_of_it


def test_a_bare_number_is_not_taken_from_a_count():
    assert not Vessel("1").has("run_1", {})


def test_each_vessel_has_its_own_batch_and_alarm_from_its_first_turn(desk, rng):
    line = desk(vessels=["R1", "R2", "R3", "R4"], vessel_column="channel", limits=LIMITS)
    line.command("batch", "B7", "--monitor", "line.R2")
    line.deliver(log(rng, {"R1": 10, "R2": 5, "R3": 10, "R4": 10}, 3, "channel"))
    assert {result.monitor for result in line.results() if result.batch == "B7"} == {"line.R2"}
    assert len(line.results()) == 12
    assert [(event.subject, event.state) for event in line.journal.alarm_events()] == [("line.R2", "raised")]


def test_a_part_of_the_file_s_name_picks_the_vessel(desk, rng):
    line = desk(source={"names": "{sample}_v{vessel}"}, vessels=["1", "2"])
    line.drop("0001_v2.txt", two_column(measure(10, rng, lactate=2)))
    assert [result.monitor for result in line.results()] == ["line.2"]


def test_a_sample_of_no_vessel_raises_an_alarm_until_a_round_is_without_one(desk, rng):
    line = desk(vessels=["R1", "R2"])
    line.deliver(log(rng, {"R1": 10, "R9": 10}), log(rng, {"R1": 10, "R2": 10}, 10))
    assert "none of R1, R2" in line.standing()["vessel", ""].message
    line.restart()
    line.deliver(log(rng, {"R1": 10, "R2": 10}, 6))
    assert line.alarms() == [("vessel", "raised"), ("vessel", "cleared")]


def test_a_vessel_that_is_no_longer_read_is_silent_though_its_probe_is_not(desk, rng):
    line, start = desk(vessels=["R1", "R2"]), time.time() - 3600
    for minute in range(12):
        line.drop(f"{minute}.csv", log(rng, {"R1": 10, "R2": 10}), seconds=start + 60 * minute)
    silence = Silence(line.config, line.journal, line.recorder)
    later = time.monotonic() + 400
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: later)
        line.drop("last.csv", log(rng, {"R1": 10}), seconds=start + 60 * 12)
        with line.recorder.monitoring.transaction():
            silence.update_alarms()
    assert [(event.kind, event.subject) for event in line.journal.alarm_events()] == [("silence", "line.R2")]


def test_vessels_that_could_be_mistaken_are_refused(desk):
    with pytest.raises(TiterwatchError, match="R1 could be mistaken for R1-b"):
        desk(vessels=["R1", "R1-b"])


def test_one_model_is_trained_on_all_the_vessels_and_promoted_on_them_all(desk, rng, tmp_path):
    line, start = desk(vessels=["R1", "R2", "R3"]), time.time() - 86400
    sheets = {"R1": ["sample,glucose"], "R2": ["sample,glucose"]}
    for number in range(24):
        vessel, level = f"R{1 + number % 2}", rng.uniform(3, 17)
        name = f"{vessel}_{number:03}"
        line.drop(f"{name}.txt", two_column(measure(level, rng, lactate=2)), seconds=start + 1800 * number)
        sheets[vessel].append(f"{name},{level}")
    for vessel, rows in sheets.items():
        (tmp_path / "lab.csv").write_text("\n".join(rows))
        line.command("lab", tmp_path / "lab.csv", "--monitor", f"line.{vessel}")
    model = tmp_path / "new.onnx"
    said = in_process.call("train", line.config_path, "--method", "pls", "--out", model)
    assert all(words in said.stderr for words in ("12 lab samples of line.R1", "12 lab samples of line.R2", "line.R3"))
    in_process.output("model", "promote", line.config_path, model, "--reason", "better", "--force")
    line.restart()
    live_models = [deployment.live for deployment in line.recorder.monitoring.deployments.values()]
    assert live_models == [hashlib.sha256(model.read_bytes()).hexdigest()] * 3
