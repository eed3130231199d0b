"""The handshake, the history and the event tags, on a real journal with no daemon."""

import time
from datetime import UTC, datetime
from functools import partial

import pytest
from asyncua import ua
from msgspec.structs import replace

from titerwatch.daemon.commands.actions import carry_out
from titerwatch.daemon.commands.batches import Periods
from titerwatch.daemon.commands.lab.grab_samples import sampling_times
from titerwatch.daemon.commands.set_points import plan_of
from titerwatch.daemon.config.file import parse_config
from titerwatch.daemon.config.plant import Plant
from titerwatch.daemon.heartbeat import Heartbeat
from titerwatch.daemon.journal.stores.results import Place
from titerwatch.daemon.journal.stores.variables import VariablePoint
from titerwatch.daemon.plant import handshake
from titerwatch.daemon.plant.catalogue import OF_ANALYTE, catalogue
from titerwatch.daemon.plant.counts import Counts
from titerwatch.daemon.plant.link import set_points
from titerwatch.daemon.plant.link.events import EventTags
from titerwatch.daemon.plant.link.reports import TagReading
from titerwatch.daemon.plant.link.set_points import SetPointTags
from titerwatch.daemon.plant.link.tags import Tag, TagError
from titerwatch.daemon.plant.pace import Pace
from titerwatch.daemon.plant.server import history
from titerwatch.daemon.plant.signals import Status
from titerwatch.daemon.times import MINUTE, SECOND, now

URL = "opc.tcp://127.0.0.1:4840"


def heartbeat(**fields):
    blanks = dict.fromkeys(Heartbeat.__struct_fields__)
    running = {"time": time.time(), "workers": [1], "sources": {}, "fresh_seconds": {"line": {"probe": 3600}}}
    return Heartbeat(**blanks | running | fields)


@pytest.mark.parametrize(("count", "keys"), [(10, {}), (10, {"silence_seconds": 3600}), (3, {})])
def test_a_value_goes_stale_and_the_watchdog_stops_before_a_third_reading_is_due(desk, monkeypatch, count, keys):
    line = desk(limits={"glucose": {"high": 6}}, **keys)
    *_, latest = line.play(*[8] * count, at=time.time() - 60 * (count - 1))
    shake = handshake.Handshake(line.config, line.recorder.monitoring.facts, line.journal)

    def after(seconds, **fields):
        monkeypatch.setattr(handshake, "now", lambda: latest.stored + seconds * SECOND)
        signals = shake.signals(heartbeat(**fields))
        value, code = signals["line/glucose/Value"], signals["line/glucose/QualityCode"]
        return value.status, code.value, signals["line/glucose/Quality"].value, "line/Watchdog" in signals

    stale = Status.UncertainLastUsableValue, 68, "stale", False
    assert after(149) == (Status.Good, 192, "good", True)
    assert after(151) == stale
    assert after(1, is_disk_full=True) == stale
    assert after(2, workers=[])[-1] is False
    signals = shake.signals(heartbeat())
    assert [signals[path].value for path in ("line/AlarmWord", "line/glucose/Counter")] == [4, count]
    assert signals.keys() | {"line/Watchdog"} == catalogue(line.config, line.recorder.monitoring.facts).keys()


def test_a_first_result_starts_no_watchdog_and_one_that_was_held_up_is_not_current(desk, monkeypatch):
    line = desk(silence_seconds=3600)

    def shown():
        signals = handshake.Handshake(line.config, line.recorder.monitoring.facts, line.journal).signals(heartbeat())
        return signals["line/glucose/QualityCode"].value, "line/Watchdog" in signals

    line.play(5)
    assert shown() == (192, False)
    results = line.journal.results
    first = results.get(1)
    earlier = [replace(first, id=2 + n, time=first.time + n * MINUTE, stored=first.time + n * MINUTE) for n in range(9)]
    monkeypatch.setattr(results, "latest_first", lambda *names: reversed(earlier))
    held_up = replace(first, id=20, time=first.time + 9 * MINUTE, stored=first.time + 50 * MINUTE)
    assert Pace(line.journal, "line", "glucose").overdue_at(held_up, waiting=0) == held_up.time + 150 * SECOND


