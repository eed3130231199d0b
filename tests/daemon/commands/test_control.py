"""Batches, lab results, limits, standards and controls, through the command line."""

import getpass
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from support.in_process import output, records, refusal
from support.spectra import AXIS, band, measure, spectrum, two_column, wide_table
from titerwatch.daemon.heartbeat import read_heartbeat
from titerwatch.daemon.worker.standard_check import check_standard
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.simulators.vaccine_line import RAMAN_AXIS, Wear, raman_spectrum, wire_text
from titerwatch.simulation.qualify.waiting import wait_for


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def test_an_alarm_is_acknowledged_and_shelved_by_name_across_restarts(line):
    line.configure(monitor={"limits": {"glucose": {"high": 11}}}).start().play(15)
    assert "must not be empty" in refusal("acknowledge", line.config, 1, "--comment", " ")
    output("acknowledge", line.config, 1, "--comment", "feed pump")
    line.kill()
    output("shelve", line.config, 1, "--comment", "until repaired", "--hours", 2)
    [alarm] = line.start().status()["alarms"]
    assert (alarm["acknowledged_by"], alarm["comment"]) == (getpass.getuser(), "feed pump")
    assert alarm["shelved_until"] > stamp(time.time() + 7000)
    assert "already acknowledged" in refusal("acknowledge", line.config, 1, "--comment", "again")
    assert "no alarm 9" in refusal("acknowledge", line.config, 9, "--comment", "x")


def test_batches_mark_results_as_of_their_acquisition_and_corrections_take_a_reason(line):
    start = time.time() - 3600
    line.start()
    output("batch", line.config, "B1", "--phase", "running", "--from", stamp(start + 90))
    output("batch", line.config, "B2")
    line.play(5, 5, 5, 5, at=start)
    line.play(5)
    assert [(row.batch, row.phase) for row in line.results()] == [("", "")] * 2 + [("B1", "running")] * 2 + [("B2", "")]
    correction = "batch", line.config, "=B0", "--from", stamp(start + 30), "--until", stamp(start + 150)
    assert "changes 2 stored results" in refusal(*correction)
    output(*correction, "--reason", "typed late")
    assert [result.batch for result in line.results()] == ["", "=B0", "=B0", "B1", "B2"]
    assert records("audit", line.config)[-1]["detail"]["reason"] == "typed late"
    assert "'=B0" in output("results", line.config, "--csv")
    assert "intact" in output("verify", line.config)


def test_a_correction_does_not_overrule_the_batches_of_later_files(desk, rng):
    line = desk(source={"names": "{batch}-{sample}"})
    line.drop("B1-a.txt", two_column(measure(5, rng)))
    line.command("batch", "B1x", "--from", stamp(time.time() - 600), "--reason", "misnamed")
    line.drop("B2-a.txt", two_column(measure(5, rng)))
    assert [result.batch for result in line.results()] == ["B1x", "B2"]


def test_charts_restart_with_a_batch_and_rest_while_cleaning(desk):
    line = desk(drift={"baseline": 30})
    line.play(*[10] * 30, *[9] * 25)
    assert line.standing()["drift", ""].cause == "process"
    line.command("batch", "B2", "--phase", "Cleaning")
    line.play(*[2] * 25)
    assert line.alarms() == [("drift", "raised"), ("drift", "cleared")]


def test_silence_is_no_alarm_while_cleaning(line):
    output("batch", line.configure(monitor={"silence_seconds": 0.2}).config, "B2", "--phase", "Cleaning")
    line.start()
    wait_for(lambda: line.status()["sources"]["probe"]["silent_seconds"] > 1, "a tick that finds the probe silent")
    assert line.alarms() == []
    output("batch", line.config, "--phase", "running")
    wait_for(lambda: ("silence", "raised") in line.alarms(), "the silence")


def test_limits_stay_frozen_until_they_are_learned_again(desk):
    line = desk(drift={"baseline": 30})
    line.play(*[10] * 30)
    line.command("batch", "golden")
    line.play(*[12] * 60)
    line.command("learn", "--batch", "golden", "--reason", "new recipe")
    line.play(*[12] * 25)
    assert line.alarms() == [("drift", "raised"), ("drift", "cleared")]
    line.play(*[10] * 25)
    assert "drifted down" in line.standing()["drift", ""].message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda values: values * 0.7, "the signal is 70% of normal"),
        (lambda values: np.interp(AXIS - 5, AXIS, values), "the axis has shifted by +5"),
        (lambda values: values + 300 * band(620, 10), "new shape"),
    ],
)
def test_a_changed_instrument_is_not_blamed_on_the_process(desk, change, words):
    line = desk(drift={"baseline": 30})
    line.play(*[10] * 30)
    line.play(*[10] * 12, change=change)
    if words.startswith("the signal"):  # the model normalises that away, until the signal is too weak
        assert line.alarms() == []
        line.play(*[9] * 25, change=change)
    [alarm] = line.standing().values()
    assert (alarm.cause, words in alarm.message) == ("instrument", True), alarm


