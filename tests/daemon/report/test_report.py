"""A batch's report: what belongs to the batch, its spans of time, its review and its print."""

import json
import re
import shutil
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from support.in_process import output, records
from support.paths import ROOT
from support.plates import Plate, elisa, export
from support.spectra import measure, two_column, wide_table
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.times import SECOND

START = round(time.time()) - 86400
LIMITS = {"glucose": {"low": 4, "high": 11}}


def at(minute):
    return datetime.fromtimestamp(START + 60 * minute, UTC).isoformat()


def minutes(spans):
    """Return each span's start and end, in minutes from `START`."""
    times = ([span["start"], span["end"]] for span in spans)
    return [tuple((datetime.fromisoformat(text).timestamp() - START) / 60 for text in pair) for pair in times]


def report(line, batch):
    [record] = records("report", line.config_path, batch)
    return record


def kinds(record):
    return [alarm["kind"] for alarm in record["alarms"]]


def play(line, minute, *levels, **options):
    return line.play(*levels, at=START + 60 * minute, **options)


def import_lab(line, rows, *words):
    sheet = line.config.state / "lab.csv"
    sheet.write_text("sample,time,glucose\n" + "".join(f"S{minute},{at(minute)},{value}\n" for minute, value in rows))
    line.command("lab", sheet, *words)


@pytest.fixture
def line(desk):
    """B1 runs for the first twenty minutes, and B2 for the next twenty."""
    line = desk(limits=LIMITS, drift=False)
    line.command("batch", "B1", "--from", at(0))
    line.command("batch", "B2", "--from", at(20))
    line.command("batch", "--end", "--until", at(40))
    return line


def test_an_alarm_belongs_to_the_batch_that_raised_it_and_follows_a_correction(line):
    play(line, 0, *[5] * 19, 12, *[5] * 20)  # it stands into B2, whose readings are all in order
    assert (kinds(report(line, "B1")), kinds(report(line, "B2"))) == (["specification"], [])
    line.command("batch", "B2", "--correct", "--from", at(18.5), "--reason", "declared late", "--yes")
    line.command("batch", "B2", "--rename", "B3", "--reason", "typo")
    first, second = report(line, "B1"), report(line, "B3")
    assert (kinds(first), kinds(second)) == ([], ["specification"])
    assert [change["reason"] for change in first["changes"] if not change["routine"]] == ["declared late"]
    assert [change["reason"] for change in second["changes"] if not change["routine"]] == ["declared late", "typo"]


def test_an_alarm_that_the_next_batch_keeps_standing_is_in_both_reports(line):
    play(line, 0, *[5] * 18, *[12] * 4, *[5] * 18)
    assert [alarm["inherited"] for batch in ("B1", "B2") for alarm in report(line, batch)["alarms"]] == [False, True]


def test_a_late_file_takes_its_alarm_to_its_own_batch(line):
    play(line, 20, 12, *[5] * 10)
    play(line, 5, 2)  # the journal dates this alarm after the last one's end, which is in B2
    assert [alarm["message"][:12] for alarm in report(line, "B2")["alarms"]] == ["glucose is 1"]
    [alarm] = report(line, "B1")["alarms"]
    assert "came late" in alarm["message"]


def test_batches_that_share_a_probe_or_a_plate_keep_their_alarms_and_points_apart(desk, rng):
    line = desk(limits=LIMITS, drift=False)
    for minute in range(8):
        table = wide_table({"batch": [f"R{minute % 2}"]}, [measure(12 if minute == 3 else 5, rng, lactate=2)])
        line.drop(f"{minute}.csv", table, seconds=START + 60 * minute)
    wells = {"well": ["A1", "A2", "A3"], "sample": ["s1", "s11", "s2"], "batch": ["P1", "P2", "P3"]}
    line.drop("plate.csv", wide_table(wells, [measure(level, rng, lactate=2) for level in (5, 12, 13)]))
    reports = {batch: report(line, batch) for batch in ("R0", "R1", "P1", "P2", "P3")}
    assert [batch for batch in reports if reports[batch]["alarms"]] == ["R1", "P2", "P3"]
    assert [round(point["value"]) for point in reports["R0"]["analytes"][0]["course"]] == [5] * 4
    assert not reports["P2"]["monitors"][0]["continuous"]


