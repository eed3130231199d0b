"""InfluxDB gives what the journal holds after that is revised: on a real 1.6, and on a mock of version 3."""

import re
import shutil
import socket
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from statistics import fmean

import pytest
from msgspec.structs import replace

from support.desk import Desk
from support.grafana import Dashboard, alert_rows, dashboard_files
from support.in_process import output
from support.influx3 import FILE_NS, Influx3
from support.paths import ROOT
from support.spectra import measure, training_set, wide_table
from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.outputs.influxdb import InfluxSettings, abandoned, writer
from titerwatch.daemon.outputs.influxdb.station import usual_station
from titerwatch.daemon.outputs.output import GoneError, TryLaterError
from titerwatch.daemon.times import MINUTE
from titerwatch.simulation.qualify.waiting import wait_for

START = time.time() // 60 * 60 - 3600
STREAMS = "alarms", "lab", "results"
DOCUMENTED = (
    "SELECT value, low, high FROM result "
    "WHERE analyte = 'glucose' AND role = 'sample' AND quality = 'good' AND time > now() - 1d"
)


def minute(number):
    return datetime.fromtimestamp(START + 60 * number, UTC).isoformat()


def import_lab(config, *rows):
    """Import rows of a minute, a sample and a value."""
    sheet = config.with_name("lab.csv")
    sheet.write_text("\n".join(["time,sample,glucose", *(f"{minute(n)},{name},{value}" for n, name, value in rows)]))
    output("lab", config, sheet, "--reason", "retested")


def open_writer(server, journal, database="pat"):
    return closing(InfluxSettings(url=server.url, database=database, station="hall's.1").open(journal))


def send_all(server, journal):
    """Do what a new forwarder does when it has the whole journal to send."""
    with open_writer(server, journal) as opened:
        try:
            opened.prepare()
        except GoneError:
            opened.create()
        for stream in STREAMS:
            assert opened.send(journal.deliveries.after(stream, 0, 1000)) == {}


def boards(server, **view):
    return [Dashboard(file, server, **view) for file in dashboard_files(isinstance(server, Influx3))]


def standing(server, stream):
    """Return the condition that the docs tell users of version 3 to add."""
    return server.query(f'SELECT last("{stream}") FROM edition')[0]["last"]


def shown(server):
    """Return the rows of each query about the journal's records, as sorted tuples of the columns that it selects."""
    rows = {}
    for board in boards(server):
        for name, query in board.queries().items():
            if re.search(r'FROM "(result|mark|alarm|lab_revision)"', query):
                others = {"time", "monitor", "analyte", "role"}
                rows[name] = [tuple(row[key] for key in row if key not in others) for row in board.rows(query)]
    return rows


def lab_values(journal):
    """Return the standing lab values. The names of one time's samples are in the order of their import."""
    return sorted(journal.lab.of_monitor("line"), key=lambda value: (value.time, value.sample))


