"""Starting, ending, renaming and correcting a batch, and the questions that a slip gets."""

import json
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from support.in_process import output, records, refusal
from support.spectra import measure, two_column
from titerwatch.cli import batches as command_line
from titerwatch.daemon.commands.batches import Periods, slips
from titerwatch.daemon.commands.inbox import send
from titerwatch.daemon.commands.requests import Batch
from titerwatch.daemon.maintenance.verification import verify_state
from titerwatch.daemon.times import now

START = round(time.time()) - 86400


def at(minute):
    return datetime.fromtimestamp(START + 60 * minute, UTC).isoformat()


def marked(line):
    """Return each result's batch, once it is certain that they all follow from the audit log."""
    assert verify_state(line.config.state).findings == []
    return [result.batch for result in line.results()]


def present(line):
    return Periods(line.journal, "line").at(now())


@pytest.fixture
def line(desk):
    """B103 has three results, and then B140, which should be B104, has three."""
    line = desk()
    line.command("batch", "B103", "--phase", "running", "--from", at(0))
    line.command("batch", "B140", "--phase", "feed", "--from", at(2.5))
    line.play(*[5] * 6, at=START)
    return line


def test_a_rename_touches_only_its_batch_and_keeps_the_phase(line):
    assert "needs --reason" in line.refusal("batch", "B140", "--rename", "B104")
    assert "3 results are marked again" in line.command("batch", "B140", "--rename", "B104", "--reason", "typo")
    line.play(5)
    assert marked(line) == ["B103"] * 3 + ["B104"] * 4
    assert present(line) == ("B104", "feed")
    entry = records("audit", line.config_path)[-1]["detail"]
    assert [entry[key] for key in ("action", "replaces", "batch", "reason")] == ["rename", "B140", "B104", "typo"]
    line.command("batch", "B140")  # the name is free again
    line.play(5)
    assert marked(line)[-2:] == ["B104", "B140"]
    assert [row["state"] for row in records("batches", line.config_path)] == ["ended", "ended", "running"]


def test_retyping_a_name_from_too_early_no_longer_renames_the_batch_before(line):
    question = line.refusal("batch", "B104", "--from", at(0), "--reason", "typo")
    assert "did you mean to rename B140?" in question
    assert marked(line) == ["B103"] * 3 + ["B140"] * 3


def test_a_rename_leaves_the_chart_and_its_alarm_standing(desk):
    line = desk(drift={"baseline": 30}, smoothing=5)
    line.command("batch", "typo", "--from", at(0))
    line.play(*[10] * 30, *[9] * 25, at=START)
    line.command("batch", "typo", "--rename", "B1", "--reason", "x")
    assert "typo" not in line.journal.watching.chart("line", "glucose")
    assert line.play(9, at=START + 55 * 60)[0].smoothed is not None
    assert line.alarms() == [("drift", "raised")]


def test_batches_that_files_state_are_renamed_one_at_a_time(desk, rng):
    line = desk(source={"names": "{batch}-{sample}"})
    for name in "R1-a", "R2-a", "R1-b", "R2-b":
        line.drop(f"{name}.txt", two_column(measure(5, rng)))
    line.command("batch", "R2", "--rename", "R3", "--reason", "x")
    line.command("batch", "R1", "--rename", "R2", "--reason", "x")
    line.drop("R1-c.txt", two_column(measure(5, rng)))
    assert marked(line) == ["R2", "R3", "R2", "R3", "R1"]
    assert "already" in line.refusal("batch", "R1", "--rename", "R2", "--reason", "x")
    assert "did you mean R3?" in line.refusal("batch", "r3", "--rename", "R4", "--reason", "x")


def test_an_end_takes_the_phase_with_it_and_spares_the_next_batch(line):
    assert "needs a reason" in line.refusal("batch", "B103", "--end", "--until", at(1.5))
    line.command("batch", "B103", "--end", "--until", at(1.5), "--reason", "harvested")
    assert marked(line) == ["B103", "B103", "", "B140", "B140", "B140"]
    assert [result.phase for result in line.results()][1:4] == ["running", "", "feed"]
    assert "ended at" in line.refusal("batch", "B103", "--end")
    line.command("batch", "--end", "--phase", "idle")
    assert present(line) == ("", "idle")
    assert "no batch is declared" in line.refusal("batch", "--end")
    assert "has run already" in line.refusal("batch", "B103")


def test_a_correction_takes_from_a_neighbour_only_when_that_is_confirmed(line):
    line.command("batch", "B140", "--correct", "--from", at(3.5), "--reason", "started later")
    assert marked(line) == ["B103"] * 3 + ["", "B140", "B140"]
    line.command("batch", "B103", "--correct", "--until", at(3.5), "--reason", "ran longer")
    assert marked(line) == ["B103"] * 4 + ["B140"] * 2
    earlier = "batch", "B140", "--correct", "--from", at(1.5), "--reason", "started earlier"
    assert "take that time from it?" in line.refusal(*earlier)
    assert marked(line).count("B103") == 4
    line.command(*earlier, "--yes")
    assert marked(line) == ["B103"] * 2 + ["B140"] * 4
    assert "after the start" in line.refusal("batch", "B103", "--correct", "--from", at(9), "--reason", "x")


