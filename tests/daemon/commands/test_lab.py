"""Grab samples and lab values: each is stored, and joined to a result whenever there is one."""

import time
from datetime import UTC, datetime

import pytest

from support.in_process import records
from support.spectra import band, measure, two_column, wide_table
from titerwatch.daemon.maintenance.lab_spectra import keep_lab_spectra
from titerwatch.daemon.maintenance.verification import verify_state
from titerwatch.workflows.collected.excerpts import collected
from titerwatch.workflows.collected.selection import Wanted

START = time.time() // 60 * 60 - 5 * 86400


def stamp(minutes):
    return datetime.fromtimestamp(START + 60 * minutes, UTC).isoformat()


def fouled(values):
    return values + 900 * band(620, 10)


@pytest.fixture
def sheet(tmp_path):
    def sheet(*rows, heading="time,glucose"):
        (path := tmp_path / "lab.csv").write_text("\n".join([heading, *rows]))
        return path

    return sheet


def standing(line):
    return line.journal.lab.standing("line", "glucose")


def test_a_marked_sample_needs_only_its_name(desk, sheet):
    line = desk()
    results = line.play(4, 8, 12, at=START)
    line.command("sampled", "Tube 07", "--at", stamp(1))
    named = sheet("tube-7,2027-01-02,8.2", "tube-8,2027-01-02,9", heading="sample,date,glucose")
    time_of_mark = stamp(1).replace("+00:00", ".000000Z")
    assert records("lab", line.config_path, named) == [
        {"sample": "tube-7", "time": time_of_mark, "analyte": "glucose", "value": 8.2, "unit": "g/L"}
    ]
    assert [lab.predicted for lab in standing(line)] == [results[1].value]
    assert records("lab", line.config_path, named) == []
    assert "sample Tube 07" in line.command("audit")

    assert "--reason" in line.refusal("sampled", "tube 7")
    assert "in the future" in line.refusal("sampled", "tube 9", "--at", stamp(6 * 1440))
    assert "must not be empty" in line.refusal("sampled", " ")
    assert "1 lab value(s) move" in line.command("sampled", "tube 7", "--at", stamp(2), "--reason", "typed late")
    assert [lab.predicted for lab in standing(line)] == [results[2].value]


@pytest.mark.parametrize(
    ("row", "cause"), [("a,pending", "has no usable value"), ("a,", "has no usable value"), ("a,5", "is named a")]
)
def test_a_sheet_with_no_usable_value_is_refused(desk, sheet, row, cause):
    message = desk().refusal("lab", sheet(row, heading="sample,glucose"))
    assert ("lab.csv" in message, cause in message) == (True, True)


def test_results_that_come_after_their_lab_values_are_joined_and_raise_the_alarm(desk, sheet):
    line = desk()
    assert "3 stored, but no result" in line.command("lab", sheet(*(f"{stamp(n)},12.5" for n in (1, 2, 3))))
    assert [lab.predicted for lab in standing(line)] == [None] * 3
    line.restart()
    results = line.play(*[10] * 6, at=START)
    assert [lab.result for lab in standing(line)] == [result.id for result in results[1:4]]
    assert line.alarms() == [("bias", "raised")]
    assert verify_state(line.config.state).findings == []


def test_a_flagged_result_is_joined_but_says_nothing_about_bias(desk, sheet):
    line = desk()
    flagged = line.play(*[10] * 4, at=START, change=fouled)
    assert "3 stored, joined to a result that is not" in line.command(
        "lab", sheet(*(f"{stamp(n)},15" for n in range(3)))
    )
    assert [lab.predicted for lab in standing(line)] == [result.value for result in flagged[:3]]
    assert line.alarms() == []
    [sound] = line.play(15, at=START + 5 * 60)
    assert {(lab.result, lab.doubt) for lab in standing(line)} == {(sound.id, "")}


def test_a_failed_well_is_not_mistaken_for_its_neighbour(desk, sheet, rng):
    line = desk()
    plate = wide_table({"well": ["A1", "A2"], "sample_id": ["a", "b"]}, [fouled(measure(5, rng)), measure(15, rng)])
    line.drop("plate.csv", plate, seconds=START)
    line.command("lab", sheet(f"a,{stamp(1)},5", f"c,{stamp(2)},5", heading="sample,time,glucose"))
    assert [lab.result for lab in standing(line)] == [1, 0]


def test_a_name_that_was_measured_on_two_days_says_no_time(desk, sheet, rng):
    line = desk()
    for day in range(2):
        line.drop(f"{day}/reactor.txt", two_column(measure(5, rng)), seconds=START + 86400 * day)
    assert "more than once" in line.refusal("lab", sheet("reactor,5", heading="sample,glucose"))


def test_retention_leaves_what_training_needs(desk, sheet):
    line = desk(None, analytes={"glucose": "g/L"})
    for hour in range(4):
        line.play(5, 5, at=START + 3600 * hour)
    line.command("lab", sheet(f"{stamp(0)},5"))
    line.command("sampled", "awaited", "--at", stamp(121))
    with line.journal.transaction():
        keep_lab_spectra(line.config, line.journal, line.journal.audit.next_to_prune(raw_before=8))
        line.journal.audit.prune(raw_before=8, all_before=8, sent=8)
    assert [result.id for result in line.results()] == [8]
    assert [number for number in range(1, 9) if line.journal.measurements.spectrum(number)] == [1, 2, 5, 6, 8]
    assert verify_state(line.config.state).findings == []

    line.command("lab", sheet("awaited,6", heading="sample,glucose"))
    with collected(line.config_path, Wanted("line"), minutes=10) as found:
        assert [sample.readings[0].held.measurement for sample in found.lab_samples] == [1, 6]


def test_a_corrected_sampling_time_replaces_the_wrong_one(desk, sheet):
    line, heading = desk(), "sample,time,glucose"
    results = line.play(4, 8, 12, at=START)
    line.command("lab", sheet(f"s1,{stamp(0)},8.1", heading=heading))
    assert "supersedes" in line.command("lab", sheet(f"s1,{stamp(1)},8.1", heading=heading), "--reason", "typo")
    assert [lab.predicted for lab in standing(line)] == [results[1].value]
    assert "stands too" in line.command("lab", sheet(f"s1,{stamp(2)},8.1", heading=heading))


def test_a_sheet_on_another_scale_is_refused_unless_a_reason_is_given(desk, sheet):
    line = desk()
    line.play(4, 8, at=START)
    milligrams = sheet(f"{stamp(0)},4000", f"{stamp(1)},8000")
    assert "times the model's" in line.refusal("lab", milligrams)
    assert standing(line) == []
    line.command("lab", milligrams, "--reason", "checked")
    assert len(standing(line)) == 2


def test_a_sheet_may_list_one_result_a_row(desk, sheet):
    line = desk(None, analytes={"glucose": "g/L", "lactate": "mM"})
    rows = "a,{0},Glucose,4.5,g/L", "a,{0},pH,7.1,", "a,{0},Lactate,12,mM", "b,{1},glucose,3,g/L"
    listed = sheet(*(row.format(stamp(0), stamp(9)) for row in rows), heading="sample,time,analyte,value,unit")
    stored = [(lab["sample"], lab["analyte"], lab["value"]) for lab in records("lab", line.config_path, listed)]
    assert stored == [("a", "glucose", 4.5), ("b", "glucose", 3), ("a", "lactate", 12)]