def test_the_worst_excursion_is_the_processs_at_once(desk):
    line = desk(limits={"glucose": {"high": 12}})
    line.play(*[10] * 10)
    [result], [alarm] = line.play(40), line.standing().values()
    assert (result.quality, alarm.kind, alarm.cause) == ("uncertain", "specification", "process")


def test_lab_results_show_a_bias_and_a_correction_supersedes(desk, tmp_path):
    line, start, sheet = desk(), time.time() - 5 * 86400, tmp_path / "lab.csv"
    line.play(*[10] * 5, at=start)

    def write(value):
        rows = [f"Reactor 1;{stamp(start + 60 * n + 10)};{value}" for n in (0, 1, 2, 3, 500)]
        sheet.write_text("\n".join(["QC lab", "Sample;Time;Glucose (g/L)", *rows]))

    write("12,5")
    assert "1 stored, but no result is within 10 minutes" in line.command("lab", sheet)
    [alarm] = line.standing().values()
    assert (alarm.kind, alarm.cause, "below the lab" in alarm.message) == ("bias", "model", True)
    assert "0 new" in line.command("lab", sheet)
    sheet.write_text(f"time,glucose\n{stamp(start + 240)},1000\n")
    line.command("lab", sheet)
    assert line.alarms() == [("bias", "raised")]
    write("10,0")
    assert "give --reason" in line.refusal("lab", sheet)
    assert line.command("lab", sheet, "--reason", "wrong dilution").count("supersedes glucose 12.5") == 5
    assert line.alarms() == [("bias", "raised"), ("bias", "cleared")]
    sheet.write_text(sheet.read_text().replace("g/L", "PFU/mL"))
    assert "PFU/mL" in line.refusal("lab", sheet)


def test_a_running_daemon_lets_a_bias_alarm_stand(line):
    start, sheet = time.time() - 3600, line.folder / "lab.csv"
    line.start().play(10, 10, 10, at=start)
    sheet.write_text("\n".join(["time,glucose", *(f"{stamp(start + 60 * n)},12.5" for n in range(3))]))
    assert "3 new lab results" in output("lab", line.config, sheet)
    answered = time.time()
    wait_for(lambda: read_heartbeat(line.state).time > answered, "a tick")
    assert line.alarms() == [("bias", "raised")]


def test_a_failed_or_missing_standard_flags_results(line, rng):
    def standard(shift=0):
        return two_column(rng.normal(100 + 3000 * band(620 + shift, 8) + 2000 * band(800 + shift, 6), 3))

    def check(name, shift, is_alarmed):
        line.drop(name, standard(shift))
        wait_for(lambda: len(records("checks", line.config)[0]["checks"]) == int(name[-5]), "the check")
        wait_for(lambda: bool(line.status()["alarms"]) == is_alarmed, "the alarm")

    (line.folder / "good.txt").write_bytes(standard())
    line.configure(source={"standard": {"name": "styrene*", "spectrum": "good.txt"}}).start()
    assert "overdue" in line.play(5)[0].reasons[0]
    check("styrene-1.txt", 0, False)
    [passed] = line.play(5)
    check("styrene-2.txt", 6, True)
    [failed] = line.play(5)
    assert (passed.quality, failed.quality, "shifted by +6" in failed.reasons[0]) == ("good", "uncertain", True)
    assert [result["id"] for result in records("checks", line.config)[0]["since_last_pass"]] == [passed.id, failed.id]


@pytest.mark.parametrize("shift", [0, 3, -8])
def test_a_check_measures_the_shift_through_noise_and_cosmic_rays(tmp_path, rng, shift):
    (tmp_path / "good.txt").write_bytes(wire_text(raman_spectrum(7e5, rng)))
    settings = ReadSettings(standard={"name": "*", "spectrum": tmp_path / "good.txt"})
    for _ in range(20):
        found, _, fault = check_standard(spectrum(raman_spectrum(7e5, rng, Wear(shift=shift)), RAMAN_AXIS), settings)
        assert (found, bool(fault)) == (pytest.approx(shift, abs=1.3), bool(shift))


def test_replicates_are_averaged_and_a_failed_control_flags_its_plate(desk, rng):
    def plate(name, control):
        columns = {"well": ["A1", "A2", "A3", "A4"], "sample_id": ["lot", "lot", "QC1", "water"]}
        rows = [measure(level, rng) for level in (11.5, 8.5, control, 0)]
        line.drop(name, wide_table(columns | {"role": ["sample", "sample", "control", "blank"]}, rows))

    rules = {"limits": {"glucose": {"low": 9, "high": 11}}, "controls": {"name": "QC*", "low": 4, "high": 6}}
    line = desk(**rules)
    plate("first.csv", 5)
    assert ([result.quality for result in line.results()[:3]], line.alarms()) == (["good"] * 3, [])
    plate("second.csv", 8)
    assert ["a control failed" in result.reasons[-1] for result in line.results()[4:]] == [True] * 4
    assert line.alarms() == [("control", "raised")]
    line.drop("third.csv", wide_table({"well": ["A1"]}, [measure(10, rng)]))
    assert "no control well is named QC*" in line.results()[8].reasons[-1]