def test_lab_values_bring_their_bias_alarm_and_corrections_however_late(line):
    play(line, 0, *[5] * 40)
    import_lab(line, [(3, 7), (8, 7), (19.9, 7)])  # the last is nearest to B2's first result
    import_lab(line, [(3, 7.5)], "--reason", "retested")
    first, second = report(line, "B1"), report(line, "B2")
    assert (kinds(first), kinds(second), second["lab"]) == (["bias"], [], [])
    assert [(lab["value"], lab["earlier_values"], lab["disagrees"]) for lab in first["lab"]] == [
        (7.5, [7], True),
        (7, [], True),
        (7, [], True),
    ]
    [correction] = [change for change in first["changes"] if not change["routine"]]
    assert ("glucose 7 of S3 becomes 7.5" in correction["what"], correction["reason"]) == (True, "retested")
    assert "lab" not in [change["kind"] for change in second["changes"]]


def test_a_line_diverts_from_the_last_reading_that_passed_to_the_next(desk):
    line = desk(limits=LIMITS, drift=False)
    line.command("batch", "B1", "--from", at(0))
    line.command("batch", "--phase", "cleaning", "--from", at(60), "--until", at(80))
    line.command("batch", "--end", "--until", at(100))
    play(line, 0, *[5] * 10, 12, 13, *[5] * 8)
    play(line, 30, *[5] * 10)  # after an outage
    play(line, 40, *[5] * 6, change=lambda values: values / 10)  # a fouled probe
    play(line, 46, *[5] * 14)
    play(line, 80, *[5] * 20)
    record = report(line, "B1")
    assert minutes(record["out_of_specification"]) == [(10, 12)]
    assert minutes(record["unwatched"]) == [(19, 30), (39, 46)]
    assert minutes(record["divert"]) == [(9, 12), (19, 30), (39, 46), (59, 80)]
    assert "6 readings could not be judged" in record["unwatched"][1]["why"]
    assert (record["monitors"][0]["seconds_unwatched"], record["state"]) == (18 * 60, "ended")


def test_regular_bursts_are_no_lapse_but_a_missed_run_of_them_is(desk, rng):
    line = desk(limits=LIMITS, drift=False)
    line.command("batch", "B1", "--from", at(0), "--until", at(20 * 48))
    for burst in *range(20), *range(26, 48):
        times = [at(20 * burst + second / 60) for second in range(12)]
        line.drop(f"{burst}.csv", wide_table({"time": times}, [measure(5, rng, lactate=2) for _ in times]))
    assert minutes(report(line, "B1")["unwatched"]) == [(pytest.approx(380 + 11 / 60), 520)]


def test_a_stalled_batch_is_shown_against_the_golden_pace(desk):
    line = desk(drift={"target": "course"})
    for batch in range(6):
        if batch == 5:
            line.command("learn", "--from", at(-1), "--reason", "golden")
        line.command("batch", f"G{batch}", "--from", at(40 * batch))
        play(line, 40 * batch, *(3 + min(step, 30 if batch < 5 else 12) / 4 for step in range(30)))
    [analyte] = report(line, "G5")["analytes"]
    golden, last = analyte["golden"], analyte["end_value"]
    assert golden["batches"] == [f"G{batch}" for batch in range(5)]
    assert (golden["course"][-1]["value"], last["value"]) == pytest.approx((10.25, 6), abs=0.3)
    assert minutes([{"start": golden["course"][0]["time"], "end": golden["course"][-1]["time"]}])[0] == pytest.approx(
        (200, 229), abs=1
    )
    assert last["tunnel"]["hours_ahead"] < -0.1
    line.command("report", "G5", "--out", path := line.config.state / "G5.html")
    assert all(f'class="{part}" points' in path.read_text() for part in ("tunnel", "golden"))


