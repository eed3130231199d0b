"""From an alarm to a better model: the next step, the prepared update, the comparison and the guarded promotion."""

import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import psutil
import pytest

from support.in_process import output, records, refusal
from support.spectra import band, measure, training_set, two_column
from titerwatch.daemon.commands.updates import describe_update
from titerwatch.daemon.pipeline.upkeep import updater
from titerwatch.daemon.status import status
from titerwatch.simulation.qualify.waiting import wait_for

START = time.time() // 60 * 60 - 5 * 86400


def fouled(values):
    return values + 900 * band(620, 10)


def import_lab(line, values_by_minute):
    sheet = line.config_path.with_name("lab.csv")
    rows = (
        f"{datetime.fromtimestamp(START + 60 * n, UTC).isoformat()},{value}" for n, value in values_by_minute.items()
    )
    sheet.write_text("\n".join(["time,glucose", *rows]))
    return line.command("lab", sheet)


def model_command(line, step, *words):
    """Run a step of `model`, and have the desk take it up."""
    printed = output("model", step, line.config_path, *words, "--reason", "test")
    line.restart()
    return printed


@pytest.fixture
def candidate(fit, rng, tmp_path):
    """Makes a model's file, from the usual training set after a change to its references or its spectra."""

    def candidate(offset=0, change=lambda rows: rows, also=()):
        columns, rows = training_set(rng)
        glucose = [value + offset for value in columns["glucose"]] + [value for value, _ in also]
        fit({"glucose": glucose}, np.vstack([change(rows), *(values for _, values in also)]), unit=["g/L"])
        return tmp_path / "out.onnx"

    return candidate


def test_a_standing_alarm_says_what_to_run_next_as_of_now(desk, candidate):
    def message():
        [alarm] = status(line.config, line.journal).alarms
        assert records("alarms", line.config_path)[0]["message"] == alarm.message
        return alarm.message

    line = desk()
    line.play(*[10] * 6, at=START, change=fouled)
    assert ("There are 0 lab values" in message(), "`titerwatch sampled " in message()) == (True, True)
    assert "`titerwatch update " in import_lab(line, {0: 10, 1: 10, 2: 10})
    assert ("There are 3 lab values" in message(), f".onnx {line.config_path} --monitor line" in message()) == (
        True,
        True,
    )
    model_command(line, "shadow", candidate())
    assert "`titerwatch model compare " in message()
    line.play(*[10] * 8, at=START + 600)
    assert "lab values" not in records("alarms", line.config_path)[0]["message"]


