"""The layouts of spectrometers' exports, and tables that hold no spectra, on made-up files."""

import json
from datetime import UTC, datetime

import numpy as np
import openreadout
import pytest

from support.files import AXIS, VALUES, jcamp
from support.layouts import omnic, perkinelmer
from support.reading import document, parse
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.drivers import formats
from titerwatch.drivers.contract import check_format

TIME = datetime(2021, 12, 16, 14, 32, 12, tzinfo=UTC)


def lines(layout):
    """Return a line for each point, with its place on the axis and its value as fields 0 and 1."""
    return "".join(layout.format(*point) + "\n" for point in zip(AXIS, VALUES, strict=True))


OCEAN = "Date: Thu Dec 16 15:32:12 CET 2021\nIntegration Time (usec): 2500 (A1)\nNumber of Pixels in Spectrum: 4\n"
CARY = (
    "Baseline 100%T,,broth,,\nWavelength (nm),Abs,Wavelength (nm),Abs,\n"
    + lines("{0},9,{0},{1},")
    + "440,9,,,\n\nBaseline 100%T,\nCollection Time: 12/16/2021 2:30:00 PM\n<Current Wavelength> , 420.0\n\n"
    "broth,\nCollection Time: 12/16/2021 2:32:12 PM\nStart (nm)     400.0\n"
)
# Each has one measurement, with AXIS and VALUES: its content, its name, its units and whether it has TIME.
SINGLE = {
    "avantes": (
        "Integration time: 2,5 ms\nWave ;Dark ;Ref. ;Sample ;Transmittance\n[nm];[counts];[counts];[counts];[%]\n"
        + lines("{};9;9;9;{}"),
        ("file", "nm", "transmittance", None),
    ),
    "avantes scope": (
        "Wave;Sample;Dark;Reference\n[nm];[counts];[counts];[counts]\n" + lines("{};{};9;9"),
        ("file", "nm", "counts", None),
    ),
    "avantes irradiance": (
        "Wave;Sample;Dark;Absolute Irradiance;Photon Counts\n[nm];[counts];[counts];[µWatt/cm²/nm];[µMol/s/m²/nm]\n"
        + lines("{};9;9;{};9"),
        ("file", "nm", None, None),
    ),
    "jaz irradiance": (
        OCEAN
        + ">>>>>Begin Processed Spectral Data<<<<<\nW\tD\tS\tP\n"
        + lines("{}\t9\t9\t{}")
        + ">>>>>End Processed Spectral Data<<<<<\n>>>>>Begin Calibration Data<<<<<\n9\n9\n>>>>>End<<<<<\n",
        ("file", "nm", None, TIME),
    ),
    "andor": (
        lines("{},{},") + "\nDate and Time:  Thu Dec 16 14:32:12 2021\nImage Format: 1, 1024, 1, 256\n",
        ("file", None, None, TIME),
    ),
    "genesys": (
        "Mode,ABS\nLower,400\nLength,4\n,,\nwavelength(nm) , %T , ABS\n" + lines("{},9,{}"),
        ("file", "nm", "absorbance", None),
    ),
    "two axes": ("Pixel,Wavelength,Raman shift,Counts\n" + lines("{0},1{0},{0},{1}"), ("file", "cm-1", "counts", None)),
    "jaz": (
        OCEAN + ">>>>>Begin Processed Spectral Data<<<<<\nW\tD\tR\tS\tP\n" + lines("{}\t9\t9\t9\t{}"),
        ("file", "nm", None, TIME),
    ),
    "oceanview": (OCEAN + ">>>>>Begin Spectral Data<<<<<\n" + lines("{}\t{}"), ("file", "nm", None, TIME)),
    "cary": (CARY, ("broth", "nm", "absorbance", TIME)),
    "cary alone": ("broth,,\nWavelength (nm),%T,\n" + lines("{},{},"), ("broth", "nm", "transmittance", None)),
    "uvprobe": ('"broth - RawData"\n"Wavelength nm."\t"R%"\n' + lines("{}\t{}"), ("file", "nm", "reflectance", None)),
    "shimadzu ir": (
        "##TITLE=No Description\n##DATA TYPE=INFRARED SPECTRUM\n##XUNITS=1/CM\n##YUNITS=%T\n" + lines("{}\t{}"),
        ("file", "cm-1", "transmittance", None),
    ),
    "lunatic": (
        'Report,\nDate,16/12/2021 14:32:12\n\nPlate ID,"Plate\nPosition",Sample name,A400 (10mm),'
        "A410 (10mm),A420 (10mm),"
        "A430 (10mm),A400 Concentration (mg/ml),A260,Background (A340)\nP1,B3,broth,12,-3,250,7,9,9,9\n",
        ("broth", "nm", "absorbance", TIME),
    ),
    "nanodrop": (
        "Sample Id\tSample Name\tDate & Time\tA260/A280\tA280\t400\t410\t420\t430\n"
        "a43deb15-6e06-5196-435b-48dc2d2b7e76\tbroth\t12/16/2021 03:32:12 PM(+01:00)\t9\t9\t12\t-3\t250\t7\n",
        ("broth", "nm", "absorbance", TIME),
    ),
    "jcamp commas": (
        jcamp("400,0, 24,0\n410,0, -6,0\n420,0, 500,0\n430,0, 14,0", "(XY..XY)"),
        ("file", "cm-1", None, None),
    ),
    "spa": (omnic(), ("file", "cm-1", "absorbance", TIME)),
    "sp": (perkinelmer(), ("file", "cm-1", "absorbance", TIME)),
    "sp text": (
        "PE UV   SPECTRUM    ASCII   PEDS  1.60\n-1\n#HDR\n-1\n-1\n#GR\nNM\nA\n1\n0\n400\n10\n4\n8\n250\n-3\n#DATA\n"
        + lines("{}\t{}"),
        ("file", "nm", "absorbance", None),
    ),
}


