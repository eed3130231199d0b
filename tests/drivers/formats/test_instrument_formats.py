"""Each maker's files, on small examples. `test_real_data.py` has the real ones."""

import math
import tracemalloc
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from support.files import AXIS, PLATES, SPECTRA, VALUES, jcamp, spc
from support.in_process import output, refusal
from support.reading import as_workbook, document, parse
from support.spectra import wdf
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.drivers import formats
from titerwatch.drivers.contract import check_format

WELLS = [("file:A01", [450, 620], [0.1, 0.2], "absorbance"), ("file:B02", [450, 620], [0.3, 0.4], "absorbance")]
EVERY = PLATES | SPECTRA | {"wdf": wdf([VALUES], AXIS), "rows": "id,1,2,3\na,4,5,6\n", "two": "1,2\n2,3\n3,4\n"}


def wells(content):
    return [
        (spectrum.sample, spectrum.axis.tolist(), spectrum.values.tolist(), spectrum.value_unit)
        for spectrum in parse(content)
    ]


@pytest.mark.parametrize("name", SPECTRA)
def test_each_format_gives_the_same_spectrum(name):
    last = parse(SPECTRA[name])[-1]
    assert (last.axis.tolist(), last.values.tolist()) == (AXIS, VALUES)
    assert last.axis_unit == (None if name == "horiba map" else "cm-1")


@pytest.mark.parametrize("name", PLATES)
def test_each_layout_gives_the_same_plate_as_text_and_from_a_workbook(name):
    assert wells(PLATES[name]) == wells(PLATES[name].replace("\n", "\r\n").encode("utf-16")) == WELLS
    assert wells(as_workbook(PLATES[name])) == WELLS
    assert parse(PLATES[name])[0].acquired == (
        None if name == "softmax" else datetime(2021, 12, 16, 14, 32, 12, tzinfo=UTC)
    )


def test_two_views_of_one_plate_in_a_workbook_are_one_plate():
    assert wells(as_workbook(PLATES["mars plate view"], PLATES["mars endpoints"])) == WELLS
    other = PLATES["mars scan"].replace("0.1", "0.7")
    assert len({spectrum.sample for spectrum in parse(as_workbook(PLATES["mars scan"], other))}) == 4


@pytest.mark.parametrize(
    "body",
    [
        "Well,Content,Raw Data (485/520),Raw Data (485/520)\n,Time,0 h ,1 h 15 min\nA01,Sample X1,10,20\n",
        "Well,Content,Raw Data (485/520),Raw Data (485/520)\n,Time [min],0,75\nA01,Sample X1,10,20\n",
        "Cycle 1 (0 min )\n,Raw Data (485/520)\n,1,2,3\nA,10,,\nB,,,\nCycle 2 (75 min 0 s)\n"
        ",Raw Data (485/520)\n,1,2,3\nA,20,,\nB,,,\n",
    ],
)
def test_each_cycle_of_a_kinetic_run_is_a_measurement_at_its_own_time(body):
    first, second = parse("Test name: t,Date: 16.12.2021,Time: 14:32:12\nFluorescence (FI)\n" + body)
    assert [(spectrum.position, spectrum.values.tolist()) for spectrum in (first, second)] == [
        ("A01", [10]),
        ("A01#2", [20]),
    ]
    assert (second.acquired - first.acquired, first.value_unit, first.axis_unit) == (
        timedelta(minutes=75),
        "fluorescence",
        "channel",
    )


@pytest.mark.parametrize(
    "content",
    [
        spc([VALUES], unit=128),
        jcamp("400+24-6+500+14").replace("##NP", "##YUNITS=TRANSMITTANCE\n##NP"),
        PLATES["mars plate view"].replace(
            "Absorbance\n", "Absorbance,,Absorbance values are displayed as %Transmission\n"
        ),
        PLATES["softmax"].replace("Raw", "%Transmittance"),
        "nm,T%\n400,1\n410,2\n420,3\n",
        "Transmittance\nid,400,410,420\na,1,2,3\n",
    ],
)
def test_transmittance_is_known_for_what_it_is(content):
    assert parse(content)[0].value_unit == "transmittance"


def test_jcamp_repeat_codes_expand_as_the_standard_says():
    text = jcamp("400A0UJTk%V\n410A0B0T").replace("NPOINTS=4", "NPOINTS=12")
    assert (2 * parse(text)[0].values).tolist() == [10, 10, 10, 11, 12, 10, 10, 10, 10, 10, 20, 20]