def test_the_counts_read_only_what_is_new(desk):
    line = desk()
    counts, steps = Counts(line.config, line.journal), []

    def count_after(readings):
        latest = line.play(*[5] * readings)[-1]
        counts.results(latest), counts.spectra("probe")
        [latest] = line.play(5)
        steps.append([])
        line.journal._db.connection.set_progress_handler(lambda: steps[-1].append(1), 1)
        found = counts.results(latest), counts.spectra("probe"), counts.lab_values("line", "glucose")
        line.journal._db.connection.set_progress_handler(None, 1)
        return found

    assert [count_after(2), count_after(30)] == [(3, 3, 0), (34, 34, 0)]
    assert len(steps[1]) <= len(steps[0]) + 10
    assert Counts(line.config, line.journal).results(line.results()[-2]) == 33


def test_history_runs_either_way_in_pages_with_bounds(desk):
    line = desk()
    start = int(time.time()) - 1000
    values = [result.value for result in line.play(3, 5, 7, 9, 11, at=start)]
    entry = catalogue(line.config, line.recorder.monitoring.facts)["line/glucose/Value"]

    def read(first, last, has_bounds=False, most=2):
        ends = [
            ua.get_win_epoch() if end is None else datetime.fromtimestamp(start + end, UTC) for end in (first, last)
        ]
        details, after, found = ua.ReadRawModifiedDetails(False, *ends, 0, has_bounds), None, []
        while True:
            page = history._page(line.journal, entry, details, after, most)
            found += [values.index(data.to_python()) for data in page.HistoryData.DataValues]
            if not page.ContinuationPoint:
                return found
            after = Place(*history._CONTINUATION.unpack(page.ContinuationPoint))

    assert read(60, 240) == read(60, 240, most=1) == [1, 2, 3]
    assert read(240, 60) == [4, 3, 2]
    assert read(70, 170, has_bounds=True) == read(70, 170, has_bounds=True, most=1) == [1, 2, 3]
    assert read(170, 70, has_bounds=True) == [3, 2, 1]
    assert (read(100, None), read(None, 100), read(120, 120)) == ([2, 3, 4], [1, 0], [2])


def event_tags(line):
    plant = Plant(url=URL, read={f"line/{name}": f"ns=2;s={name}" for name in ("Batch", "Sampled")})
    return EventTags(plant, line.journal, lambda command, user: carry_out(command, user, line.config, line.journal))


@pytest.mark.parametrize(
    ("shown", "count"),
    [
        ([False, True, True, None, True, False, True], 2),
        ([True], 1),
        ([0, 1, 0, 1, 0], 2),
        ([17, None, 0, 17, 18], 1),  # what is there at first sight is old, and a restart may show 0 for a moment
        ([0, 1, 2, 1], 3),  # a counter that begins again
        (["", "S1", "", "S1\0\0", "S2"], 2),
    ],
)
def test_each_sample_is_marked_once_though_the_daemon_restarts(desk, shown, count):
    line = desk()
    for value in shown:
        event_tags(line).take([TagReading("line/Sampled", value)])
        drawn = now()
        while now() < drawn + 1000:  # a flag's sample is named by its millisecond
            pass
    assert len(sampling_times(line.journal, "line")) == count


def test_a_batch_that_is_only_shown_again_does_not_overrule_a_person(desk):
    line = desk()
    event_tags(line).take([TagReading("line/Batch", 41.0)])
    assert Periods(line.journal, "line").at(now()).batch == "41"
    line.command("batch", "41b", "--yes")
    (tags := event_tags(line)).take([TagReading("line/Batch", 41.0), TagReading("line/Batch", None)])
    assert Periods(line.journal, "line").at(now()).batch == "41b"
    tags.take([TagReading("line/Batch", "b" * 101)])
    assert "more than 100 characters" in tags.problems["line/Batch"]