def test_a_candidate_is_judged_on_earlier_lab_values_but_not_on_those_it_was_fitted_to(desk, candidate, rng):
    line, levels = desk(), [4, 8, 12, 16, 6]
    spectra = [measure(level, rng) for level in levels]
    for minute, values in enumerate(spectra):
        line.drop(f"{minute}.txt", two_column(values), seconds=START + 60 * minute)
    import_lab(line, dict(enumerate(levels)))
    model_command(line, "shadow", candidate(also=[(4, spectra[0]), (8, spectra[1])]))
    [comparison] = records("model", "compare", line.config_path)
    assert (comparison["results"], comparison["lab_results"], comparison["lab_fitted"]) == (5, 3, 2)
    errors = [result.value - level for result, level in zip(line.results()[2:], levels[2:], strict=True)]
    assert comparison["live_rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert 0 < comparison["shadow_rmse"] < 1


@pytest.mark.parametrize(
    ("fault", "why"),
    [({"change": fouled}, "mostly flagged: only 0% of its 4"), ({"offset": 2}, "worse against the lab")],
)
def test_a_poor_candidate_is_promoted_only_by_force(desk, candidate, fault, why):
    line, poor = desk(), candidate(**fault)
    line.play(6, 8, 10, 12, at=START)
    import_lab(line, {0: 6, 1: 8, 2: 10})
    assert why in refusal("model", "promote", line.config_path, poor, "--reason", "x")
    model_command(line, "shadow", poor)
    assert why in refusal("model", "promote", line.config_path, "--reason", "x")
    model_command(line, "promote", "--force")
    assert why in line.command("audit")


def test_a_better_candidate_takes_over_and_the_old_models_bias_goes_with_it(desk, candidate):
    line = desk()
    line.play(6, 8, 10, at=START)
    import_lab(line, {0: 8, 1: 10, 2: 12})
    model_command(line, "promote", candidate(offset=2))
    assert line.alarms() == [("bias", "raised"), ("bias", "cleared")]
    model_command(line, "rollback")
    assert ("bias", "") in line.standing()


def test_a_monitor_that_collects_can_try_its_first_model_in_shadow(desk, model_path):
    line = desk(None, analytes={"glucose": "g/L"})
    line.play(6, 8, at=START)
    import_lab(line, {0: 6, 1: 8})
    model_command(line, "shadow", model_path)
    [comparison] = records("model", "compare", line.config_path)
    assert (comparison["lab_results"], comparison["live_rmse"], comparison["shadow_rmse"] < 1) == (2, None, True)
    model_command(line, "promote")
    assert line.play(10)[0].quality == "good"


def test_check_refuses_prepared_updates_without_the_trainer(line, monkeypatch):
    line.configure(monitor={"prepare_update": True})
    assert "in order" in output("check", line.config)
    monkeypatch.setitem(sys.modules, "torch", None)  # which makes it look missing
    assert "monitors.line.prepare_update: this needs the extra `train`" in refusal("check", line.config)


def test_an_update_that_is_killed_or_cut_short_holds_nothing_up(desk, caplog, candidate):
    def update():
        return describe_update(line.config, line.journal, "line")

    def begin(running):
        before = set(psutil.Process().children())
        running.step()
        [process] = set(psutil.Process().children()) - before
        return process

    line = desk(prepare_update=True)
    line.play(6, 8, 10, at=START)
    import_lab(line, {0: 6, 1: 8})
    with closing(updater.Updater(line.config, line.journal)) as running:
        process = begin(running)
        assert sys.platform == "win32" or process.nice() == 19
    assert (process.is_running(), update()) == (False, "an update is being prepared")

    with closing(updater.Updater(line.config, line.journal)) as running:
        begin(running).kill()
        wait_for(lambda: running.step() or "not prepared" in update(), "the failure")
        assert ("killed by signal 9" in update(), "killed by signal 9" in caplog.text) == (True, True)
        model_command(line, "shadow", candidate())
    import_lab(line, {2: 10})
    assert not updater.Updater(line.config, line.journal).step()
    assert "a person has put another candidate in shadow" in update()


def test_an_update_that_has_learned_from_every_lab_value_is_held_to_its_own_validation(desk, model_path, tmp_path):
    line = desk()
    results = line.play(6, 10, 14, at=START)
    import_lab(line, {minute: results[minute].value + noise for minute, noise in enumerate([0.3, 0.3, -0.1])})
    output("update", model_path, line.config_path, "--method", "offset", "--out", needless := tmp_path / "new.onnx")
    assert "in its own validation" in refusal("model", "promote", line.config_path, needless, "--reason", "x")


def test_a_second_update_is_held_to_the_lab_values_that_its_parent_has_not_seen(desk, model_path, tmp_path):
    def updated(parent, name, noises):
        import_lab(line, {minute: results[minute].value + noise for minute, noise in noises.items()})
        output("update", parent, line.config_path, "--method", "offset", "--out", tmp_path / name)
        return tmp_path / name

    line = desk()
    results = line.play(6, 10, 14, 8, 12, 16, 7, at=START)
    second = updated(model_path, "second.onnx", {0: 1.0, 1: 1.0, 2: 1.0})
    model_command(line, "promote", second)
    third = updated(second, "third.onnx", {3: 1.4, 4: 1.4, 5: 1.4, 6: 1.4})
    model_command(line, "shadow", third)
    [comparison] = records("model", "compare", line.config_path)
    assert (comparison["lab_results"], comparison["lab_fitted"]) == (0, 7)
    assert 0.5 < comparison["held_out_ratio"] < 0.9


def test_lab_values_that_an_update_set_aside_count_against_neither_model(desk, model_path, tmp_path, rng):
    line, levels = desk(), {60 * hour: level for hour, level in enumerate([4, 8, 12, 16, 6, 10, 14, 9])}
    for minute, level in (levels | {600: 11}).items():
        light = 0.05 if minute == 120 else 1
        line.drop(f"{minute}.txt", two_column(rng.normal(light * measure(level, rng), 2)), seconds=START + 60 * minute)
    import_lab(line, levels | {60: 80})
    [score] = records("update", model_path, line.config_path, "--method", "slope", "--out", tmp_path / "new.onnx")
    assert len(score["suspects"]) == 1
    import_lab(line, {600: 11})
    model_command(line, "shadow", tmp_path / "new.onnx")
    [comparison] = records("model", "compare", line.config_path)
    assert (comparison["lab_results"], comparison["lab_fitted"], comparison["lab_failed"]) == (1, 7, 1)
    assert max(comparison["live_rmse"], comparison["shadow_rmse"]) < 0.5


@pytest.mark.long
def test_an_update_that_is_refused_says_why(line):
    line.configure(monitor={"prepare_update": {"method": "offset"}}).start().play(6)
    (sheet := line.folder / "lab.csv").write_text("sample,glucose\np0001,6\n")
    output("lab", line.config, sheet)
    wait_for(lambda: "not prepared" in line.status()["monitors"]["line"]["update"], "the refusal", seconds=300)
    assert "too few lab values" in output("status", line.config)
    wait_for(lambda: "too few lab values" in line.log.read_text(), "the log")
    assert line.play(6)[0].quality == "good"


def test_a_model_that_explains_nothing_needs_force(desk, fit, rng, tmp_path):
    columns, rows = training_set(rng)
    fit(columns | {"glucose": rng.uniform(2, 18, len(rows)).tolist()}, rows, unit=["g/L"])
    line = desk()
    assert "explains little" in refusal("model", "promote", line.config_path, tmp_path / "out.onnx", "--reason", "test")