def test_typing_the_batch_again_keeps_the_phase_and_does_not_cut_a_later_correction(line):
    line.command("batch", " B140 ")
    assert present(line) == ("B140", "feed")
    line.command("batch", "B141", "--from", at(4.5), "--reason", "declared late")
    assert present(line).batch == "B141"


def test_typing_the_batch_that_the_files_state_keeps_the_phase(desk, rng):
    line = desk(source={"names": "{batch}-{sample}"})
    line.drop("B1-a.txt", two_column(measure(5, rng)))
    line.command("batch", "--phase", "feed")
    line.command("batch", "B1")
    assert present(line) == ("B1", "feed")


def test_a_new_batch_ends_the_cleaning_though_a_phase_is_declared_ahead(line):
    line.command("batch", "--phase", "cleaning")
    line.command("batch", "--phase", "harvest", "--from", at(3000), "--yes")
    line.command("batch", "B141")
    assert present(line) == ("B141", "")
    assert Periods(line.journal, "line").at((START + 60 * 3001) * 10**6) == ("B141", "harvest")


@pytest.mark.parametrize(
    ("words", "question"),
    [
        (["--phase", "strat-up"], "did you mean 'start-up'?"),
        (["--phase", "fed"], "did you mean 'feed'?"),
        (["B 140"], "beside 'B140'"),
        (["B1O3"], "beside 'B103'"),
        (["B 141"], "did you mean 'B141'?"),
        (["B2O0"], "did you mean 'B200'?"),
        (["B141\u200b"], "cannot be seen"),
        (["cleaning"], "name of a phase"),
        (["B141", "--from", at(1500)], "in the future"),
        (["--end", "--until", at(1500)], "in the future"),
    ],
)
def test_a_slip_is_questioned_and_changes_nothing(line, words, question):
    head = line.journal.audit.head()
    assert question in line.refusal("batch", *words)
    assert line.journal.audit.head() == head
    line.command("batch", *words, "--yes")
    assert line.journal.audit.head() != head


def test_ordinary_names_are_not_questioned():
    for batch in "B105", "B104b", "B1004", "run 7", "2027-014", "golden":
        assert slips.about_name(batch, ["B103", "B104", "run 6"], []) is None
    for phase in "Start up", "feed 2", "harvest", "growth", "production", "induction", "steady", "cooling":
        assert slips.about_phase(phase, [], ["feed 1"]) is None
    assert "one of growth" in slips.about_phase("harvest", ["growth"], [])


def test_a_person_at_a_terminal_is_asked_and_a_machine_never_is(line, monkeypatch):
    monkeypatch.setattr(command_line, "sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True)))
    for answer, phase in (False, "feed"), (True, "strat-up"):
        monkeypatch.setattr(command_line.typer, "confirm", lambda *_, answer=answer, **__: answer)
        (line.command if answer else line.refusal)("batch", "--phase", "strat-up")
        assert present(line).phase == phase
    send(line.config, Batch(batch="B 140", phase="claening"))
    assert present(line) == ("B 140", "claening")


def test_each_vessel_keeps_its_batch_when_anothers_is_ended_or_renamed(tmp_path):
    monitor = {"sources": ["probe"], "analytes": {"glucose": "g/L"}, "vessels": ["R1", "R2"]}
    config = {"state": ".", "sources": {"probe": {"driver": "folder", "path": "in"}}, "monitors": {"line": monitor}}
    (path := tmp_path / "config.yaml").write_text(json.dumps(config))
    output("batch", path, "A1", "--monitor", "line.R1")
    output("batch", path, "A2", "--monitor", "line.R2")
    assert "each of A1, A2" in refusal("batch", path, "--end")
    assert "each of A1, A2" in refusal("batch", path, "A3")
    output("batch", path, "A1", "--end")
    output("batch", path, "A2", "--rename", "A3", "--reason", "typo")
    listed = [(row["monitor"], row["batch"], row["state"]) for row in records("batches", path)]
    assert listed == [("line.R1", "A1", "ended"), ("line.R2", "A3", "running")]
    assert [part["monitor"] for part in records("report", path, "A3", "--monitor", "line")[0]["monitors"]] == [
        "line.R2"
    ]


def test_a_batch_that_only_files_state_runs_until_the_next_or_its_end(desk, rng):
    def states():
        return [json.loads(row)["state"] for row in line.command("batches", "--json").splitlines()]

    line = desk(source={"names": "{batch}-{sample}"})
    for name in "B1-a", "B2-a":
        line.drop(f"{name}.txt", two_column(measure(5, rng)))
    assert states() == ["ended", "running"]
    assert json.loads(line.command("report", "B2", "--json"))["state"] == "running"
    line.command("batch", "B2", "--end")
    assert states() == ["ended", "ended"]