def held(journal):
    """Return what `shown` should, worked out from the journal alone."""
    results, events = sorted(journal.results.last(), key=lambda result: result.point_ns), journal.alarm_events()
    by_minute = defaultdict(list)
    for result in results:
        by_minute[result.acquired // MINUTE].append(result)
    spans = list(by_minute.values())
    usable = [good for span in spans if (good := [result for result in span if result.quality != "bad"])]
    wells = [result for result in results if "well" in result.metadata]
    lab = [value for value in lab_values(journal) if value.difference is not None]

    def summary(groups, *columns):
        return [tuple(pytest.approx(of([getattr(r, key) for r in span])) for of, key in columns) for span in groups]

    return {
        "Marks of Alarms A": [(event.message,) for event in events if event.state == "raised"],
        "Value, with each span's extremes and the limits A": summary(
            usable, *((of, "value") for of in (fmean, min, max))
        ),
        "Batch and phase A": [(span[0].batch,) for span in spans],
        "Batch A": [(span[0].batch,) for span in spans],
        "Batch and phase B": [(span[0].phase,) for span in spans],
        "95% interval A": summary(usable, (fmean, "low"), (fmean, "high")),
        "Prediction minus lab A": [(pytest.approx(value.difference),) for value in lab],
        "Alarms A": [
            (event.priority, event.kind, event.subject, event.state, event.cause, event.message)
            for event in sorted(events, key=lambda event: -event.time)
        ],
        "Each well A": [(result.value,) for result in wells],
        "Latest wells A": [
            (r.file, r.metadata["well"], r.sample, r.value, r.quality, "; ".join(r.reasons)) for r in wells[::-1]
        ],
        "T² and Q, as shares of their limits A": summary(spans, (max, "t2"), (max, "q")),
        "Results that are not good A": [(n,) for span in spans if (n := sum(r.quality != "good" for r in span))],
    }


def assert_agrees(server, journal):
    """Check every dashboard's queries, and the documented ones, against the journal."""
    expected = held(journal)
    for name, rows in shown(server).items():
        assert rows == expected.get(name, []), name  # the others are of what this journal has none of, such as images
    is_version_3 = isinstance(server, Influx3)
    results = sorted(journal.results.last(), key=lambda result: result.point_ns)
    documented = f"{DOCUMENTED} {standing(server, 'results')}" if is_version_3 else DOCUMENTED
    assert [row["value"] for row in server.query(documented)] == [r.value for r in results if r.quality == "good"]
    docs = (ROOT / "docs/connect/influxdb.md").read_text()
    of_batch = re.search(r"SELECT value FROM \(.*?'B104'", docs, re.DOTALL)[0].replace("titer", "glucose")
    of_batch = of_batch.replace("now() - 1d", f"now() - 1d {standing(server, 'results')}")
    for batch in "B1", "B2", "B3":
        values = [row["value"] for row in server.query(of_batch.replace("B104", batch))]
        assert values == [r.value for r in results if r.batch == batch and r.quality == "good"]
    if not is_version_3:
        assert [(row["id"], row["batch"]) for row in server.query("SELECT id, batch FROM result")] == [
            (result.id, result.batch) for result in results
        ]
        lab = server.query("SELECT value FROM lab WHERE withdrawn = false")
        assert [row["value"] for row in lab] == [value.value for value in lab_values(journal)]


@pytest.mark.long
def test_each_query_gives_what_the_journal_holds_after_a_correction_a_promotion_and_a_restore(
    line, any_influx, fit, rng
):
    def check():
        wait_for(lambda: line.status()["outputs"]["influxdb"]["unsent"] == 0, "the delivery")
        with JournalReader.open(line.state) as journal:
            assert_agrees(any_influx, journal)

    def firing():
        return [row["kind"] for row in alert_rows(any_influx)["high"] if row["last"]]

    outputs = {"influxdb": {"url": any_influx.url, "database": "pat"}}
    line.configure(monitor={"limits": {"glucose": {"high": 12}}, "silence_seconds": 10**5}, outputs=outputs)
    output("batch", line.config, "B1", "--phase", "running", "--from", minute(-1))
    line.start().play(5, 6, 7, 8, at=START)
    line.play(5, at=START + 300, change=lambda values: values / 10)
    import_lab(line.config, (1, "a", 6.5), (1, "b", 6.2), (1, "c", 5.9), (2, "d", 7.4))
    output("batch", line.config, "B2", "--from", minute(1), "--until", minute(3), "--reason", "typed late")
    import_lab(line.config, (1, "b", 6.1))
    check()
    output("backup", line.config, line.folder / "backup")

    columns, rows = training_set(rng)
    fit({"glucose": [value + 0.2 for value in columns["glucose"]]}, rows, unit=["g/L"])
    output("model", "shadow", line.config, line.folder / "out.onnx", "--reason", "test")
    output("model", "promote", line.config, "--reason", "test", "--force")
    line.drop("plate.csv", wide_table({"well": ["A1", "B2"]}, [measure(n, rng) for n in (5, 9)]), seconds=START + 420)
    line.results(7)
    line.play(9, 15, at=START + 480)
    output("batch", line.config, "B3", "--from", minute(0), "--until", minute(2), "--reason", "a mistake")
    import_lab(line.config, (1, "b", 6.0), (8, "e", 9.3))
    check()
    wait_for(lambda: firing() == ["specification"], "the alert")
    assert len({result.model for result in line.results()}) == 2

    line.stop()
    shutil.move(line.state, line.folder / "lost")
    max(line.incoming.glob("p0*.txt")).unlink()  # so the alarm never happened, as far as the backup can know
    output("restore", line.config, line.folder / "backup")
    line.start().results(8)
    import_lab(line.config, (8, "e", 9.1))
    check()
    assert len({result.model for result in line.results()}) == 1
    wait_for(lambda: firing() == [], "the alert to end")


def test_restores_in_any_order_leave_only_the_last_journal_and_lose_no_point(
    any_influx, model_path, tmp_path, monkeypatch
):
    def restore(backup):
        desk.close()
        for file in tmp_path.glob("desk/journal.sqlite*"):
            file.unlink()
        output("restore", desk.config_path, tmp_path / backup)
        desk.restart()

    def play(*levels, at):
        played.extend(result.value for result in desk.play(*levels, at=START + 60 * at))
        send_all(any_influx, desk.journal)
        assert_agrees(any_influx, desk.journal)

    monkeypatch.setattr(abandoned, "PAGE", 3)
    played = []
    with Desk(tmp_path / "desk", model_path, limits={"glucose": {"high": 12}}) as desk:
        desk.command("batch", "B1", "--phase", "running", "--from", minute(-1))
        play(5, 6, at=2)
        desk.command("backup", tmp_path / "older")
        play(7, 15, at=4)
        desk.command("backup", tmp_path / "newer")
        play(8, 9, 5, 6, at=6)
        play(4, at=0)  # late, so that the abandoned points lie on both sides of those that stay
        restore("older")
        play(3, 14, 4, at=4)
        restore("newer")
        play(10, at=6)
        desk.command("backup", tmp_path / "restored")
        play(11, at=7)
        restore("restored")
        play(2, at=7)
    kept = any_influx.query("SELECT value, quality FROM result, abandoned WHERE time > 0")
    assert {row["value"] for row in kept} >= set(played)


def test_lab_values_of_one_time_stay_apart_through_corrections(any_influx, model_path, tmp_path):
    with Desk(tmp_path, model_path) as desk:
        import_lab(desk.config_path, (0, "a", 5.1), (0, "b", 5.2), (0, "c", 5.3))
        send_all(any_influx, desk.journal)
        assert [row["value"] for row in any_influx.query("SELECT value FROM lab")] == [5.1, 5.2, 5.3]
        desk.command("batch", "B1", "--phase", "running", "--from", minute(-1))
        desk.play(5, at=START)
        import_lab(desk.config_path, (0, "b", 5.6))
        with desk.journal.transaction():
            desk.journal.lab.withdraw(desk.journal.lab.of_monitor("line")[0], "test")
        send_all(any_influx, desk.journal)
        rows = shown(any_influx)["Prediction minus lab A"]
        assert [desk.results()[0].value - difference for (difference,) in rows] == pytest.approx([5.6, 5.3])


def test_a_lab_value_whose_time_was_corrected_as_by_0_1_0_is_shown_once(any_influx, model_path, tmp_path):
    with Desk(tmp_path, model_path) as desk:
        desk.command("batch", "B1", "--phase", "running", "--from", minute(-1))
        desk.play(5, at=START)
        import_lab(desk.config_path, (0, "a", 5.1))
        [first] = desk.journal.lab.of_monitor("line")
        with desk.journal.transaction():
            desk.journal.lab.add(replace(first, time=first.time + MINUTE, supersedes=first.id))
        send_all(any_influx, desk.journal)
        assert_agrees(any_influx, desk.journal)


def test_a_database_that_a_mock_of_3_makes_anew_in_silence_is_found_to_be_lost(influx3, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "CHECK_SECONDS", 0)
    with Journal.open(tmp_path) as journal, open_writer(influx3, journal) as opened:
        opened.create()
        opened.prepare()
        influx3.drop_database()
        influx3.write("other value=1 1")
        with pytest.raises(GoneError, match="has no copy of this journal"):
            opened.prepare()


def test_a_mock_of_3_refuses_one_point_with_its_cause_but_a_wrong_name_blames_none(influx3, model_path, tmp_path):
    influx3.write('result bad_value="text" 1')
    with Desk(tmp_path, model_path) as desk:
        desk.play(5, 6)
        [dim] = desk.play(5, change=lambda values: values / 10)
        with open_writer(influx3, desk.journal) as opened:
            assert opened.send(desk.results()) == {
                dim.id: "invalid column type for column 'bad_value', expected string"
            }
        with open_writer(influx3, desk.journal, "no spaces") as opened, pytest.raises(TryLaterError, match="name"):
            opened.send(desk.results())


def test_on_a_mock_of_3_a_long_view_keeps_within_the_limit_and_an_idle_day_blanks_nothing(
    influx3, model_path, tmp_path
):
    week, two_days_ago = 7 * 86400, time.time() - 2 * 86400
    with Desk(tmp_path, model_path) as desk:
        desk.play(5, at=two_days_ago)
        send_all(influx3, desk.journal)
    assert influx3.query('SHOW TAG VALUES FROM "result" WITH KEY = "station"') == []
    assert boards(influx3)[0].options["station"] == ["hall's.1"]
    tags = "analyte=glucose,monitor=line,role=sample,station=hall's.1"
    times = range(time.time_ns() - week * 10**9, time.time_ns(), FILE_NS)
    influx3.write(
        "\n".join(f"{name},{tags} value=1,results=1i {at}" for name in ("result", "heartbeat") for at in times)
    )
    with pytest.raises(TiterwatchError, match="file limit"):
        Dashboard(dashboard_files()[0], influx3, seconds=week)
    for board in boards(influx3, seconds=week):
        assert (board.options["monitor"], board.options["analyte"]) == (["line"], ["glucose"])
        for query in board.queries().values():
            board.rows(query)
    assert alert_rows(influx3)["heartbeat"]


def test_each_state_folder_has_a_station_of_its_own_and_keeps_the_one_it_had(tmp_path):
    def station_after(state, host=None, is_restored=False, **influxdb):
        config = {"state": state, "outputs": {"influxdb": influxdb}} | ({"host": host} if host else {})
        with journal.transaction():
            if is_restored:
                journal.changes.add("test", "restore", "", {})
            journal.changes.add("test", "config", "", config)
        return usual_station(journal)

    with Journal.open(tmp_path) as journal:
        first = station_after("/var/lib/a")
        assert first.startswith(f"{socket.gethostname()}-")
        assert first != station_after("/var/lib/b")
        assert first == station_after("/var/lib/a")
        station_after("/var/lib/a", station="as 0.1.0 named it")
        assert station_after("/var/lib/a", "pc-1", station=None) == "as 0.1.0 named it"
        clone = station_after("/var/lib/a", "pc-2")
        assert clone.startswith("pc-2-")
        assert station_after("/srv/new", "pc-3", is_restored=True) == clone


@pytest.mark.parametrize("runs_beside", [True, False])
def test_a_restore_moves_no_point_of_another_journal_with_its_station(influx, model_path, tmp_path, runs_beside):
    with Desk(tmp_path / "other", model_path) as other:
        other.play(5, 6, 7, at=START)
        if not runs_beside:
            send_all(influx, other.journal)
        with Desk(tmp_path / "own", model_path) as own:
            if runs_beside:
                send_all(influx, other.journal)
            own.play(8)
            own.command("backup", tmp_path / "backup")
            own.play(9)
            send_all(influx, own.journal)
    for file in tmp_path.glob("own/journal.sqlite*"):
        file.unlink()
    output("restore", own.config_path, tmp_path / "backup")
    with Journal.open(tmp_path / "own") as journal:
        send_all(influx, journal)
    values = [round(row["value"]) for row in influx.query("SELECT value FROM result")]
    assert values == ([5, 6, 7, 8, 9] if runs_beside else [5, 6, 7, 8])