def test_results_are_held_to_the_limits_of_their_phase_and_their_day(desk):
    line = desk(limits=LIMITS, phases={"rich": {"limits": {"glucose": {"low": 11}}}}, drift=False)
    with line.journal.transaction():
        line.journal.changes.add("ann", "config", "", line.config.model_dump(mode="json", serialize_as_any=True))
    line.command("batch", "B1", "--from", at(0))
    line.command("batch", "--phase", "rich", "--from", at(3))
    line.command("batch", "--phase", "cleaning", "--from", at(6))
    play(line, 0, 10, 10, 10, 12, 10, 12, 5)
    line.restart(limits={"glucose": {"high": 6}})
    with line.journal.transaction():
        line.journal.changes.add("ann", "config", "", line.config.model_dump(mode="json", serialize_as_any=True))
    record = report(line, "B1")
    assert minutes(record["out_of_specification"]) == [(4, 5)]
    assert round(record["analytes"][0]["end_value"]["value"]) == 12
    assert "limits.glucose.high" in record["changes"][-1]["what"]


def test_a_batch_with_no_results_was_unwatched_throughout(line):
    record = report(line, "B1")
    assert (minutes(record["unwatched"]), minutes(record["divert"])) == ([(0, 20)], [(0, 20)])
    assert "Wrote" in line.command("report", "B1", "--out", line.config.state / "empty.html")


def test_a_silence_belongs_to_the_batch_that_ran_and_to_one_that_it_left_unwatched(line):
    line.command("batch", "B3", "--from", at(40))
    play(line, 0, *[5] * 10)
    play(line, 30, *[5] * 20)
    alarms = line.recorder.monitoring.alarms
    with line.recorder.monitoring.transaction():
        alarms.raise_(AlarmKey("silence", "line"), (START + 60 * 15) * SECOND, "no reading")
        alarms.clear(AlarmKey("silence", "line"), (START + 60 * 30) * SECOND, "readings are arriving again")
    inherited = [[alarm["inherited"] for alarm in report(line, batch)["alarms"]] for batch in ("B1", "B2", "B3")]
    assert inherited == [[False], [True], []]


def test_what_retention_has_removed_is_not_called_unwatched(line):
    play(line, 0, 5, 12, *[5] * 38)
    import_lab(line, [(3, 5)])
    with line.journal.transaction():
        while line.journal.audit.prune(raw_before=11, all_before=11, sent=40) is not None:
            pass
    record = report(line, "B1")
    assert (record["analytes"][0]["results"] < 20, record["unwatched"], len(record["lab"])) == (True, [], 1)
    assert (kinds(record), "Retention" in record["notes"][0]) == (["specification"], True)


def test_a_journal_of_the_first_release_is_reported_on_as_it_is(tmp_path):
    site = shutil.copytree(ROOT / "tests" / "formats" / "1", tmp_path / "state")
    config = {"sources": {"probe": {"driver": "folder", "path": "."}}, "state": str(site)}
    config["monitors"] = {"other": {"sources": ["probe"], "analytes": {"glucose": "g/L"}}}
    (path := tmp_path / "config.yaml").write_text(json.dumps(config))
    [record] = records("report", path, "B1", "--out", tmp_path / "B1.html")
    assert "specification" in kinds(record)
    assert {analyte["analyte"] for analyte in record["analytes"]} >= {"glucose", "rich"}
    assert any("glucose" in span["analytes"] for span in record["out_of_specification"])


def test_a_review_names_its_person_and_shows_what_came_after_it(line):
    play(line, 0, *[5] * 20)
    line.command("review", "B1", "--by", "Ann Lee", "--comment", "released")
    play(line, 20, 12)
    [review] = report(line, "B1")["reviews"]
    assert (review["reviewer"], review["comment"], review["added_since"]) == ("Ann Lee", "released", [])
    assert "intact" in line.command("verify", "--head", review["audit"])
    import_lab(line, [(3, 5)])
    line.command("batch", "B1", "--rename", "B0", "--reason", "typo")
    assert report(line, "B0")["reviews"][0]["added_since"] == ["lab values", "changes"]
    assert report(line, "B2")["reviews"] == []
    assert "must not be empty" in line.refusal("review", "B2", "--by", " ")


