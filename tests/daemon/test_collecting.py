"""A monitor with no model stores spectra, watches its instrument, and goes on once it has a model."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest
from asyncua import ua
from asyncua.sync import Client
from playwright.sync_api import expect

from support.browser import visit
from support.in_process import output, records, refusal
from support.spectra import AXIS, measure, two_column
from titerwatch.daemon.report.building import batch_report
from titerwatch.daemon.status import read_collections
from titerwatch.simulation.qualify.influxd import free_port
from titerwatch.simulation.qualify.waiting import wait_for

ANALYTES = {"glucose": "g/L"}


def test_a_daemon_collects_and_is_given_a_model_by_a_reload(line):
    line.configure(monitor={"model": None, "analytes": ANALYTES, "silence_seconds": 1})
    assert "0 spectra, 0 lab value(s) of glucose" in output("check", line.config)
    for name in ("first", "second"):
        output("sampled", line.config, name)
    collected = line.start().play(5, 10, 15)
    assert {(result.value, result.quality, result.sound) for result in collected} == {(None, "bad", True)}
    (sheet := line.folder / "lab.csv").write_text("sample,glucose\nfirst,5.2\n")
    assert [record["value"] for record in records("lab", line.config, sheet)] == [5.2]
    assert line.status()["collecting"] == {"line": {"spectra": 3, "lab_values": {"glucose": 1}, "awaited": 1}}
    assert "3 spectra, 1 lab value(s) of glucose" in output("status", line.config)
    wait_for(lambda: ("silence", "raised") in line.alarms(), "the silence")

    output("reload", line.configure(monitor={"analytes": ANALYTES}).config)
    [result] = line.play(10)
    assert (result.quality, result.value, line.status()["collecting"]) == ("good", pytest.approx(10, abs=1), {})
    assert "no earlier model" in refusal("model", "rollback", line.config, "--reason", "x")
    assert records("explain", line.config, 1)[0]["model"]["file"] is None
    assert "intact" in output("verify", line.config)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (np.zeros_like, "flat"),
        (lambda values: np.minimum(values, 1500), "saturated"),
        (lambda values: measure(5, np.random.default_rng(0)), "frozen"),
    ],
)
def test_a_faulty_instrument_raises_an_alarm(desk, change, fault):
    line = desk(
        None, analytes=ANALYTES, limits={"glucose": {"low": 1}}, controls={"name": "QC*", "low": 1}, smoothing=3
    )
    line.play(*[5] * 12)
    assert line.alarms() == []
    line.play(*[5] * 9, change=change)
    assert fault in line.standing()["suspect", ""].message
    line.play(*[5] * 8)
    assert line.alarms() == [("suspect", "raised"), ("suspect", "cleared")]


def test_channels_that_always_saturate_at_an_end_of_the_axis_are_no_fault(desk):
    [result] = desk(None, analytes=ANALYTES).play(5, change=lambda values: np.where(AXIS < 450, 65535, values))
    assert result.sound


def test_two_instruments_and_batches(desk, rng, tmp_path):
    line, start = desk(None, sources=["raman", "plates"], analytes=ANALYTES), time.time() - 7200
    line.command("batch", "B1", "--from", datetime.fromtimestamp(start - 1, UTC).isoformat())
    line.drop("s1.txt", two_column(measure(5, rng)), source="raman", seconds=start)
    line.drop("s1.txt", two_column(measure(5, rng)[:50], AXIS[:50]), source="plates", seconds=start + 3600)
    (sheet := tmp_path / "lab.csv").write_text("sample,glucose\ns1,5.2\n")
    line.command("lab", sheet)
    assert "2 spectra, 1 lab value(s)" in read_collections(line.config)["line"].describe()
    report = batch_report(line.config, line.journal, "B1")
    assert ([analyte.results for analyte in report.analytes[:2]], report.lab[0].predicted) == ([1, 1], None)
    assert "no model yet" in report.unwatched[0].why
    assert "no model yet" in line.refusal("learn", "--reason", "x")


@pytest.mark.parametrize(
    ("monitor", "fix"),
    [
        ({"model": None}, "give `analytes: {NAME: UNIT}`"),
        ({"model": None, "analytes": ["glucose"]}, "as {glucose: g/L}"),
        ({"model": None, "analytes": ANALYTES, "limits": {"glucos": {"low": 1}}}, "did you mean glucose"),
        ({"analytes": {"glucose": "mM"}}, "the model gives it in g/L, not in mM"),
    ],
)
def test_a_mistake_names_its_fix(line, monitor, fix):
    assert fix in refusal("check", line.configure(monitor=monitor).config)


def test_the_page_and_opc_ua_show_what_is_collected(line, page):
    port = free_port()
    line.configure(monitor={"model": None, "analytes": ANALYTES}, web={"port": 0}, opcua={"port": port})
    line.start().play(5, 6)
    (sheet := line.folder / "lab.csv").write_text("sample,glucose\np0001,5.2\n")
    output("lab", line.config, sheet)
    visit(page, line.status()["page"], "trends")
    expect(page.locator(".drift")).to_contain_text("2 spectra, 1 lab value(s)")
    expect(page.locator(".verdict")).to_have_text("Collected, with no model yet")
    expect(page.locator("canvas").first).to_be_visible()
    assert page.locator(".bad").count() == 0
    with Client(f"opc.tcp://127.0.0.1:{port}") as session:
        namespace = session.get_namespace_index("urn:titerwatch")
        spectra, lab_values, value = (
            session.get_node(ua.NodeId(f"line/{path}", namespace))
            for path in ("Spectra", "glucose/LabValues", "glucose/Value")
        )
        wait_for(lambda: (spectra.read_value(), lab_values.read_value()) == (2, 1), "the counts")
        assert value.read_data_value(False).StatusCode.name == "BadNoData"
