"""What is particular to an analyser's values: limits in place of values, times of analysis, and several vessels."""

import time
from datetime import UTC, datetime

import pytest
import yaml

from support.in_process import call, output, records, refusal
from support.lab_exports import cedex, cedex_row, flex2, flex2_row
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.maintenance.verification import verify_state
from titerwatch.daemon.web.views.trend import trend
from titerwatch.workflows.collected.excerpts import collected
from titerwatch.workflows.collected.selection import Wanted

START = time.time() // 60 * 60 - 5 * 86400


def stamp(minutes):
    return datetime.fromtimestamp(START + 60 * minutes, UTC).isoformat()


def below_range(minutes, limit):
    return cedex_row(stamp(minutes), f"S{minutes}", "GLC3B", f"< {limit}", flag="< TEST RNG")


@pytest.fixture
def export(tmp_path):
    def export(content):
        (path := tmp_path / "export.txt").write_text(content)
        return path

    return export


@pytest.fixture
def config(tmp_path):
    def config(lab=None, **monitor):
        monitors = {"line": {"sources": ["probe"], "analytes": {"glucose": "g/L"}} | monitor}
        document = {"state": "state", "sources": {"probe": {"driver": "folder", "path": "in"}}, "monitors": monitors}
        (path := tmp_path / "site.yaml").write_text(yaml.safe_dump(document | {"lab": lab or {}}))
        return path

    return config


def stored(config_path, monitor="line"):
    with JournalReader.open(config_path.parent / "state") as journal:
        return journal.lab.standing(monitor, "glucose")


def test_a_result_below_range_stays_that_in_the_journal_on_the_page_and_for_training(desk, export):
    line = desk(None, analytes={"glucose": "mg/L"})
    line.play(5, 5, at=START)
    archive = export(cedex(below_range(0, 0.02), cedex_row(stamp(1), "S1", "GLC3B", "5.0")))
    limit, value = records("lab", line.config_path, archive)
    assert (limit["value"], limit["bound"], value["value"]) == (None, "<20", 5000)
    assert records("lab", line.config_path, archive) == []
    points = trend(line.config, line.journal, "line", "glucose", 0, 2**52).lab
    assert [(point.value, point.bound) for point in points] == [(20, "<20"), (5000, "")]
    with collected(line.config_path, Wanted("line"), minutes=10) as found:
        assert [sample.name for sample in found.lab_samples] == ["S1"]
        assert "glucose <20 is a limit, not a value" in "\n".join(found.notes.lines())
    assert "1 lab value(s) of glucose" in call("status", line.config_path).stdout
    line.command("batch", "B1", "--from", stamp(-1), "--reason", "late")
    assert [lab["bound"] for lab in records("report", line.config_path, "B1")[0]["lab"]] == ["<20", ""]
    assert verify_state(line.config.state).findings == []

    measured = export(cedex(cedex_row(stamp(0), "S0", "GLC3B", "0.5")))
    assert "corrects glucose <20" in line.refusal("lab", measured)


@pytest.mark.parametrize(("limit", "alarms"), [(0.02, [("bias", "raised")]), (40, [])])
def test_a_limit_raises_the_bias_alarm_only_if_the_model_contradicts_it(desk, export, limit, alarms):
    line = desk()
    line.play(*[10] * 4, at=START)
    line.command("lab", export(cedex(*(below_range(minute, limit) for minute in range(4)))))
    assert line.alarms() == alarms


@pytest.mark.parametrize("is_marked_first", [True, False])
def test_a_mark_dates_the_nearest_analysis_of_its_name_and_no_later_one(config, export, is_marked_first):
    site = config()
    archive = export(cedex(*(cedex_row(stamp(minute), "R5", "GLC3B", "4.5") for minute in (90, 110, 1500))))
    commands = [("sampled", site, "R5", "--at", stamp(0)), ("lab", site, archive)]
    for command in commands if is_marked_first else commands[::-1]:
        output(*command)
    assert records("lab", site, archive) == []
    assert [round((lab.time / 1e6 - START) / 60) for lab in stored(site)] == [0, 0, 1500]


def test_a_value_goes_only_to_its_own_vessel(config, export):
    site = config(vessels=["R1", "R2"])
    output("sampled", site, "tube 1", "--at", stamp(0), "--monitor", "line.R2")
    output("sampled", site, "tube 2", "--at", stamp(0))
    output("sampled", site, "tube 3", "--at", stamp(0), "--monitor", "line.R2")
    rows = [("a", "r1"), ("a", "R2"), ("tube 1", "3L"), ("R1-D3", ""), ("tube 2", ""), ("R12-D3", "")]
    rows += [("R1+R2", ""), ("tube 3", "R1"), ("x-R1", "R9"), ("y", "R9")]
    sheet = export(flex2(*(flex2_row(stamp(5), name, 1 + n, vessel) for n, (name, vessel) in enumerate(rows))))
    printed = output("lab", site, sheet)
    assert [sorted(lab.value for lab in stored(site, f"line.{name}")) for name in ("R1", "R2")] == [[1, 4], [2, 3]]
    for words in "does not say which vessel", "could be of R1 or R2", "could be of R9 or R1", "it is of R9":
        assert words in printed
    assert [lab["sample"] for lab in records("lab", site, sheet, "--monitor", "line.R1")] == ["tube 2", "R12-D3"]


def test_other_processes_samples_are_never_stored_unless_they_are_asked_for(config, export):
    site = config(lab={"names": {"Glucose": "Lac"}})
    rows = ("a", "R1"), ("b", "R2"), ("QC 1", "R1")
    sheet = export(flex2(*(flex2_row(stamp(n), name, 4.5, vessel) for n, (name, vessel) in enumerate(rows))))
    assert [(lab["sample"], lab["value"]) for lab in records("lab", site, sheet, "--sample", "r1")] == [("a", 1.8)]
    assert "several vessels (R1, R2)" in refusal("lab", site, sheet)
    assert [lab["sample"] for lab in records("lab", site, sheet, "--sample", "*")] == ["b"]


def test_check_names_the_mistakes_of_the_lab_section(config):
    message = refusal("check", config(lab={"folders": {"nova": {"path": "nowhere", "monitor": "lime"}}}))
    assert "lab.folders.nova.path" in message
    assert "lab.folders.nova.monitor: there is no monitor lime" in message
