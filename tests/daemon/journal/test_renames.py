"""The record stays whole when a source, a monitor or an analyte gets another name."""

import csv
import shutil
import time
from datetime import UTC, datetime

import numpy as np
import pytest
import urllib3

from support.in_process import output, records
from support.spectra import AXIS, measure, training_set, two_column
from titerwatch.daemon.commands.renaming import follow_renames
from titerwatch.daemon.config.file import load_config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.maintenance.verification import breaks
from titerwatch.daemon.monitoring.book import usual_priority
from titerwatch.daemon.report.building import batch_report
from titerwatch.drivers.simulators import vaccine_line as plant
from titerwatch.drivers.transport.packets import Header, start_of
from titerwatch.simulation.qualify.influxd import free_port
from titerwatch.simulation.qualify.waiting import wait_for
from titerwatch.workflows.explain import explain

FOLDER = {"driver": "folder", "path": "incoming", "quiet_seconds": 0.2, "scan_seconds": 0.1}


@pytest.fixture
def journal(tmp_path):
    with Journal.open(tmp_path) as journal, journal.transaction():
        journal.changes.add("ann", "config", "", {"sources": {}, "monitors": {}})
        yield journal


def folder(path, **keys):
    return {"driver": "folder", "path": path, **keys}


def configure(journal, **sources):
    """Put a config on record, and return the renames that are found."""
    before = len(journal.changes.of_kind("rename"))
    journal.changes.add("ann", "config", "", {"sources": sources, "monitors": {}})
    follow_renames(journal, "ann", usual_priority)
    return {change.detail["from"]: change.detail["to"] for change in journal.changes.of_kind("rename")[before:]}


def renames(line):
    with JournalReader.open(line.state) as journal:
        return [
            (change.detail["from"], change.detail["to"]) for change in journal.changes.all() if change.kind == "rename"
        ]


def findings(line):
    with JournalReader.open(line.state) as journal, journal.snapshot():
        return list(breaks(line.state, journal))


def test_a_rename_is_a_new_name_for_the_same_driver_and_place(journal):
    serial = {"driver": "line", "port": "/dev/ttyS0"}
    assert configure(journal, a=folder("/a"), s=serial) == {}
    assert configure(journal, b=folder("/x/../a", scan_seconds=5), t=serial | {"driver": "ocean"}) == {"a": "b"}
    assert configure(journal, b=folder("/a"), c=folder("/a")) == {}, "the old name is still there"
    assert configure(journal, d=folder("/d")) == {}
    assert configure(journal, c=folder("/a")) == {}, "it is back under its own name"
    assert configure(journal, e=folder("/d")) == {"d": "e"}, "it was left out for a while"
    assert configure(journal, t=folder("/p", pattern="*.txt"), u=folder("/p", pattern="*.spc")) == {}
    both = configure(journal, v=folder("/p", pattern="*.spc"), w=folder("/p", pattern="*.txt"))
    assert both == {"t": "w", "u": "v"}


def test_a_name_that_is_given_up_and_used_again_is_another_source(journal):
    configure(journal, a=folder("/1"))
    configure(journal, b=folder("/1"))
    configure(journal, c=folder("/1"), a=folder("/2"))
    second = journal.source_names().first("a")
    configure(journal, c=folder("/1"), d=folder("/2"))
    assert (journal.source_names().first("c"), journal.source_names().first("d")) == ("a", second)
    assert len({journal.source_names().first(name) for name in "abcd"}) == 4
    assert configure(journal, a=folder("/1"), d=folder("/2")) == {"c": "a"}
    assert journal.source_names().first("a") == "a"


@pytest.mark.long
def test_a_renamed_source_keeps_its_files_spool_and_checks(line, rng):
    def named(probe, stream):
        standard = {"name": "styrene*", "spectrum": "good.txt"}
        sources = {probe: FOLDER | {"standard": standard}, stream: {"driver": "stream", "address": address}}
        return line.configure(monitor={"sources": [probe, stream]}, sources=sources)

    address = f"tcp://127.0.0.1:{free_port()}"
    (line.folder / "good.txt").write_bytes(styrene := two_column(measure(10, rng)))
    line.drop("styrene.txt", styrene)
    named("probe", "feed").start().results(1)
    line.play(5, 6)
    named("raman", "feed")
    output("reload", line.config)
    assert [(result.source, result.quality) for result in line.play(7)] == [("raman", "good")]
    line.stop()

    packet = start_of(Header(sender="plc", sequence=1, axis=AXIS.tolist(), values=measure(8, rng).tolist()))
    (line.state / "spool" / "feed" / f"{time.time_ns()}-0.sent").write_bytes(packet)
    for file in line.incoming.iterdir():  # so that the ledger does not know them, and their identities must
        file.touch()
    named("line 1", "sender").start().results(5)
    assert [(result.source, result.quality) for result in line.play(9)] == [("line 1", "good")]
    assert [result.source for result in line.results()] == ["probe"] * 3 + ["raman", "sender", "line 1"]
    assert sorted(renames(line)) == [("feed", "sender"), ("probe", "raman"), ("raman", "line 1")]
    with JournalReader.open(line.state) as journal:
        assert "p0004.txt" in journal.files.taken("line 1")
        assert (
            journal.files.taken("raman"),
            len(journal.checks.of_source("line 1")),
            journal.checks.of_source("probe"),
        ) == ({}, 1, [])
        assert len(list(journal.results.since_last_pass("line 1"))) == 4
    assert findings(line) == []