@pytest.mark.parametrize("name", SINGLE)
def test_each_layout_gives_only_the_measurement(name):
    content, facts = SINGLE[name]
    [spectrum] = parse(content)
    assert (spectrum.axis.tolist(), spectrum.values.tolist()) == (AXIS, VALUES)
    assert (spectrum.sample, spectrum.axis_unit, spectrum.value_unit, spectrum.acquired) == facts
    whole = document(content)
    check_format(formats.recognise(whole), whole.content, rounds=10)


@pytest.mark.parametrize("name", ["avantes", "jaz", "oceanview"])
def test_an_exposure_in_the_header_is_kept(name):
    assert parse(SINGLE[name][0])[0].metadata == {"exposure (ms)": "2.5"}


@pytest.mark.parametrize("name", ["spa", "sp"])
def test_another_reader_finds_the_same_in_a_made_up_binary_file(name):
    with openreadout.File(SINGLE[name][0]) as file:
        assert np.ravel(file.read_trace(0)).tolist() == VALUES


@pytest.mark.parametrize("name", ["spa", "sp"])
def test_a_cut_binary_file_is_never_read(name):
    whole = SINGLE[name][0]
    for length in range(20, len(whole)):
        with pytest.raises(NotReadyError):
            parse(whole[:length])
    with pytest.raises(NotReadyError, match="ends in zeros"):
        parse(whole[:-32] + bytes(32))


@pytest.mark.parametrize("name", ["genesys", "jaz", "oceanview", "sp text"])
def test_a_text_that_states_its_length_is_waited_for(name):
    with pytest.raises(NotReadyError, match="3 of 4"):
        parse(SINGLE[name][0].rpartition("430")[0])


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Wavelength,Reference,Sample", ["Reference", "Sample"]),
        ("Wavelength,0.5,1.5", ["0.5", "1.5"]),
        ("Wavelength,Abs,Abs", ["file:1", "file:2"]),
        ("Length,4\nX-Axis,a,b\nrel. 1/cm,CCD cts,CCD cts", ["a", "b"]),
    ],
)
def test_columns_are_named_by_what_is_no_unit(header, names):
    assert [spectrum.sample for spectrum in parse(f"{header}\n" + lines("{0},{1},{1}"))] == names


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp932", "培養液"), ("cp1250", "Šťáva žlutá"), ("cp1251", "Проба"), ("cp949", "시료")]
)
def test_names_in_other_code_pages(encoding, name):
    text = f"nm,{name} 1,{name} 2\n" + lines("{0},{1},{1}")
    assert parse(text.encode(encoding))[0].sample == f"{name} 1"


