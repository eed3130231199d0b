"""Against a real InfluxDB 1.6, but for the tests that say otherwise."""

import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from support.desk import Desk
from support.hook import Hook
from support.in_process import output
from support.line import Line
from support.spectra import measure, two_column, wide_table
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.outputs.influxdb import InfluxSettings, server
from titerwatch.daemon.outputs.output import TryLaterError
from titerwatch.simulation.qualify.waiting import wait_for


def outputs(influx, **settings):
    return {"influxdb": {"url": influx.url, "database": "pat", **settings}}


@pytest.fixture
def writer_to(tmp_path):
    """A function that opens the output to an address, on an empty journal."""
    with Journal.open(tmp_path) as journal:
        yield lambda url, database="pat": closing(InfluxSettings(url=url, database=database, station="s").open(journal))


def plate(rng, count):
    return wide_table({"sample_id": [f"w{n}" for n in range(count)]}, [measure(5, rng) for _ in range(count)])


def test_results_and_alarms_arrive_and_a_bad_value_is_no_reading(line, influx, rng):
    line.configure(monitor={"limits": {"glucose": {"high": 10}}}, outputs=outputs(influx)).start()
    line.drop("high.txt", two_column(measure(15, rng)))
    line.drop("dim.txt", two_column(measure(5, rng) / 10))
    (high, dim), stored = influx.points(2), line.results(2)
    assert (high["sample"], high["quality"], high["unit"], high["value"]) == ("high", "good", "g/L", stored[0].value)
    assert (high["time"], high["low"], high["high"]) == (stored[0].acquired * 1000, stored[0].low, stored[0].high)
    assert (dim["quality"], dim["value"], dim["bad_value"]) == ("bad", None, stored[1].value)
    [alarm] = influx.points(1, "alarm")
    assert (alarm["kind"], alarm["active"], alarm["value"]) == ("specification", True, stored[0].value)
    assert {"sample", "quality"} <= {row["fieldKey"] for row in influx.query("SHOW FIELD KEYS FROM result")}


def test_users_text_stays_text(influx, model_path, tmp_path, rng):
    names = ['a "b", c=d\\', "x\nresult value=1", "#1 µ'; DROP"]
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    influx.query("CREATE DATABASE pat")
    settings = InfluxSettings(url=influx.url, database="pat", station="hall 1,a=b\\")
    with Desk(tmp_path, model_path) as desk, closing(settings.open(desk.journal)) as writer:
        desk.deliver(wide_table({"sample_id": quoted}, [measure(5, rng) for _ in names]))
        assert writer.send(desk.results()) == {}
    assert [(point["sample"], point["station"]) for point in influx.points(3)] == [(n, "hall 1,a=b/") for n in names]


@pytest.mark.parametrize("influx", ["max-body-size = 20000"], indirect=True)
def test_an_outage_and_a_restart_lose_nothing_and_no_points_merge(line, influx, rng):
    line.configure(outputs=outputs(influx, alarm_after_seconds=0.5)).start().drop("first.csv", plate(rng, 96))
    influx.points(96)
    influx.stop()
    line.drop("second.csv", plate(rng, 1200))
    wait_for(lambda: ("output", "raised") in line.alarms(), "the alarm")
    assert "cannot reach" in output("status", line.config)
    line.kill()
    line.start()
    influx.start()
    assert [point["value"] for point in influx.points(1296)] == [result.value for result in line.results()]
    wait_for(lambda: line.alarms()[-1] == ("output", "cleared"), "the alarm to clear")
    wait_for(lambda: line.status()["outputs"]["influxdb"]["unsent"] == 0, "the cursor")


def test_a_dropped_database_is_filled_again(line, influx, rng):
    line.configure(outputs=outputs(influx)).start().drop("first.csv", plate(rng, 5))
    influx.points(5)
    influx.query("DROP DATABASE pat")
    line.drop("second.csv", plate(rng, 1))
    assert len(influx.points(6)) == 6


def test_a_refused_point_is_set_aside_and_blocks_nothing(line, influx, rng):
    influx.query("CREATE DATABASE pat")
    influx.write('result bad_value="someone else\'s text"')
    for name, scale in [("a", 1), ("dim", 0.1), ("b", 1)]:
        line.drop(f"{name}.txt", two_column(measure(5, rng) * scale))
    line.configure(outputs=outputs(influx)).start()
    assert {point["sample"] for point in influx.points(3)} == {None, "a", "b"}
    wait_for(lambda: line.status()["outputs"]["influxdb"]["refused"] == 1, "the refusal")
    assert "field type conflict" in output("status", line.config)
    assert line.alarms() == [("refused", "raised")]
    influx.query("DROP MEASUREMENT result")
    output("resend", line.config)
    assert {point["sample"] for point in influx.points(3)} == {"a", "dim", "b"}
    wait_for(lambda: line.alarms()[-1] == ("refused", "cleared"), "the alarm to clear")


