"""A real daemon as the client of a real asyncua server, which stands in for the control system."""

import csv
import math
import time

import pytest

from support.certificates import make_certificate
from support.in_process import output, records, refusal
from titerwatch.core.text.names import sample_key
from titerwatch.daemon.commands.lab.grab_samples import sampling_times
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.outputs.influxdb.points import _result_point
from titerwatch.daemon.plant.pace import LEAST_SECONDS
from titerwatch.daemon.times import EVER
from titerwatch.simulation.qualify.waiting import wait_for

HANDSHAKE = {"Value": ("Float", -1.0), "QualityCode": ("Int16", 0), "Counter": ("UInt16", 0)}


def tags(prefix, *names):
    return {f"{prefix}/{name}": f"ns=2;s={name}" for name in names}


def standing(line):
    return {alarm["kind"]: alarm["message"] for alarm in line.status()["alarms"]}


def temperatures(line):
    with JournalReader.open(line.state) as journal:
        return [point.value for point in journal.variables.between("line", "T", 0, EVER)]


def samples(line):
    with JournalReader.open(line.state) as journal:
        return sampling_times(journal, "line")


def period(line):
    monitor = line.status()["monitors"]["line"]
    return monitor["batch"], monitor["phase"]


def test_it_reads_the_plant_and_writes_only_what_is_current(line, control_system):
    inputs = {"T": ("Float", 36.6), "Batch": ("String", "B1  "), "Phase": ("Int32", 2), "Sampled": ("UInt32", 7)}
    extras = dict.fromkeys(("Low", "High", "Forecast"), ("Double", -1.0))
    dcs = control_system(**inputs, **HANDSHAKE, **extras, Watchdog=("Byte", 0))
    dcs.plain |= {"Low", "Forecast"}
    dcs.deaf.add("High")
    write = tags("line/glucose", *HANDSHAKE, *extras) | {"line/Watchdog": "nsu=urn:dcs;s=Watchdog"}
    plant = {"url": dcs.url, "read": tags("line", *inputs), "write": write, "phases": {2: "growth"}}
    line.configure(plant=plant | {"alarm_after_seconds": 0.1}, monitor={"silence_seconds": 600}).start()
    wait_for(lambda: period(line) == ("B1", "growth") and dcs.value("QualityCode") == 32, "the first exchange")
    assert (dcs.status("Value"), dcs.value("Watchdog"), samples(line)) == ("BadWaitingForInitialData", 0, {})

    before = time.time()
    for count in (1, 2):  # which set a slow pace
        line.play(5, at=before - 300 + 100 * count)
        wait_for(lambda count=count: dcs.value("Counter") == count, "an earlier result")
    dcs.set("T", 37.0)
    dcs.set("Sampled", 8, seconds=(drawn := time.time()))
    wait_for(lambda: temperatures(line) == [36.6, 37.0] and samples(line), "the changes")
    assert samples(line)["8"] / 1e6 == pytest.approx(drawn, abs=1e-3)
    [first], [second] = line.play(5, at=before), line.play(6)
    assert [record["variables"] for record in records("results", line.config)][2:] == [{"T": 36.6}, {"T": 37.0}]
    exported = csv.DictReader(output("results", line.config, "--csv").splitlines())
    assert [row["variable_T"] for row in exported] == ["", "", "36.6", "37.0"]
    assert (first.batch, _result_point(second, "").fields["variable_T"]) == ("B1", 37.0)
    wait_for(lambda: dcs.value("Counter") == 4 and dcs.value("Watchdog"), "the second result")
    assert (dcs.value("Value"), dcs.value("Low")) == (pytest.approx(second.value), second.low)
    assert math.isnan(dcs.value("Forecast"))  # and not an earlier batch's, under a good quality
    assert dcs.data("Value").SourceTimestamp.timestamp() == second.acquired / 1e6

    dcs.writes.clear()
    line.play(9, at=before - 30)  # late
    line.play(9, change=lambda values: values / 10)  # bad
    wait_for(lambda: dcs.value("Counter") == 6, "the bad result")
    [good] = line.play(7)
    wait_for(lambda: dcs.value("Counter") == 7, "the good result")
    written = list(dict.fromkeys((write.tag, write.value, write.status) for write in dcs.writes))
    written = written[written.index(("QualityCode", 16, "Good")) :]
    assert {value for tag, value, _ in written if tag == "Low"} == {good.low}
    assert {value for tag, value, _ in written if tag == "High"} == {good.high}
    assert [status for tag, _, status in written if tag == "Value"] == ["BadSensorFailure", "Good"]
    order = [write.tag for write in dcs.writes if write.tag in HANDSHAKE]
    assert order[-3:] == ["Value", "QualityCode", "Counter"]

    dcs.refusing.add("Value")
    dcs.set("T", 0.0, "BadSensorFailure")
    wait_for(lambda: "has the status BadSensorFailure" in standing(line).get("tag", ""), "the variable's alarm")
    [unwritten] = line.play(8)
    wait_for(lambda: "ns=2;s=Value refused a write (BadOutOfRange)" in standing(line).get("tag", ""), "its alarm")
    assert (dcs.value("QualityCode"), dcs.value("Counter"), unwritten.variables) == (24, 7, {})
    dcs.refusing.clear()
    dcs.set("T", 37.0)
    wait_for(lambda: dcs.value("Counter") == 8 and "tag" not in standing(line), "the retry")
    assert dcs.value("QualityCode") == 192

    dcs.stop()
    wait_for(lambda: "link" in standing(line), "the link's alarm")
    dcs.set("Batch", "B2")
    [during] = line.play(8)
    assert (during.batch, during.variables) == ("B1", {})
    wait_for(lambda: time.time() > during.acquired / 1e6 + 2, "a change that is no longer prompt")
    dcs.start()
    wait_for(lambda: "link" not in standing(line) and period(line) == ("B2", "growth"), "the link")
    assert line.results()[-1].batch == "B2"
    wait_for(lambda: dcs.value("QualityCode") == 192, "the value")
    line.stop()
    assert (dcs.status("Value"), dcs.value("QualityCode")) == ("BadNoCommunication", 68)
    assert "intact" in output("verify", line.config)