def test_a_series_with_no_headings_has_each_spectrum_at_its_own_time():
    text = "".join(f"{pixel},{pixel % 7},{pixel % 5},\n" for pixel in range(1, 101))
    text += "\nDate and Time:  Thu Dec 16 14:32:12 2021\nExposure Time (secs):  0.5\nKinetic Cycle Time (secs):  30\n"
    first, second = parse(text)
    assert (first.acquired, (second.acquired - TIME).seconds, first.metadata) == (TIME, 30, {"exposure (ms)": "500"})


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("timestamp,temperature,pH,feed", "2026-03-16 09:{0:02},37.0,7.1,0.{0}"),
        ("vessel,total,viable,viability", "R1,9{0},8{0},7.5"),
        ("time (h),glucose", "{0},5.{0}"),
        ("concentration,OD", "{0},0.{0}"),
        ("batch,hours,pH", "7,{0},7.{0}"),
        ("", "{0},37.0,7.1,0.{0}"),
        ("", "2026-03-16 09:{0:02},37.0,7.1,0.{0}"),
        ("time (h),R1,R2", "{0},5.{0},4.{0}"),
        ("well,concentration", "A{0},1.5"),
    ],
)
def test_a_table_of_other_things_is_no_spectrum(header, row):
    with pytest.raises(UnreadableError, match="unknown format"):
        parse(f"{header}\n" + "".join(row.format(number) + "\n" for number in range(1, 80)))


def test_the_examples_of_real_layouts_give_their_known_values(shared):
    for entry in json.loads((shared / "inputs" / "expected.json").read_text()):
        path, expected = shared / "inputs" / entry["file"], entry["expect"]
        if entry["command"] != "inspect" or "probe" not in expected:
            continue
        spectra = formats.read(path)
        assert (len(spectra), len(spectra[0].values)) == (expected["spectra"], expected["points"]), path
        for probe in expected["probe"]:
            spectrum = spectra[probe["spectrum"]]
            assert spectrum.values[probe["point"]] == pytest.approx(probe["value"]), path
            assert probe["axis"] in (None, pytest.approx(spectrum.axis[probe["point"]])), path
            assert probe.get("sample_contains", "") in spectrum.sample, path


_STACKED = (
    "{}\n5/14/2024 5:0{} PM\nWavelength (nm)\t10mm Absorbance\n//WLCalib: Shift \t0.2\t\n"
    "220.0\t1\n220.5\t2\n221.0\t3\n\n"
)
_WITEC = "//Exported ASCII-File\n[Header]\nSizeGraph = 4\nXAxisUnit = rel. 1/cm\nDataUnit = CCD cts\n\n[Data]\n"


def test_spectra_one_below_the_other_have_their_names_and_times():
    text = _STACKED.format("broth", 4) + _STACKED.format("7", 5)
    found = [(each.sample, each.acquired.minute, each.values.tolist(), each.value_unit) for each in parse(text)]
    assert found == [("broth", 4, [1, 2, 3], "absorbance"), ("7", 5, [1, 2, 3], "absorbance")]
    with pytest.raises(NotReadyError):
        parse(text.rpartition("221.0")[0])


def test_a_report_is_read_under_any_of_its_headings_and_without_its_standards():
    text = (
        "Sample\tDate and Time\tA280 (Abs)\t260/280\nbroth\t5/14/2024 5:04 PM\t1.5\t0.6\n\n"
        "Sample ID\tCurve Type\tRef conc\tRef Abs\tStd 1 conc\nbroth\tInterp\t\t\t\n"
    )
    assert [(each.sample, each.acquired.hour, *each.axis, *each.values) for each in parse(text)] == [
        ("broth", 17, 280, 1.5)
    ]


def test_witecs_header_gives_the_units_and_shows_a_cut():
    points = "100\t5\n101\t6\n102\t7\n"
    [spectrum] = parse(_WITEC + points + "103\t8\n")
    assert (spectrum.axis_unit, spectrum.value_unit) == ("cm-1", "counts")
    with pytest.raises(NotReadyError, match="3 of 4 points"):
        parse(_WITEC + points)


def test_each_row_of_an_ocean_series_has_its_time():
    cells = "".join(f"\t{300 + point}" for point in range(8))
    rows = "".join(f"10:11:1{second}.000\t155255467{second}000{cells}\n" for second in range(2))
    series = parse(f"XAxis mode: Wavelengths\n>>>>>Begin Spectral Data<<<<<\n{cells}\n{rows}")
    assert [(each.sample, each.acquired.timestamp(), each.values[0]) for each in series] == [
        ("file:1", 1552554670, 300),
        ("file:2", 1552554671, 300),
    ]
