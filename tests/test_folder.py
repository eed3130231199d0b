"""The folder source, through a running daemon."""

import os
import shutil
import time

from support.command import output
from support.spectra import measure, two_column, wdf, wide_table
from support.waiting import wait_for


def samples(line, count):
    """Everything stored once there are `count`, after a last file has shown that nothing more is on its way."""
    line.results(count)
    (line.incoming / "last.txt").write_text("1 1\n2 2\n3 3\n")
    wait_for(lambda: line.results(1)[-1].sample == "last", "the last file")
    return [result.sample for result in line.results()[:-1]]


def test_each_file_is_taken_once_across_restarts_and_left_as_it_was(line, rng):
    for number in (10, 2, 1):
        os.utime(line.drop(f"old{number}.txt", two_column(measure(5, rng))), (1e9, 1e9))
    line.start().drop("live.txt", two_column(measure(5, rng)))
    line.results(4)
    line.stop()
    line.drop("while-down.txt", two_column(measure(5, rng)))
    (line.incoming / "old2.txt").touch()
    before = {path: (path.read_bytes(), path.stat().st_ctime_ns) for path in line.incoming.iterdir()}
    assert samples(line.start(), 5) == ["old1", "old2", "old10", "live", "while-down"]
    assert {path: (path.read_bytes(), path.stat().st_ctime_ns) for path in before} == before
    assert len(list(line.incoming.iterdir())) == len(before) + 1


def test_a_rename_or_a_formats_own_proof_needs_no_quiet_period(line, rng):
    line.configure({"quiet_seconds": 1000}).start()
    (line.incoming / "waits.txt").write_bytes(two_column(measure(5, rng)))
    (line.incoming / "running.wdf").write_bytes(wdf([measure(5, rng)], status="Incomplete"))
    (line.incoming / "proven.wdf").write_bytes(wdf([measure(5, rng)]))
    (line.incoming / "renamed.txt.part").write_bytes(two_column(measure(5, rng)))
    (line.incoming / "renamed.txt.part").rename(line.incoming / "renamed.txt")
    line.drop("moved-in.txt", two_column(measure(5, rng)))
    assert [result.sample for result in line.results(3)] == ["proven", "renamed", "moved-in"]


def test_a_slow_writer_is_waited_for(line, rng):
    line.start()
    content = two_column(measure(5, rng))
    with (line.incoming / "held.txt").open("wb", buffering=0) as held:
        held.write(content[:2000])
        for start in range(0, len(content), 300):  # for longer than the quiet period, in all
            with (line.incoming / "appended.txt").open("ab") as file:
                file.write(content[start : start + 300])
            time.sleep(0.06)
        held.write(content[2000:])
    assert sorted(samples(line, 2)) == ["appended", "held"]
    assert len({result.value for result in line.results()[:2]}) == 1


def test_identity_is_name_position_and_data(line, rng):
    line.start()
    rows, first = [measure(5, rng) for _ in range(3)], two_column(measure(5, rng))
    steps = [
        ("a.txt", first, 1),
        ("b.txt", first, 2),
        ("a.txt", two_column(measure(9, rng)), 3),
        ("log.csv", wide_table({"sample_id": ["r1", "r2"]}, rows[:2]), 5),
        ("log.csv", wide_table({"sample_id": ["r1", "r2", "r3"]}, rows), 6),
    ]
    for name, content, count in steps:
        line.drop(name, content)
        line.results(count)
    assert samples(line, 6) == ["a", "b", "a", "r1", "r2", "r3"]


def test_subfolders_patterns_and_odd_names(line, rng):
    line.configure({"pattern": "*.txt"}).start()
    content = two_column(measure(5, rng))
    (line.incoming / "day 1").mkdir()
    os.mkfifo(line.incoming / "pipe.txt")
    for name in ["day 1/A.TXT", os.fsdecode(b"caf\xe9.txt"), "notes.md", ".hidden.txt", "~$lock.txt"]:
        line.drop(name, content)
    assert sorted(samples(line, 2)) == ["A", "caf?"]
    assert line.status()["unread_files"] == 0


def test_unreadable_files_are_shown_with_their_cause_until_they_are_mended(line, rng):
    line.start()
    whole = wdf([measure(5, rng)])
    line.drop("notes.txt", b"Remember to clean the probe\n")
    line.drop("cut.wdf", whole[:900] + bytes(len(whole) - 900))
    line.drop("fine.txt", two_column(measure(5, rng)))
    assert [result.sample for result in line.results(1)] == ["fine"]
    shown = output("status", line.config)
    assert "notes.txt: unknown format" in shown
    assert "cut.wdf: is cut short" in shown
    (line.incoming / "cut.wdf").write_bytes(whole)
    assert line.results(2)[1].sample == "cut"
    assert [file["name"] for file in line.status()["problem_files"]] == ["notes.txt"]


def test_a_folder_that_vanishes_is_an_alarm_and_its_old_files_are_not_new(line, rng):
    line.start().drop("before.txt", two_column(measure(5, rng)))
    line.results(1)
    shutil.copytree(line.incoming, line.folder / "away")
    shutil.rmtree(line.incoming)
    wait_for(lambda: line.alarms() == [("source", "raised")], "the alarm")
    (line.folder / "away").rename(line.incoming)
    line.drop("after.txt", two_column(measure(5, rng)))
    assert samples(line, 2) == ["before", "after"]
    wait_for(lambda: line.alarms()[-1] == ("source", "cleared"), "the alarm to clear")


def test_files_that_arrive_during_the_start_stay_in_order(line, rng):
    line.configure({"quiet_seconds": 1}).drop("0.txt", two_column(measure(5, rng)))
    line.start()
    for number in range(1, 40):
        line.drop(f"{number}.txt", two_column(measure(5, rng)))
        time.sleep(0.05)
    assert [(result.sample, result.late) for result in line.results(40)] == [(str(n), False) for n in range(40)]


def test_archiving_adds_no_results(line, rng):
    (line.incoming / "today").mkdir()
    line.configure({"pattern": ".txt", "exclude": "rejects/*"}).start().drop("today/a.txt", two_column(measure(5, rng)))
    line.results(1)
    (line.incoming / "today").rename(line.incoming / "2027-01-02")
    (line.incoming / "rejects").mkdir()
    line.drop("rejects/b.txt", two_column(measure(5, rng)))
    assert samples(line, 1) == ["a"]


def test_a_writer_that_pauses_inside_a_number_is_waited_for(line, rng):
    content = two_column(measure(5, rng))
    (line.incoming / "paused.txt").write_bytes(content[:-6])
    assert samples(line.start(), 0) == []
    (line.incoming / "paused.txt").write_bytes(content)
    assert line.results(2)[1].sample == "paused"


def test_a_run_of_unreadable_files_is_an_alarm(line, rng):
    line.start()
    for number in range(5):
        line.drop(f"{number}.xml", b"<spectrum/>")
    line.drop("fine.txt", two_column(measure(5, rng)))
    line.results(1)
    assert line.alarms() == [("unreadable", "raised"), ("unreadable", "cleared")]