@pytest.mark.parametrize("influx", ["auth-enabled = true"], indirect=True)
def test_a_wrong_password_keeps_everything_and_is_never_shown(line, influx, rng):
    influx.query("CREATE USER plant WITH PASSWORD 'old-word' WITH ALL PRIVILEGES")
    influx.login = {"u": "plant", "p": "old-word"}
    line.configure(outputs=outputs(influx, username="plant", secret_env="WORD")).start(WORD="new-word")
    line.drop("a.txt", two_column(measure(5, rng)))
    wait_for(lambda: "401" in str(line.status()["outputs"]), "the refusal")
    influx.query("SET PASSWORD FOR plant = 'new-word'")
    influx.login["p"] = "new-word"
    assert influx.points(1)[0]["sample"] == "a"
    line.stop()
    assert not any(b"new-word" in path.read_bytes() for path in line.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (422, b'{"code": "unprocessable entity", "message": "conflict"}', "conflict"),
        (400, b'{"error": "parsing failed", "data": {"line_number": 1, "error_message": "a type"}}', "a type"),
        (400, b'{"error": "partial write", "data": [{"line_number": 1, "error_message": "a type"}]}', "a type"),
    ],
)
def test_a_refusal_by_a_mock_of_a_later_version_keeps_its_cause(status, body, cause, writer_to):
    records = [AlarmEvent(number, "drift", "line", "", "raised", 1, f"m{number}", None) for number in (1, 2, 3)]
    with Hook() as hook, writer_to(f"http://{hook.address}") as writer:
        hook.status, hook.answer = lambda content: status if b"m2" in content else 204, body
        assert writer.send(records) == {2: cause}


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (400, b"<html>proxy</html>", "Bad Request"),
        (400, b"invalid character in database name", "invalid character in database name"),
        (422, b'{"error": "would exceed the limit of 5 databases", "data": null}', "would exceed the limit"),
        *((status, b'{"error": "busy"}', "busy") for status in (400, 404, 413, 429, 500, 503)),
    ],
)
def test_an_answer_about_the_whole_request_from_a_mock_blames_no_point(status, body, cause, writer_to):
    with Hook() as hook, writer_to(f"http://{hook.address}") as writer:
        hook.status, hook.answer = status, body
        with pytest.raises(TryLaterError, match=f"{status}: {cause}"):
            writer.send([AlarmEvent(1, "drift", "line", "", "raised", 1, "m", None)])


@pytest.mark.parametrize("influx", ["max-body-size = 5000"], indirect=True)
def test_a_point_that_is_too_large_by_itself_is_set_aside(influx, writer_to):
    influx.query("CREATE DATABASE pat")
    messages = {1: "short", 2: "long" * 2000, 3: "short"}
    events = [
        AlarmEvent(number, "drift", "line", "", "raised", number, text, None) for number, text in messages.items()
    ]
    with writer_to(influx.url) as writer:
        assert list(writer.send(events)) == [2]
    assert [point["message"] for point in influx.points(2, "alarm")] == ["short", "short"]


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 204 OK\r\nServer: ", b"HTTP/1.1 500 Oops\r\nContent-Length: 99999\r\n\r\n"]
)
def test_an_answer_that_trickles_from_a_mock_is_given_up_on(start, monkeypatch, writer_to):
    monkeypatch.setattr(server, "TIMEOUT_MS", 300)
    with Hook() as hook, writer_to(f"http://{hook.address}") as writer:
        hook.trickle = start
        with pytest.raises(TryLaterError, match="timed out"):
            writer.send([AlarmEvent(1, "drift", "line", "", "raised", 1, "m", None)])


def test_two_daemons_share_a_database(line, influx, model_path, tmp_path_factory):
    other, when = Line(tmp_path_factory.mktemp("other"), model_path), time.time()
    try:
        for site, station, level in (line, "hall 1", 5), (other, "hall 2", 15):
            site.configure(outputs=outputs(influx, station=station)).start().play(level, at=when)
        points = influx.points(2)
    finally:
        other.kill()
    assert points[0]["time"] == points[1]["time"]
    assert {point["station"]: round(point["value"]) for point in points} == {"hall 1": 5, "hall 2": 15}


@pytest.mark.long
def test_a_lab_value_gains_its_result_and_a_standing_alarm_its_present_count(line, influx):
    line.configure(outputs=outputs(influx)).start().play(
        *[10] * 5, at=time.time() - 7200, change=lambda values: values / 10
    )
    wait_for(lambda: ("suspect", "raised") in line.alarms(), "the alarm")
    line.stop()
    line.start()  # which sends the status at once, and not only after ten seconds
    assert "There are 0 lab values" in influx.points(1, "alert")[0]["message"]
    (sheet := line.folder / "lab.csv").write_text(f"time,glucose\n{datetime.now(UTC).isoformat()},10\n")
    output("lab", line.config, sheet)
    assert influx.points(1, "lab")[0].get("predicted") is None
    line.play(10)
    wait_for(lambda: influx.points(1, "lab")[0].get("predicted"), "the join")
    line.stop()
    line.start()
    wait_for(lambda: "There is 1 lab value" in influx.points(1, "alert")[-1]["message"], "the new count")
    assert [len(influx.points(1, name)) for name in ("lab", "alarm")] == [1, 1]


def test_a_mock_that_says_when_to_return_is_left_alone_until_then(line):
    def overloaded(content):
        asked.append(time.monotonic())
        return 503

    asked = []
    with Hook() as hook:
        hook.status, hook.headers = overloaded, {"Retry-After": "2"}
        line.configure(outputs={"influxdb": {"url": f"http://{hook.address}", "database": "pat"}}).start()
        wait_for(lambda: asked[1:], "the second try")
    assert asked[1] - asked[0] >= 2


@pytest.mark.parametrize("influx", ["auth-enabled = true"], indirect=True)
def test_a_user_who_may_only_write_gets_every_point_delivered(line, influx):
    influx.query("CREATE USER boss WITH PASSWORD 'word' WITH ALL PRIVILEGES")
    influx.login = {"u": "boss", "p": "word"}
    for statement in "CREATE DATABASE pat", "CREATE USER plant WITH PASSWORD 'word'", "GRANT WRITE ON pat TO plant":
        influx.query(statement)
    line.configure(outputs=outputs(influx, username="plant", secret_env="WORD")).start(WORD="word").play(5)
    assert [len(influx.points(1, name)) for name in ("result", "edition")] == [1, 1]