def test_check_tries_every_tag_and_trusts_only_the_right_certificate(line, control_system, monkeypatch):
    security = make_certificate(line.folder, "dcs", "urn:dcs")
    make_certificate(line.folder, "line", "urn:titerwatch:client", "DER")
    dcs = control_system(security, Name=("String", "x"), T=("Float", 1.0), Many=("Float", [1.0]), Fixed=("Float", 1.0))
    dcs.lock("Fixed")
    monkeypatch.setenv("DCS", "secret")
    files = {"certificate": "line.crt", "private_key": "line.key", "trusted": "dcs.crt"}
    plant = {"url": dcs.url, "username": "line", "secret_env": "DCS", "read": tags("line", "T"), **files}
    assert "is in order" in output("check", line.configure(plant=plant).config)

    def mistakes(**keys):
        return refusal("check", line.configure(plant=plant | keys).config)

    write = {"line/glucose/Value": "ns=2;s=Fixed", "line/Batch": "ns=2;s=T", "line/glucoze/Low": "ns=2;s=Name"}
    read = tags("line", "Name", "Many", "Gone") | tags("lime", "T") | {"line/glucoze/SetPoint": "ns=2;s=T"}
    found = mistakes(read=read, write=write)
    for mistake in (
        "plant.read.line/Name: ns=2;s=Name is of the type String; name a tag with a number",
        "ns=2;s=Many is an array",
        "ns=2;s=Gone does not exist",
        "plant.read.lime/T: there is no monitor lime",
        "plant.read.line/glucoze/SetPoint: line has no analyte glucoze",
        "ns=2;s=Fixed may not be written",
        "ns=2;s=T is of the type Float; name a tag with a text",
        "plant.write.line/glucoze/Low: there is no such node; did you mean line/glucose/Low",
    ):
        assert mistake in found
    assert "'CN=dcs', with the thumbprint" in mistakes(trusted="line.crt")
    assert "dcs.key is not the key of" in mistakes(private_key="dcs.key")
    monkeypatch.setenv("DCS", "wrong")
    assert "it answered BadUserAccessDenied" in mistakes()
    dcs.stop()
    assert "connection refused" in mistakes()
    assert not dcs.writes


@pytest.mark.long
def test_twenty_restarts_of_the_server_miss_no_change_and_write_nothing_stale(line, control_system):
    inputs = {"Batch": ("String", ""), "Sampled": ("String", "")}
    dcs = control_system(**inputs, **HANDSHAKE)
    plant = {"url": dcs.url, "read": tags("line", *inputs), "write": tags("line/glucose", *HANDSHAKE)}
    line.configure(plant=plant, monitor={"silence_seconds": 3}).start()
    wait_for(lambda: dcs.value("QualityCode") == 32, "the first exchange")
    drawn = {}
    for number in range(20):
        dcs.stop()
        for name, (_, blank) in HANDSHAKE.items():  # as a server that keeps no written value
            dcs.set(name, blank)
        dcs.writes.clear()
        if number != 7:  # once, it only shows the same again
            dcs.set("Batch", batch := f"B{number}")
            dcs.set("Sampled", f"s{number}", seconds=drawn.setdefault(sample_key(f"s{number}"), time.time()))
        line.play(3)  # is never the latest once the server is back
        [latest] = line.play(8 + number / 2, change=lambda values, n=number: values / (10 if n % 4 == 1 else 1))
        if is_stale := number % 4 == 3:
            wait_for(lambda result=latest: time.time() > result.acquired / 1e6 + 3, "the value to be stale")
        dcs.start()
        wait_for(lambda count=2 * number + 2: dcs.value("Counter") == count, "the handshake")
        wait_for(lambda batch=batch: period(line)[0] == batch and samples(line).keys() == drawn.keys(), "the changes")
        values = [write.value for write in dcs.writes if write.tag == "Value" and not write.status.startswith("Bad")]
        if is_stale or latest.quality == "bad":
            assert not values
            assert dcs.value("QualityCode") in (16, 68)
        else:
            assert values == [pytest.approx(latest.value)] * len(values)
            assert values or time.time() > latest.acquired / 1e6 + LEAST_SECONDS
    assert {name: time / 1e6 for name, time in samples(line).items()} == pytest.approx(drawn, abs=1e-3)
    changes = [change["detail"]["batch"] for change in records("audit", line.config) if change["kind"] == "batch"]
    assert changes == [f"B{number}" for number in range(20) if number != 7]
