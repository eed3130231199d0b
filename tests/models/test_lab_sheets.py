"""A folder of spectra and a lab sheet, as scientists keep them."""

import io
import os
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl
import pytest

from support.in_process import call
from support.lab_exports import cedex, cedex_row
from support.spectra import measure, training_set, two_column, wdf, wide_table
from titerwatch.core.errors import TiterwatchError
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.simulators.vaccine_line import ABSORBANCE_AXIS, mars_scan
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.references import read_targets
from titerwatch.models.data.request import Data
from titerwatch.models.data.samples import read_samples

CLEAN = {"S1": 1.5, "S2": 2.25, "S3": 1234.5}


def workbook(*sheets, number_format="General"):
    """A page can start with its title."""
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet(rows.pop(0) if isinstance(rows[0], str) else None)
        for row in rows:
            sheet.append(row)
        for one in (one for row in sheet for one in row if isinstance(one.value, float)):
            one.number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.fixture
def joined(tmp_path, rng):
    """Gives each sample's reference, the unit and the notes."""
    (folder := tmp_path / "spectra").mkdir()

    def joined(*sheets, names=CLEAN, **options):
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / f"{name}.txt").write_bytes(two_column(measure(5, rng)))
        labels = [tmp_path / f"lab{number}" for number in range(len(sheets))]
        for path, content in zip(labels, sheets, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        data, notes = Data([folder], ["titer"], labels=labels, **options), Notes()
        samples = read_samples(data, notes)
        [target] = read_targets(samples, data, notes)
        values = {one.full_name: value for one, value in zip(samples, target.values.tolist(), strict=True)}
        return {name: value for name, value in values.items() if not np.isnan(value)}, target.unit, notes

    joined.folder = folder
    return joined


@pytest.mark.parametrize(
    "sheet",
    [
        "sample,titer (g/L)\nS1,1.5\nS2,2.25\nS3,1234.5\n",
        "Titer\nWeek 3;;\n\nSample ID;TITER [g/L];Analyst\ns1;1,5;A\n\ns-02;2,25;B\nS3.txt;1.234,5;A\nMean;412;\n",
        'name,titer\nS1,"1,5 g/L"\nS2,"2,25 g/L"\nS3,"1234,5 g/L"\n',
        "sample\ttiter\n\t(g/L)\nS1\t1.5\nS2\t2.25\nS3\t1.2345e3\n".encode("utf-16"),
        "sample,titer,unit\nS1,1.5,g/L\nS2,2.25,g/l\nS3,1234.5,g/L\n",
        "sample,titer,unit\nS1,1.5,\nS2,2.25,g/L\nS3,1234.5,\n",
        "sample,analyte,value,unit\nS1,pH,7.1,\nS1,Titer,1.5,g/L\nS2,titer,2.25,g/L\nS2,Na,9,mM\nS3,TITER,1234.5,\n",
        "LIMS\nSample;Component;Result (g/L)\nS1;Titer;1,5\nS2;titer;2,25\nS3;titer;1.234,5\n",
        "sample,titer,unit\nS1,1.5,g/L\nS2,2250,mg/L\nS3,1234.5,mg/mL\n",
        "sample,titer\nUnit,g/L\nS1,1.5\nS2,2.25\nS3,1234.5\n",
        "sample;titer (g/L)\nS1;15 x 10^-1\nS2;2,25\nS3;1,2345\u00d710\u00b3\n",
        "sample,titer\nS1,1.4 g/L\nS1,1.6 g/L\nS2,2.25 g/L\nS3,1234.5 g/L\n",
        workbook(
            [["Notes"]], [["Lab report"], [], [None, "Sample", "Titer (g/L)"], *([None, *row] for row in CLEAN.items())]
        ),
    ],
)
def test_a_sheet_as_people_save_it_gives_the_clean_values(joined, sheet):
    values, unit, notes = joined(sheet)
    assert (values, unit, notes.left_out) == (CLEAN, "g/L", {})


def test_every_row_and_file_that_is_not_used_is_listed_with_its_reason(joined):
    (joined.folder / "readme.txt").write_text("Run on Tuesday")
    rows = ["S1,<LOQ,", "S2,3,", "S2,9,retest", "S3,4.0,", "S3,4.2,", "S4,1,", "S4,20,", "S9,1,", ",7,"]
    values, _, notes = joined("\n".join(["sample,titer,remark", *rows]), names=["S1", "S2", "S3", "S4", "S5"])
    assert values == {"S2": 9, "S3": pytest.approx(4.1)}
    listed = "\n".join(notes.lines())
    for line in (
        "titer '<LOQ' is a limit, not a value: S1",
        "a retest replaces its titer: lab0 line 3",
        "titer is the mean of lab0 line 5 and lab0 line 6",
        "disagree, and the last is not marked as a retest: lab0 line 7 and lab0 line 8",
        "no spectrum has its name: lab0 line 9 (S9)",
        "it names no sample: lab0 line 10",
        "no row of the lab sheet is for it: S5",
        "readme.txt",
    ):
        assert line in listed


def test_repeats_take_their_samples_row_and_batches_keep_equal_names_apart(joined):
    sheet = "batch,sample,titer\nB1,S1,1\nB2,S1,2\nB1,S10,3\n"
    values, _, _ = joined(sheet, names=["B1/S1_rep1", "B1/S1_rep2", "B2/S1", "B1/S10"])
    assert values == {"B1/S1_rep1": 1, "B1/S1_rep2": 1, "B2/S1": 2, "B1/S10": 3}


@pytest.mark.parametrize(
    "sheets",
    [
        ["well,titer\nA1,1\nA02,2\nb1,3\n"],
        ["Titer (g/L)\n,1,2,3\nA,1,2,\nB,3,,\n"],
        [workbook([["Plate 7"], [None, 1, 2, 3], ["A", 1, 2], ["B", 3]])],
        [";1;2;3\nA;x;y;\nB;z;;\n", "sample,titer\nz,3\nx,1\ny,2\n"],
    ],
)
def test_wells_get_their_values_from_a_list_or_a_plate_map(joined, rng, sheets):
    wells = {well: rng.uniform(0, 1, len(ABSORBANCE_AXIS)) for well in ("A01", "A02", "B01", "B02")}
    (joined.folder / "plate.csv").write_bytes(mars_scan(wells, datetime.now(UTC)))
    assert joined(*sheets, names=[])[0] == {"plate:A01": 1, "plate:A02": 2, "plate:B01": 3}


@pytest.mark.parametrize(
    "sheet",
    [
        "Date;Time;Titer\n13/07/2026;12:02;1\n13/07/2026;13:29;2\n14/07/2026;01:00;3\n",
        "Date;Sample time;Titer\n13/07/2026;12:02;1\n13/07/2026;13:29;2\n14/07/2026;01:00;3\n",
        "Sampled;Time of day;Titer\n13/07/2026;12:02;1\n13/07/2026;13:29;2\n14/07/2026;01:00;3\n",
        workbook(
            [
                ["Sampled", "Titer"],
                *(
                    [datetime.fromisoformat(f"2026-07-13 {at}"), n]
                    for n, at in enumerate(["12:02", "13:29", "23:00"], 1)
                ),
            ]
        ),
    ],
)
def test_local_sampling_times_find_the_nearest_spectrum_within_the_tolerance(joined, rng, sheet):
    for number in range(8):
        (path := joined.folder / f"t{number}.txt").write_bytes(two_column(measure(5, rng)))
        os.utime(path, ((datetime(2026, 7, 13, 10, tzinfo=UTC) + timedelta(minutes=15 * number)).timestamp(),) * 2)
    values, _, notes = joined(sheet, names=[], settings=ReadSettings(time_zone="Europe/Berlin"))
    assert values == {"t0": 1, "t6": 2}
    assert len(notes.left_out["no spectrum is within 10 minutes"]) == 1


def measured_at(folder, rng, **minutes):
    for name, minute in minutes.items():
        (path := folder / f"{name.replace('__', '/')}.txt").parent.mkdir(exist_ok=True)
        path.write_bytes(two_column(measure(5, rng)))
        os.utime(path, (datetime(2026, 7, 13, 10, minute, tzinfo=UTC).timestamp(),) * 2)


def test_a_time_finds_only_the_spectra_of_its_own_reactor(joined, rng):
    measured_at(joined.folder, rng, R1__a=0, R2__a=3, R1__b=30)
    sheet = "reactor,sampled,titer\nR2,2026-07-13 10:00Z,2\nR1,2026-07-13 10:03Z,1\nR2,2026-07-13 10:30Z,9\n"
    assert joined(sheet, names=[])[0] == {"R1/a": 1, "R2/a": 2}
    with pytest.raises(TiterwatchError, match="several batches have a spectrum at its time"):
        joined("sampled,titer\n2026-07-13 10:00Z,2\n", names=[])


def test_a_running_number_does_not_overrule_times(joined, rng):
    measured_at(joined.folder, rng, **{"1": 0, "2": 20, "3": 40})
    with pytest.raises(TiterwatchError, match="--join name or --join time"):
        joined("id,sampled,titer\n1,2026-07-13 10:20Z,2\n2,2026-07-13 10:40Z,3\n", names=[])


@pytest.mark.parametrize(
    ("sheet", "values"),
    [
        ("Plate 1\n,1,2,3\nA,1,,\nPlate 2\n,1,2,3\nA,2,,\n", {"plate1/A1": 1, "plate2/A1": 2}),
        ("plate,well,titer\n2,A1,5\n", {"plate2/A1": 5}),
        (
            workbook(*([f"Plate {n}", ["well", "titer"], ["A1", 1 + n / 10]] for n in (1, 2))),
            {"plate1/A1": 1.1, "plate2/A1": 1.2},
        ),
    ],
)
def test_a_title_a_column_or_a_page_says_which_plate_is_meant(joined, sheet, values):
    assert joined(sheet, names=["plate1/A1", "plate2/A1"])[0] == values
    with pytest.raises(TiterwatchError, match="no spectrum of its name is in its batch or plate"):
        joined("plate,well,titer\nP-9,A1,5\n", names=[])


def test_a_cell_that_shows_a_percentage_is_read_as_shown(joined):
    assert joined(workbook([["sample", "titer (%)"], ["S1", 0.052]], number_format="0.0%"))[:2] == ({"S1": 5.2}, "%")
    assert joined(workbook([["sample", "titer (%)"], ["S1", 0.052]]))[:2] == ({"S1": 0.052}, "%")


@pytest.mark.parametrize("rows", ["S1,1,retest\nS1,9,", "S1,9,\nS1,1,needs retest"])
def test_a_row_that_may_only_ask_for_a_retest_replaces_nothing(joined, rows):
    assert joined(f"sample,titer,remark\n{rows}\nS2,2,\n")[0] == {"S2": 2}


def test_a_second_sheet_adds_values_but_changes_none(joined):
    assert joined("sample,titer\nS1,1\nS2,\n", "sample,titer\nS1,\nS2,2\n")[0] == {"S1": 1, "S2": 2}
    with pytest.raises(TiterwatchError, match="S1 has titer 1 in lab0 line 2, and 7 in lab1 line 2"):
        joined("sample,titer\nS1,1\n", "sample,titer\nS1,7\n")


def test_files_that_are_taken_for_repeats_are_listed(joined):
    values, _, notes = joined("sample,titer\nS1,1\n", names=["S1a", "S1_24"])
    assert values == {"S1a": 1, "S1_24": 1}
    assert any("as repeats" in note and "S1_24" in note for note in notes.assumed)


def test_of_a_wdf_and_its_export_the_wdf_is_taken(joined, rng):
    (joined.folder / "S1.wdf").write_bytes(wdf([(values := measure(5, rng))[::-1]]))
    (joined.folder / "S1.txt").write_bytes(two_column(values))
    _, _, notes = joined("sample,titer\nS1,1\n", names=[])
    assert notes.left_out == {"it is an export of a file beside it": [str(joined.folder / "S1.txt")]}


@pytest.mark.parametrize(
    ("sheet", "options", "cause"),
    [
        ("sample,titer (mM)\nS1,1\n", {"unit": ["g/L"]}, "the molar mass of titer is not known"),
        ("sample,glucose\nS1,1\n", {}, "no such column in lab0, which has sample, glucose"),
        ("sample,titer\nX1,1\n", {}, "no row of lab0 matches a spectrum"),
        ("analyte,value\npH,7\nNa,9\n", {}, "lists no result for titer; it has pH, Na"),
        ("sample,test,result,amount\nS1,titer,7,2\n", {}, "either could be the result"),
        ("sample,titer\nS1,1,5\nS2,2,5\n", {}, "lab0 line 2 has more cells"),
        ("sample;titer\nS1;1,500\nS2;2,250\n", {}, "1,500 is ambiguous|2,250 is ambiguous"),
        ("sampled,titer\n04/05/2026 10:00,1\n", {}, "--date-order"),
        (b"PK\x03\x04 cut short", {}, "not a workbook"),
        ("sample;titer\nS1;985\nS2;1.122\n", {}, "1.122 is ambiguous"),
        (
            "sample,titer,unit,remark\nS1,1,g/L,\nS1,5,mM,retest\n",
            {},
            "is in mM, which cannot be converted to titer's g/L",
        ),
        ("", {}, "no plate map, and no rows"),
    ],
)
def test_a_sheet_that_cannot_be_trusted_is_refused_with_its_cause(joined, sheet, options, cause):
    with pytest.raises(TiterwatchError, match=cause):
        joined(sheet, **options)


def test_the_command_trains_from_a_folder_as_from_the_table(tmp_path, rng):
    columns, rows = training_set(rng, groups=15)
    (tmp_path / "table.csv").write_bytes(wide_table(columns, rows))
    (tmp_path / "run").mkdir()
    for name, row in zip(columns["sample_id"], rows, strict=True):
        (tmp_path / "run" / f"{name}.txt").write_bytes(two_column(row))
    sheet = [["Sample", "Glucose"], *map(list, zip(columns["sample_id"], columns["glucose"], strict=True)), ["lost", 3]]
    (tmp_path / "run" / "lab.xlsx").write_bytes(workbook(sheet))
    common = "--target", "glucose", "--method", "pls", "--out", "m.onnx", "--json"
    from_folder = call("train", "run", "--labels", "run/lab.xlsx", *common, cwd=tmp_path)
    assert from_folder.stdout == call("train", "table.csv", *common, cwd=tmp_path).stdout != ""
    assert "no spectrum has its name: lab.xlsx Sheet1 row 32 (lost)" in from_folder.stderr


def test_an_analysers_export_labels_spectra_in_the_unit_that_is_asked_for(tmp_path, rng):
    for name in "S1", "S2":
        (tmp_path / f"{name}.txt").write_bytes(two_column(measure(5, rng)))
    time = "2026-03-16 12:00:00"
    rows = ("S1", "GLC3B", "1.80156"), ("S1", "LAC2B", "0.5"), ("S2", "GLC3B", "< 0.02"), ("S2", "LAC2B", "1.5")
    (archive := tmp_path / "archive").write_text(cedex(*(cedex_row(time, *row) for row in rows)))
    files, notes = [tmp_path / "S1.txt", tmp_path / "S2.txt"], Notes()
    data = Data(files, ["glucose", "lactate"], labels=[archive], unit=["mM", "g/L"])
    glucose, lactate = read_targets(read_samples(data, notes), data, notes)
    np.testing.assert_allclose([glucose.values, lactate.values], [[10, np.nan], [0.5, 1.5]])
    assert "is a limit, not a value: S2" in "\n".join(notes.lines())