@pytest.mark.parametrize(
    "name", ["spc", "spc series", "spc old", "opus", "jcamp differences", "jcamp pairs", "softmax"]
)
def test_a_format_that_can_tell_never_reads_a_cut_file(name):
    whole = document(EVERY[name]).content.rstrip(b"\n")
    for length in range(1, len(whole)):
        with pytest.raises(UnreadableError):
            parse(whole[:length])


@pytest.mark.parametrize(
    ("content", "kind", "cause"),
    [
        (spc([np.arange(100.0)], np.arange(100.0))[:-80] + bytes(80), NotReadyError, "ends in zeros"),
        (spc([VALUES] * 3)[:-96] + bytes(96), NotReadyError, "not fully written"),
        (SPECTRA["opus"][:-200] + bytes(200), NotReadyError, "not fully written"),
        (SPECTRA["bwtek"].rpartition("3;")[0], NotReadyError, "4 of 5 pixels"),
        (SPECTRA["wasatch"].rpartition("3,803")[0], NotReadyError, "3 of 4 pixels"),
        (SPECTRA["wire map"] + "0\t3.5\t400\t1\n", NotReadyError, "1 of 4 points"),
        (SPECTRA["horiba map"][:-6], NotReadyError, "cut short"),
        (PLATES["mars plate view"].partition("B,,0.4")[0], NotReadyError, "not whole"),
        (PLATES["bmg ascii"].rpartition("B02")[0], NotReadyError, "cut short"),
        (PLATES["gen5"].partition("\t0.4")[0], NotReadyError, "cut short"),
        (as_workbook(PLATES["mars scan"])[:-50], NotReadyError, "not a whole one"),
        (as_workbook("a,b\n"), UnreadableError, "unknown format"),
        (jcamp("400B4l0\n410gN06m86"), UnreadableError, "check value after point 2"),
        (jcamp("400As99999999999"), UnreadableError, "damaged"),
        (jcamp("1,2", "(XY..XY)").replace("XYDATA", "PEAK TABLE"), UnreadableError, "peak tables"),
        (b"\xd0\xcf\x11\xe0" + "DataStorage1".encode("utf-16-le"), UnreadableError, "Shimadzu"),
    ],
    ids=lambda value: "" if not isinstance(value, str) or len(value) > 30 else value,
)
def test_an_unfinished_or_foreign_file_is_named_as_such(content, kind, cause):
    with pytest.raises(kind, match=cause):
        parse(content)


@pytest.mark.parametrize("name", EVERY)
def test_damage_ends_in_data_or_a_refusal_within_bounds(name):
    kind = formats.recognise(whole := document(EVERY[name]))
    kind.read(whole)
    tracemalloc.start()
    try:
        check_format(kind, whole.content, rounds=40)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_saturated_pixel_of_a_bwtek_file_is_found_under_its_dark():
    [spectrum] = parse(SPECTRA["bwtek"].replace("100,5;250", "65535,0;250"))
    assert (spectrum.ceiling, parse(SPECTRA["bwtek"])[0].ceiling) == (250, math.inf)


def test_inspect_saves_spectra_and_a_heat_map(tmp_path):
    (plate := tmp_path / "$p^.csv").write_text(PLATES["mars scan"])
    output("inspect", plate, "--plot", tmp_path / "plate.svg", "--at", 600)
    assert "At 620 nm" in (tmp_path / "plate.svg").read_text()
    assert "the axis runs from 450 to 620" in refusal("inspect", plate, "--plot", tmp_path / "plate.png", "--at", 9)


def test_every_measured_block_is_a_plate_whatever_its_name():
    def block(title, value):
        return f"{title}\nWavelength\tA1\tA2\n" + "".join(f"{nm}\t{value}\t{value}\n" for nm in (400, 410, 420)) + "\n"

    spectra = parse(block("Blank Read 1", 0.1) + block("Read 1", 0.2) + block("Concentration series", 0.3))
    assert [spectrum.values[0] for spectrum in spectra] == [0.2, 0.2, 0.3, 0.3]
    named = parse(block("Plate:\tBlank check 2\t1.3", 0.1) + block("Plate:\tPlate 3\t1.3", 0.2))
    assert [spectrum.metadata["plate"] for spectrum in named[::2]] == ["Blank check 2", "Plate 3"]
