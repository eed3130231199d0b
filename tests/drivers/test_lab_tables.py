"""Analysers' exports and lab sheets: the right column, in the right unit, or a refusal that says why."""

import pytest

from support.lab_exports import cedex, cedex_row, flex2, flex2_row, worksheet
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.conversion import conversion_factor
from titerwatch.drivers.sheets.lab_table import Analyte, read_lab_table
from titerwatch.drivers.sheets.sheet import name_in, time_in, vessel_in

MILLIONS = "10^6 cells/mL"
XR_TIME, NOON = "16 Mar 2026 9:07:12 AM", "2026-03-16 12:00:00"
XR_SUMMARY = worksheet(
    ["Vi-CELL XR 2.04"],
    [],
    ["Sample ID", "File name", "Cell type", "Sample date", "Total", "Viable", "Viability", "Viable cells"],
    ["", "", "", "", "cells", "cells", "(%)", "/ml (x10^6)"],
    ["hidden", "", "", "", 0, 0, 0, 0],
    ["S1", "S1.txt", "CHO", XR_TIME, 1000, 925, 92.5, 3.14],
)
XR_TEXT = f"""Vi-CELL XR 2.06.3

Sample ID : S1
Time :
LogDate : 16 Mar 2026  9:01:00 AM
RunDate : {XR_TIME}

Results:
Viable cells : 925
Viability (%) : 92.5
Total viable cells / ml (x 10^6) : 3.14

SizeData : 3,9,17,17,25,29,22,29,34,33,49
"""
XR_REPORT = worksheet(
    ["Vi-CELL XR 2.04"],
    ["Sample ID", "", "S1"],
    ["Date/Time", "", XR_TIME],
    ["Viable cells", "", "", 925, "", "Minimum diameter (microns)", "", "", 5],
    ["Viability (%)", "", "", 92.5, "", "Maximum diameter (microns)", "", "", 50],
    ["Viable cells / ml (x 10^6)", "", "", 3.14, "", "Dilution factor", "", "", 1],
)
BLU_COLUMNS = "Cell count,Viable cells,Viable (x10^6) cells/mL,Viability (%)"
BLU_SUMMARY = f"Sample ID,{BLU_COLUMNS},Analysis date/time,Wash\nS1,1000,925,3.14,92.5,3/16/2026 9:07,Normal,tag\n"
BLU_DETAIL = f"""Sample ID,Cell type,Analysis date/time,Dilution
S1,CHO,3/16/2026 9:07,1
Part number,Lot number,Reagent,Expiration
C1,100,Trypan Blue,6/10/2027 12:00:00 AM
Image#,{BLU_COLUMNS}
1,10,9,3.01,90.0
,,,,
Total,1000,925,3.14,92.5
"""
HIRES = (
    "Reactor identifer,Sample identifer,Data set name,Sample draw Time,Date finished,Viable Cell Count,Viability,"
    "Viable Cell Conc.,Aggregate Rate\nR7,S1,Original,3/9/2026 9:07:00 AM,3/16/2026 9:00:00 AM,925,92.5,3140000,6.4"
)


@pytest.fixture
def table(tmp_path):
    def table(content, *analytes, name="lab.csv", **options):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_lab_table(path, analytes, ReadSettings(), **options)

    return table


@pytest.fixture
def column(table):
    def column(content, *analyte):
        return [row.cells[analyte[0]] for row in table(content, Analyte(*analyte)).rows]

    return column


@pytest.mark.parametrize(
    ("content", "time"),
    [
        pytest.param(XR_SUMMARY, XR_TIME, id="XR summary"),
        pytest.param(XR_TEXT, XR_TIME, id="XR text"),
        pytest.param(XR_REPORT, XR_TIME, id="XR report"),
        pytest.param(BLU_SUMMARY.encode("utf-16"), "2026-03-16 9:07", id="BLU summary"),
        pytest.param(BLU_DETAIL, "2026-03-16 9:07", id="BLU detail"),
        pytest.param(HIRES, "2026-03-09 9:07:00 AM", id="HiRes"),
    ],
)
def test_a_cell_counter_gives_the_density_and_never_the_count(table, content, time):
    analytes = Analyte("viable cells", MILLIONS), Analyte("VCD", "cells/mL"), Analyte("viability", "%")
    [row] = table(content, *analytes).rows
    assert [float(row.cells[analyte.name]) for analyte in analytes] == [3.14, 3.14e6, 92.5]
    assert (name_in(row), time_in(row)) == ("S1", time)
    with pytest.raises(UnreadableError, match=r"viable cells could be '.*' or '.*'"):
        table(content, Analyte("viable cells"))


def test_a_flex2_gives_each_analyte_in_the_unit_that_is_wanted(table):
    analytes = [
        Analyte("glucose", "mM"),
        Analyte("Glu", "mM"),
        Analyte("ammonium", "mg/L"),
        Analyte("ammonia", "mg/L"),
        Analyte("VCD", MILLIONS),
    ]
    [row] = table(flex2(flex2_row("6-5-2026  9:20", "S1", 4.5, "R2", sampled="5-6-2026  9:20")), *analytes).rows
    values = [float(row.cells[analyte.name]) for analyte in analytes]
    assert values == pytest.approx([24.978, 2.5, 36.078, 34.062, 3.14], rel=1e-4)
    assert (time_in(row), vessel_in(row)) == ("6-5-2026  9:20", "R2")


def test_a_flex2_with_no_units_has_the_usual_ones_but_none_for_a_density(table, column):
    content = flex2(flex2_row(NOON, "S1", 4.5), units="")
    assert table(content, Analyte("glucose", "g/L")).notes == ["Gluc states no unit, and is taken to be in g/L"]
    with pytest.raises(UnreadableError, match=r"Viable Density states no unit, and may be in 10\^5 or"):
        column(content, "VCD", MILLIONS)
    assert column(content, "VCD", MILLIONS, ["Viable Density (10^5 cells/mL)"]) == ["3.14"]


