"""The quick ways to the page's views give what the slow ways do."""

from types import SimpleNamespace

import pytest

from titerwatch.core.result import Result
from titerwatch.daemon.commands.batches.periods import Period, Periods, declared_at
from titerwatch.daemon.journal.records import Marks
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.times import SECOND
from titerwatch.daemon.web.views import live
from titerwatch.daemon.web.views.trend import overlay


def test_reading_back_finds_the_batch_and_phase_that_all_declarations_give(tmp_path, rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    with Journal.open(tmp_path) as journal, journal.transaction():
        for _ in range(100):
            start = int(rng.integers(20))
            span = start, pick(None, start + int(rng.integers(1, 9)))
            period = Period(*span, pick(None, "", "A", "B"), pick(None, "", "run"), replaces=pick(None, None, "A"))
            journal.changes.add("ann", "batch", "line", period._asdict())
            periods = Periods(journal, "line")
            assert [declared_at(journal, "line", time) for time in range(30)] == list(map(periods.at, range(30)))


@pytest.mark.parametrize("turn", [3000, 1], ids=["one after the other", "taking turns"])
def test_an_overlaid_batch_is_thinned_with_its_spike_and_no_result_of_another(tmp_path, turn):
    with Journal.open(tmp_path) as journal:
        with journal.transaction():
            for number in range(6000):
                batch, level = (("A", 1.0), ("B", 2.0))[number // turn % 2]
                value = 99.0 if number == 1234 else level
                result = Result(sample="s", analyte="titer", unit="", value=value, quality="good", reasons=[])
                journal.results.add(1, "line", "model", result, Marks(number * 7 * SECOND, False, batch, ""))
        curves = overlay(SimpleNamespace(monitors={}), journal, "line", "titer", ["A", "B"])
    assert [{row[2] for row in curve.rows} for curve in curves] == [{1, 99}, {2}]
    assert all(100 < len(curve.rows) <= 2500 for curve in curves)


def test_tabs_share_a_view_until_it_is_old_or_something_is_changed(monkeypatch):
    clock, views = SimpleNamespace(monotonic=lambda: 0), iter("abc")
    monkeypatch.setattr(live, "time", clock)
    shared = live.SharedView(views.__next__)
    assert [shared.get(), shared.get()] == ["a", "a"]
    shared.forget()
    assert shared.get() == "b"
    clock.monotonic = lambda: 1
    assert shared.get() == "c"
