"""A watched folder of a lab's exports, in a real daemon."""

import time
from datetime import UTC, datetime

import psutil
import pytest

from support.in_process import output
from support.lab_exports import flex2, flex2_row
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.simulation.qualify.waiting import wait_for

START = time.time() // 60 * 60 - 86400


def stamp(minutes):
    return datetime.fromtimestamp(START + 60 * minutes, UTC).isoformat()


def values(line):
    with JournalReader.open(line.state) as journal:
        return [lab.value for lab in journal.lab.standing("line", "glucose")]


def lab_alarm(line):
    return next(
        (alarm["message"] for alarm in line.status()["alarms"] if alarm["kind"] == "lab" and not alarm["cleared"]), ""
    )


@pytest.fixture
def exports(line):
    (folder := line.folder / "exports").mkdir()
    return folder


def test_a_growing_sheet_gives_each_value_once_and_never_half_of_one(line, exports):
    line.configure(lab={"folders": {"bench": {"path": "exports", "quiet_seconds": 1}}})
    sheet = exports / "bench.csv"
    sheet.write_text(f"sample,time,glucose\nS1,{stamp(0)},4.5\nS2,{stamp(1)},1")
    line.start()
    wait_for(lambda: values(line), "the whole line")
    assert values(line) == [4.5]
    with sheet.open("a") as file:
        file.write("2.5\n")
    wait_for(lambda: len(values(line)) == 2, "the rest")
    assert (values(line), line.alarms()) == ([4.5, 12.5], [])
    assert not [region for region in psutil.Process(line.process.pid).memory_maps() if "llvmlite" in region.path]


@pytest.mark.long
def test_what_cannot_be_used_raises_the_alarm_until_it_is_mended(line, exports):
    line.configure(lab={"folders": {"nova": {"path": "exports", "quiet_seconds": 0.2}}}).start()
    line.drop("first.csv", flex2(flex2_row(stamp(0), "S1", 4.5)).encode(), "exports")
    wait_for(lambda: values(line) == [4.5], "the first export")

    changed = flex2(flex2_row(stamp(0), "S1", 5.5), flex2_row(stamp(9), "S2", 3))
    again = line.drop("again.csv", changed.encode(), "exports")
    wait_for(lambda: "corrects glucose 4.5" in lab_alarm(line), "the alarm")
    assert values(line) == [4.5, 3]
    output("lab", line.config, again, "--reason", "measured again")
    wait_for(lambda: not lab_alarm(line), "the correction to clear the alarm")

    line.drop("old.csv", flex2(flex2_row(stamp(0), "S1", 4.5), flex2_row(stamp(20), "S3", 2)).encode(), "exports")
    junk = line.drop("notes.txt", b"Calibrated on Tuesday\n", "exports")
    wait_for(lambda: "1 file(s) cannot be used in full; notes.txt" in lab_alarm(line), "the alarm")
    assert values(line) == [5.5, 3, 2]
    assert "notes.txt" in output("status", line.config)

    line.stop()
    junk.unlink()
    line.start()
    wait_for(lambda: not lab_alarm(line), "the removal to clear the alarm")
    exports.rename(line.folder / "gone")
    wait_for(lambda: "cannot list" in lab_alarm(line), "the alarm about the folder")
    assert values(line) == [5.5, 3, 2]


@pytest.mark.long
def test_each_value_goes_to_its_own_vessel_and_one_of_none_raises_the_alarm(line, exports):
    def of_vessels():
        with JournalReader.open(line.state) as journal:
            return [[lab.value for lab in journal.lab.standing(f"line.{name}", "glucose")] for name in ("R1", "R2")]

    rows = ("a", 1, "R1"), ("R2-D3", 2, ""), ("other", 3, "R9"), ("tube", 4, "")
    line.configure(monitor={"vessels": ["R1", "R2"]}, lab={"folders": {"nova": {"path": "exports"}}}).start()
    line.drop("day.csv", flex2(*(flex2_row(stamp(0), *row) for row in rows)).encode(), "exports")
    wait_for(lambda: "does not say which vessel" in lab_alarm(line), "the alarm")
    assert of_vessels() == [[1], [2]]