@pytest.mark.parametrize(
    ("name", "day"), [("SampleResults2025-02-09_110000.csv", "2025-02-09"), ("results.csv", "2/9/2025")]
)
def test_the_day_of_an_export_can_settle_the_order_of_a_date(table, name, day):
    [row] = table(flex2(flex2_row("2/9/2025 10:40", "S1", 4.5)), Analyte("glucose"), name=name).rows
    assert time_in(row) == f"{day} 10:40"


def test_a_cedex_archive_keeps_limits_and_leaves_out_controls(column):
    archive = cedex(
        cedex_row(NOON, "S1", "GLC3B", "  5.943"),
        cedex_row(NOON, "S1", "GLU2B", "  1.5", unit="mmol/L"),
        cedex_row(NOON, "QC1", "GLC3B", "  9.9", role="CON"),
        cedex_row(NOON, "S2", "GLC3B", "< 0.020", flag="< TEST RNG"),
        cedex_row(NOON, "S3", "GLC3D", "< 0.200", flag="< TEST RNG"),
        cedex_row("2026-03-16 12:09:00", "S3", "GLC3B", "  1.0", unit="mmol/L", flag="v"),
        cedex_row(NOON, "S4", "GLC3B", "  7.0", flag="CALC ERROR"),
        f"40\t{NOON}\tGLC3B\t\t\tS5\tSAM\tg/L\t \t  2.5\t  0.1\tR\n",  # as version 5 writes it
    )
    wanted = ["5943", "<20", "180.156", "flagged CALC ERROR: 7.0", "2500"]
    assert column(archive, "glucose", "mg/L") == wanted


def test_a_row_of_units_may_repeat_those_in_the_headings(column):
    assert column("sample,Lac (mM)\n,mM\nS1,10\n", "lactate", "g/L") == ["0.90078"]


def test_a_sites_own_names_choose_the_column(column):
    archive = cedex(cedex_row(NOON, "S1", "IGGHB", "  356", "mg/L"), cedex_row(NOON, "S2", "IGGHD", "  1.2"))
    with pytest.raises(UnreadableError, match="Cedex Bio export has no titer; it has IgG"):
        column(archive, "titer", "g/L")
    assert column(archive, "titer", "g/L", ["IgG"]) == ["0.356", "1.2"]
    sheet = "sample,Glucose (HPLC),Glucose (strip)\nS1,4.5,4\n"
    with pytest.raises(UnreadableError, match=r"could be 'Glucose \(HPLC\)' or 'Glucose \(strip\)'"):
        column(sheet, "glucose", "g/L")
    assert column(sheet, "glucose", "g/L", ["Glucose (HPLC)"]) == ["4.5"]
    assert column("sample,Zucker\nS1,10\n", "glucose", "g/L", ["zucker (mM)"]) == ["1.80156"]


@pytest.mark.parametrize(
    ("sheet", "analyte", "cause"),
    [
        ("sample,Glc,Gluc\nS1,1,2\n", ("glucose", "g/L"), "could be 'Glc' or 'Gluc'"),
        ("sample,Viable cells,VCD\nS1,925,3.14\n", ("viable cells", MILLIONS), "could be 'Viable cells' or 'VCD'"),
        ("sample,Viable cells\nS1,925\n", ("VCD", MILLIONS), "could be a density or a count"),
        ("sample,glucose (g/L)\n,mM\nS1,1\n", ("glucose", "g/L"), "the unit mM below the heading"),
        ("sample,glucose (%)\nS1,1\n", ("glucose", "g/L"), "is in %, which cannot be converted to glucose's g/L"),
        ("sample,glucose,unit\nS1,1,g/L\nS2,1,mM\nS3,1,\n", ("glucose", "g/L"), "line 4 states no unit"),
        (flex2(flex2_row(NOON, "S1", 4.5)), ("glu", "g/L"), "the molar mass of glu is not known"),
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(column, sheet, analyte, cause):
    with pytest.raises(UnreadableError, match=f"lab.csv.*{cause}"):
        column(sheet, *analyte)


@pytest.mark.parametrize(
    "content",
    [flex2(flex2_row(NOON, "S1", 4.5))[:-50], cedex(cedex_row(NOON, "S1", "GLC3B", "5.943"))[:-15], BLU_DETAIL[:-7]],
)
def test_an_export_that_is_cut_short_is_not_ready(table, content):
    with pytest.raises(NotReadyError, match="cut short"):
        table(content, Analyte("glucose"), Analyte("VCD"))


@pytest.mark.parametrize(
    ("old", "new", "factor"),
    [
        ("mmol / L", "mM", 1),
        ("\u00b5g/mL", "g/L", 1e-3),
        ("mg/dL", "mg/L", 10),
        ("x10^6 Cells / mL", "1e5 cells/ml", 10),
        ("10\u2076/mL", "cells/\u00b5L", 1e3),
        ("cells/mL x10^5", "million cells/mL", 0.1),
        ("kU/L", "U/mL", 1),
        ("kPa", "mmHg", 7.5006),
        ("MU/L", "U/L", None),
        ("PFU/mL", "TCID50/mL", None),
        ("log10 TCID50/mL", "log10 TCID50/L", None),
        ("cells", "cells/mL", None),
        ("1000 cells/mL", "cells/mL", None),
        ("mm", "mol/L", None),
    ],
)
def test_units_are_converted_only_where_that_is_certain(old, new, factor):
    assert conversion_factor(old, new, None, None) == (factor and pytest.approx(factor, rel=1e-4))