@pytest.mark.long
def test_a_spectrum_that_waits_finds_its_partner_after_a_rename(line, rng):
    def named(source, monitor):
        sources = {source: FOLDER, "reader": FOLDER | {"path": "plates"}}
        paired = {"sources": {"raman": source, "absorbance": "reader"}, "model": "model.onnx"}
        return line.configure(sources=sources, monitors={monitor: paired})

    def waiting(monitor):
        with JournalReader.open(line.state) as journal:
            return journal.gathered.waiting(monitor)

    (line.folder / "plates").mkdir()
    tables = plant.titer_tables(np.linspace(1e5, 7e5, 20), rng)
    for name, content in zip(("raman", "absorbance"), tables, strict=True):
        (line.folder / f"{name}.csv").write_bytes(content)
    words = "raman=raman.csv", "absorbance=absorbance.csv", "--trim", "raman=900:1100", "--trim", "absorbance=:400"
    output("train", *words, "--target", "titer", "--method", "pls", "--out", "fused.onnx", cwd=line.folder)
    shutil.copy(line.folder / "fused.onnx", line.folder / "model.onnx")
    named("probe", "line").start().drop("plate7_A1.txt", plant.wire_text(plant.raman_spectrum(4e5, rng)))
    wait_for(lambda: waiting("line"), "the spectrum to wait")
    line.stop()

    plate = plant.mars_scan({"A01": plant.absorbance_spectrum(4e5, rng)}, datetime.now(UTC))
    line.drop("plate7.csv", plate, "plates")
    [result] = named("microscope", "reactor").start().results(1)
    assert (result.monitor, result.source, result.instruments) == ("reactor", "probe", ["raman", "absorbance"])
    with JournalReader.open(line.state) as journal:
        assert explain(load_config(line.config), journal, result.id)["agrees"]
    assert (waiting("reactor"), findings(line)) == ([], [])


def test_a_renamed_monitor_keeps_its_batch_promotion_limits_and_history(line, fit, rng):
    monitor = {"sources": ["probe"], "model": "model.onnx", "drift": {"baseline": 20}}
    line.configure(monitors={"line": monitor}).start()
    fit(*training_set(rng), unit=["g/L"])
    output("model", "promote", line.config, line.folder / "out.onnx", "--reason", "validated")
    output("batch", line.config, "B1", "--phase", "running")
    *earlier, before = line.play(*[5] * 22)
    line.stop()

    line.configure(monitors={"reactor": monitor}, web={"port": free_port()}).start()
    [after] = line.play(5)
    assert "is monitored" in line.status()["charts"][0]["drift"]
    assert (after.monitor, after.batch, after.phase, after.model) == ("reactor", "B1", "running", before.model)
    assert (renames(line), findings(line)) == ([("line", "reactor")], [])
    with JournalReader.open(line.state) as journal:
        report = batch_report(load_config(line.config), journal, "B1")
        assert explain(load_config(line.config), journal, before.id)["agrees"]
    assert [(analyte.monitor, analyte.results) for analyte in report.analytes] == [("reactor", 23)]
    assert "23 results" in output("batch", line.config, "B1", "--rename", "B2", "--reason", "typo")
    assert findings(line) == []
    exported = urllib3.request("GET", f"{line.status()['page']}/api/export?start=0").data.decode("utf-8-sig")
    assert sorted(row["monitor"] for row in csv.DictReader(exported.splitlines())) == ["line"] * 22 + ["reactor"]
    rescored = records("reprocess", line.folder / "model.onnx", line.config, "--out", line.folder / "again.sqlite")
    assert [row["old_id"] for row in rescored] == [result.id for result in (*earlier, before, after)]


def test_an_analyte_that_is_no_longer_watched_keeps_its_history(line, fit, rng):
    line.start().play(5, 6, at=(start := time.time() - 600))
    (sheet := line.folder / "lab.csv").write_text("sample,glucose\np0001,5.1\n")
    output("lab", line.config, sheet)
    line.stop()
    columns, rows = training_set(rng)
    fit(columns | {"sugar": columns["glucose"]}, rows, target=["sugar"])
    shutil.copy(line.folder / "out.onnx", line.folder / "model.onnx")
    line.start().play(7)

    since = time.strftime("%Y-%m-%d %H:%M", time.localtime(start - 60))
    assert "3 results are marked again" in output("batch", line.config, "B1", "--from", since, "--reason", "late")
    assert findings(line) == []
    with JournalReader.open(line.state) as journal:
        assert [result.analyte for result in journal.results.between("line")] == ["glucose", "glucose", "sugar"]
        assert (journal.watching.analytes("line"), journal.results.analytes("line")) == (
            ["sugar"],
            ["glucose", "sugar"],
        )
        report = batch_report(load_config(line.config), journal, "B1")
    assert [lab.analyte for lab in report.lab] == ["glucose"]


def test_a_renamed_monitor_keeps_its_alarms_standing_and_its_chart_going(line):
    monitor = {
        "sources": ["probe"],
        "model": "model.onnx",
        "drift": {"baseline": 20},
        "limits": {"glucose": {"high": 9}},
    }
    line.configure(monitors={"line": monitor}).start().play(*[5] * 22, *[10] * 12)
    line.stop()
    line.configure(monitors={"reactor": monitor}).start()
    standing = {("drift", "reactor"), ("specification", "reactor")}
    assert {(alarm["kind"], alarm["subject"]) for alarm in line.status()["alarms"]} == standing
    events = line.alarms()
    line.play(10)
    assert line.alarms() == events