def test_the_file_is_named_safely_and_mistakes_get_a_message(line, tmp_path):
    play(line, 0, 5)
    line.command("batch", "B1", "--rename", "../<b>1", "--reason", "x")
    output("report", line.config_path, "../<b>1", cwd=tmp_path)
    assert "&lt;b&gt;1" in (tmp_path / "_b_1.html").read_text()
    line.command("report", "B2", "--out", tmp_path / "B2.json")
    assert json.loads((tmp_path / "B2.json").read_text())["batch"] == "B2"
    assert "did you mean B2?" in line.refusal("report", "b2")
    assert "ends in .html" in line.refusal("report", "B2", "--out", line.config_path)
    assert "does not exist" in line.refusal("report", "B2", "--out", tmp_path / "no" / "B2.html")


def test_it_loads_nothing_and_prints_whole(line, page, rng):
    play(line, 0, *[5] * 18)
    line.drop(f"<img src=x>{'W' * 150}.txt", two_column(measure(12, rng, lactate=2)), seconds=START + 60 * 19)
    line.command("acknowledge", 1, "--comment", "y" * 1000)
    import_lab(line, [(3, 5), (4, 9)])
    line.command("batch", "B1", "--rename", "W" * 100, "--reason", "z" * 1000)
    line.command("review", "W" * 100, "--by", "N" * 100)
    line.command("report", "W" * 100, "--out", path := line.config.state / "report.html")

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.emulate_media(media="print")
    page.set_viewport_size({"width": int(182 * 96 / 25.4), "height": 900})  # A4, the narrower, within its margins
    assert (requests, page.locator("img, script").count()) == ([path.as_uri()], 0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("h2").all_inner_texts()[:3] == ["Exceptions", "End values", "Course"]
    for paper in "A4", "Letter":
        assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) <= 5


def test_an_assays_bound_beyond_a_limit_is_out_of_specification(desk, tmp_path):
    plate = Plate(elisa, noise=0.004, seed=0)
    plate.fill("s1", 500)
    (tmp_path / "map.csv").write_text(plate.map())
    assay = {"curve": "4pl", "analyte": "antigen", "unit": "ng/mL"}
    line = desk(None, source={"plate_map": str(tmp_path / "map.csv")}, assay=assay, limits={"antigen": {"high": 50}})
    line.command("batch", "B1", "--from", at(0))
    line.deliver(export(plate.signals))
    record = report(line, "B1")
    assert (kinds(record), record["unwatched"], record["divert"]) == (["specification"], [], [])
    assert "> 100 ng/mL" in record["out_of_specification"][0]["why"]
    assert "antigen was last > 100 ng/mL" in line.command("report", "B1", "--out", tmp_path / "B1.html")


def test_a_planned_step_between_phases_is_no_excursion_and_a_phase_may_have_no_limits(desk):
    phases = {
        "growth": {"set_points": {"glucose": 8}, "limits": {"glucose": {"low": 7, "warn_high": 9}}},
        "production": {"set_points": {"glucose": 3}, "limits": {"glucose": {"high": 4}}, "settling_minutes": 5},
        "harvest": {"limits": {"glucose": False}},
    }
    line = desk(limits=LIMITS, phases=phases, drift=False)
    line.command("batch", "B1", "--phase", "growth", "--from", at(0))
    line.command("batch", "--phase", "production", "--from", at(3))
    line.command("batch", "--phase", "harvest", "--from", at(10))
    play(line, 0, 8, 8, 8, 7, 6, 5, 3, 3, 5, 3, 14)
    record = report(line, "B1")
    assert (kinds(record), minutes(record["out_of_specification"])) == (["specification"], [(8, 9)])
    first, *_, last = record["analytes"][0]["course"]
    assert (first["lower_limit"], first["upper_warning"], last["upper_limit"]) == (7, 9, None)


@pytest.mark.parametrize(
    ("corners", "is_continuous"),
    [({0: 0, 10: 0.5, 30: 9, 40: 10}, False), ({0: 0, 4: 0, 8: 9, 40: 9}, True), ({0: 9, 10: 9, 40: 2}, True)],
    ids=["a fed-batch", "a line that starts up", "a line that runs away"],
)
def test_only_a_line_has_spans_to_divert(desk, corners, is_continuous):
    line = desk(limits=LIMITS)
    line.command("batch", "B1", "--from", at(0), "--until", at(40))
    play(line, 0, *np.interp(range(40), list(corners), list(corners.values())))
    assert bool(report(line, "B1")["divert"]) == is_continuous