def test_a_set_point_is_declared_when_it_changes_and_a_ramp_only_once_a_minute(desk, monkeypatch):
    line, path = desk(), "line/glucose/SetPoint"
    plant = Plant(url=URL, read={path: "ns=2;s=SP"})

    def restarted():
        return SetPointTags(plant, line.journal, partial(carry_out, config=line.config, journal=line.journal))

    def steps_after(tags, *values, stamp=None):
        for value in values:
            tags.take([TagReading(path, value, stamp)])
        return plan_of(line.journal, "line", line.config.monitors["line"], "glucose").moves

    assert not steps_after(restarted(), 0.0, 6.0, None, 0.0, 6.0, 6.01)
    during_outage = now()
    [step] = steps_after(tags := restarted(), 5.0, 4.0, 3.0, stamp=during_outage)
    assert (step.to.level, step.time, tags.due) == (5.0, during_outage, [])
    monkeypatch.setattr(set_points, "PAUSE", 0)
    tags.take([])
    assert [step.to.level for step in steps_after(restarted(), 3.0)] == [5.0, 3.0]


def test_a_variable_is_unknown_after_a_kill_and_a_long_trend_is_thinned(desk):
    journal = desk().journal
    with journal.transaction():
        for second in range(3000):
            journal.variables.add("line", "T", VariablePoint(second * SECOND, second))
    assert [journal.variables.as_of("line", ["T"], seconds * SECOND) for seconds in (5, 3030, 3040)] == [
        {"T": 5},
        {"T": 2999},
        {},
    ]
    points = journal.variables.between("line", "T", 0, now())
    assert (len(points), points[0].value, points[-1].value) == (601, 0, 2999)
    with journal.transaction():
        journal.variables.add("line", "T", VariablePoint(4000 * SECOND, 1))
    after_a_kill = journal.variables.between("line", "T", 3034 * SECOND, now())
    assert after_a_kill == [(2999 * SECOND, 2999), (3034 * SECOND, None), (4000 * SECOND, 1)]


def test_a_counter_wraps_in_a_narrow_tag_and_a_value_does_not():
    def fitted(value, name, type_):
        return Tag(None, type_, None).variant(value, OF_ANALYTE[name]).Value

    assert [fitted(2**24 + 1, "Counter", type_) for type_ in ("Int16", "Float", "Boolean")] == [1, 1.0, True]
    assert (fitted(4.6, "Value", "UInt32"), fitted(4.5, "Value", "String")) == (5, "4.5")
    with pytest.raises(TagError, match="does not fit"):
        fitted(-1.0, "Value", "UInt32")


@pytest.mark.parametrize(
    ("keys", "mistake"),
    [
        ({"url": "opc.tcp://dcs.invalid:4840"}, "must be encrypted"),
        ({"url": "opc.tcp://ann:secret@127.0.0.1:4840"}, "give only the server's address"),
        ({"url": "127.0.0.1"}, "opc.tcp://HOST:PORT"),
        ({"certificate": "line.crt"}, "certificate, private_key and trusted together"),
        ({"read": {"line/batch": "ns=2;s=B"}}, "write line/batch as line/Batch"),
        ({"read": {"line/SetPoint": "i=7"}}, "as MONITOR/ANALYTE/SetPoint"),
        ({"read": {"line/glucose/T": "i=7"}}, "MONITOR/NAME for a variable"),
        ({"read": {"line/T": "TIC101"}}, 'as "ns=2;s=NAME"'),
        ({"write": {"line/Batch": "i=7", "line/Phase": "i=7"}}, "both go to i=7"),
    ],
)
def test_a_mistake_in_the_config_is_named(tmp_path, keys, mistake):
    plant = {"url": URL, "read": {"line/T": "ns=2;s=T"}} | keys
    mistakes = "\n".join(parse_config({"plant": plant}, tmp_path / "config.yaml").mistakes)
    assert mistake in mistakes
    assert "ann:secret" not in mistakes
