"""The layouts of plate readers' exports, on made-up files."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest

from support.layouts import ENDPOINTS, RUNS, SKANIT_PAGES, WELLS, across, down, gen5, grid, softmax
from support.reading import as_workbook, document, parse
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.drivers import formats
from titerwatch.drivers.contract import check_format
from titerwatch.drivers.plates.reads import seconds_in
from titerwatch.drivers.plates.wells import row_name

EXPECTED = [(f"file:{well}", [450, 620], values, "absorbance") for well, values in WELLS.items()]
EVERY = ENDPOINTS | {f"{name} run": text for name, text in RUNS.items()}


def wells(content):
    return [(well.sample, well.axis.tolist(), well.values.tolist(), well.value_unit) for well in parse(content)]


@pytest.mark.parametrize("name", ENDPOINTS)
def test_each_layout_gives_the_measured_wells_by_their_labels(name):
    text = ENDPOINTS[name]
    assert wells(text) == wells(text.replace("\n", "\r\n").encode("utf-16")) == EXPECTED
    started = None if "softmax" in name else datetime(2021, 12, 16, 14, 32, 12, tzinfo=UTC)
    assert parse(text)[0].acquired == started


@pytest.mark.parametrize("name", RUNS)
def test_each_layout_of_a_kinetic_run_gives_each_cycle(name):
    cycles = sorted(
        (well.metadata["well"], well.metadata["seconds"], *well.axis, *well.values) for well in parse(RUNS[name])
    )
    assert cycles == [
        (well, seconds, 450, value)
        for well, values in WELLS.items()
        for seconds, value in zip(("0", "600"), values, strict=True)
    ]


@pytest.mark.parametrize("name", ENDPOINTS)
def test_a_well_with_a_word_in_place_of_its_values_arrives_marked(name):
    text = ENDPOINTS[name].replace("0.11", "Over").replace("0.12", "OVRFLW")
    over, *invalid = parse(
        text.replace("0.21", "Invalid").replace("0.22", "*0.22*").replace("0.31", "NaN").replace("0.32", "NaN")
    )
    assert (over.sample, over.values.tolist()) == ("file:A02", [math.inf, math.inf])
    assert [well.sample for well in invalid if np.isnan(well.values).all()] == ["file:B01", "file:B03"]


@pytest.mark.parametrize("name", EVERY)
def test_a_cut_file_never_gives_a_wrong_value_or_well(name):
    """Some cuts cannot be seen, such as one after a line of a list. The daemon waits for those within a number."""

    def values(content):
        return {
            (well.metadata["well"], well.metadata.get("seconds", "0"), value)
            for well in parse(content)
            for value in well.values.tolist()
        }

    text = EVERY[name]
    whole = values(text)
    for length in (place + 1 for place, letter in enumerate(text) if letter in "\t,\n"):
        try:
            assert values(text[:length]) <= whole, text[:length]
        except UnreadableError:
            continue


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ENDPOINTS["gen5 grids"].partition("\n620\n")[0], "1 of its 2 wavelengths"),
        (ENDPOINTS["gen5 one grid"].partition("\t0.21")[0], "not whole"),
        (RUNS["gen5"].partition("0:10:00\t30")[0], "1 of its 3 cycles"),
        (ENDPOINTS["spark lists"].rpartition("Mode,")[0], "1 of its 2 reads"),
        (ENDPOINTS["spark lists"].rpartition("End Time")[0], "no End Time"),
        (ENDPOINTS["magellan"].partition("B3")[0], "lacks its settings"),
        (ENDPOINTS["softmax plates"].rpartition("~End")[0], "1 of its 2 blocks"),
        (ENDPOINTS["envision"].partition("Results for Red")[0], "has no whole grid"),
        (ENDPOINTS["any grids"].partition("B\t0.22")[0], "not whole"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_half_written_file_is_waited_for(text, cause):
    with pytest.raises(NotReadyError, match=cause):
        parse(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ENDPOINTS["any grids"].replace("B\t0.21", "?\t0.21"), "line 5 has values, but names no well"),
        (ENDPOINTS["any grids"].replace("0.21", "0\t21"), "line 5 has more cells than the plate"),
        (ENDPOINTS["gen5 wells as columns"].replace("B1", "B!"), "whose heading names no well"),
        (ENDPOINTS["gen5 list"].replace("B1", "B!"), "names no well"),
        (ENDPOINTS["magellan"].replace("A2", "A!"), "line 4 has values, but names no well"),
        (ENDPOINTS["any grids"].replace("\t1\t2", "\tl\t2", 1), "lacks the numbers of its columns"),
        (ENDPOINTS["gen5 list"].replace("\t450\t", "\t#REF!\t"), "values with no label"),
        (ENDPOINTS["gen5 list"].replace("B1", "B3"), "lists the well B03 twice"),
        (ENDPOINTS["gen5 list"].replace("0.21", "0.2l"), "'0.2l' is not a number"),
        (gen5("", "Results\n" + grid("9", end="|[Concentration]")), "has no reads"),
        (
            softmax("PlateFormat", "Endpoint", "450", "\tTemperature\t1\t2\t3\n\t25\t1\t2\t4\n").replace(
                "\t1\t2\n", "\n"
            ),
            "rows cannot be told",
        ),
    ],
    ids=lambda value: value if len(value) < 45 else "",
)
def test_damage_is_refused_with_its_cause(text, cause):
    with pytest.raises(UnreadableError, match=cause):
        parse(text)


@pytest.mark.parametrize("name", EVERY)
def test_damage_ends_in_data_or_a_refusal(name):
    whole = document(EVERY[name])
    check_format(formats.recognise(whole), whole.content, rounds=8)


def test_rows_with_no_letters_are_counted_with_the_empty_ones():
    text = softmax(
        "PlateFormat", "Endpoint", "525", "\tTemperature\t1\t2\t3\n\t\t\t\t\n\t25\t\t7\t\n\n", "Fluorescence"
    )
    assert wells(text) == [("file:B02", [525], [7], "fluorescence")]


def test_each_kind_of_signal_is_a_measurement_of_its_own():
    text = gen5("", "Results\n\t1\nA\t1\t600\n\t75\t579,616\n\t418\tGFP:479/20,520/20\n\t33\tLum\n")
    assert [well[1:] for well in wells(text)] == [
        ([600], [1], "absorbance"),
        ([520, 616], [418, 75], "fluorescence"),
        ([1], [33], "luminescence"),
    ]


def test_each_plate_of_a_file_has_its_own_name_time_and_layout():
    first = ENDPOINTS["gen5 one grid"]
    spectra = parse(first + first.replace("Plate 1", "Plate 2").replace("2:32", "3:32"))
    assert [(well.metadata["plate"], well.acquired.hour) for well in spectra[::3]] == [("Plate 1", 14), ("Plate 2", 15)]
    assert [well.role for well in spectra[:3]] == ["blank", "standard", "sample"]


def test_the_pages_of_a_report_are_one_plate_and_a_bare_grid_beside_them_is_none():
    assert wells(as_workbook(*SKANIT_PAGES, grid("9"))) == EXPECTED


def test_the_small_letters_after_z_are_further_rows():
    letters = [*map(row_name, range(26)), *"abcdef"]
    text = "," + ",".join(map(str, range(1, 49))) + "\n" + "".join(f"{letter}{',5' * 48}\n" for letter in letters)
    assert [well.sample for well in parse(text)[-49:-47]] == ["file:AE48", "file:AF01"]


def test_three_days_of_a_whole_plate_are_within_the_limits():
    names = [f"{row_name(row)}{column}" for row in range(16) for column in range(1, 25)]
    cycles = "".join(f"{cycle // 4}:{cycle % 4 * 15:02}:00" + "\t0.25" * 384 + "\n" for cycle in range(288))
    spectra = parse(gen5("", "600\n\nTime\t" + "\t".join(names) + "\n" + cycles))
    assert (len(spectra), spectra[-1].position, spectra[-1].metadata["seconds"]) == (110_592, "P24#288", "258300")


@pytest.mark.parametrize("text", ["25:01:30", "1501:30", "1.01:01:30", "1 day, 1:01:30", "1900-01-01T01:01:30"])
def test_spellings_of_a_time_into_a_run(text):
    assert seconds_in(text) == 90_090


def test_a_grid_with_neither_title_nor_letters_is_read_unless_it_is_a_calculation():
    text = (
        "Plate information\nPlate,Repeat,Barcode,Formula,\n1,1,,Calc 1,\n\n9,9,9,\n9,9,9,\n\n"
        "Plate information\nPlate,Repeat,Barcode,Label,Measinfo,\n1,1,,BCA(1),Ex=Btm Em=N/A,\n\n1,2,3,\n4,5,6,\n\n"
        "Labels:\nBCA,,,,1\nExc. filter,,,,Cutoff 360\nExcitation wavelength,,,,562 nm\n"
    )
    assert wells(text)[3:] == [(f"file:B0{column}", [562], [3 + column], "absorbance") for column in (1, 2, 3)]


def test_a_scan_goes_on_past_a_wavelength_that_was_not_measured():
    [well] = parse(gen5("", "Spectrum\n\nWavelength\tA1\tA2\n300\t0.1\n310\n320\tOVRFLW\n"))
    np.testing.assert_array_equal([well.axis, well.values], [[300, 310, 320], [0.1, math.nan, math.inf]])


_GLOW = "Read\tLuminescence Endpoint\n\tFilter Set 1\n\t    Emission: 620\n"
_SPOTS = "1\t25\t\t0.1\n\t\t0.2\t\t0.3\n\n2\t25\t\t0.12\n\t\t0.22\t\t0.32\n\n"
_ENVISION = "Plate information\nPlate,Repeat,Barcode,Label,Measinfo,\n1,1,,BCA(1),De=Abs Ex=N/A Em=450 nm,\n\n"


@pytest.mark.parametrize(
    ("text", "wavelength", "unit"),
    [
        (gen5(_GLOW, "Results\n" + grid(0, end="|620")), 620, "luminescence"),
        (gen5("Read\tAbsorbance Area Scan\n", "Results\n" + grid(0, end="|Mean OD [450]")), 450, "absorbance"),
        (
            gen5("Read\tAbsorbance Endpoint\n\tWavelengths:  450, 620\n", "Results\n" + grid(0, end="|450")),
            450,
            "absorbance",
        ),
        (grid(0, end="|450"), 450, "absorbance"),
        (grid(0, end="|485,528"), 528, "fluorescence"),
        (
            "450\n\nTime\tT° 450\tA2\tB1\tB3\n" + across("0:00:00\t30") + "Results\n" + grid("9", end="|Max V [450]"),
            450,
            "absorbance",
        ),
        (softmax("PlateFormat", "Well Scan", "450", "\tTemperature\t1\t2\t3\n" + _SPOTS), 450, "absorbance"),
        (_ENVISION + ",0.11,,\n0.21,,0.31,\n", 450, "absorbance"),
        (_ENVISION + "Plate,Well,Signal,Result\n" + down("1,{},9,{}"), 450, "absorbance"),
        ("Test name: a\nAbsorbance\nGroup,Well,Content,Raw Data (450)\n" + down("A,{},X1,{}"), 450, "absorbance"),
    ],
    ids=range(10),
)
def test_one_read_has_the_kind_and_wavelength_that_its_file_states(text, wavelength, unit):
    assert wells(text) == [(sample, [wavelength], pytest.approx(values[:1]), unit) for sample, _, values, _ in EXPECTED]


def test_a_bare_grid_counts_the_rows_that_were_not_read():
    assert [well[0] for well in wells(_ENVISION + ",,,,\n,1,2,,\n,,,,\n")] == ["file:B02", "file:B03"]
    with pytest.raises(NotReadyError):
        parse(_ENVISION + ",,,,\n,1,2,,\n")


def test_a_list_has_each_well_once_for_each_plate_wavelength_and_cycle():
    assert wells("Well,Wavelength,Abs\n" + down("{0},450,{1}") + down("{0},620,{2}")) == EXPECTED
    assert wells("Well,Time,Wavelength,Abs\n" + down("{0},noon,450,{1}"))[0][1:3] == ([450], [0.11])
    plates = parse("Plate,Well,OD450\n" + down("P1,{0},{1}") + down("P2,{0},{2}"))
    assert [(well.metadata["plate"], *well.values) for well in plates[::3]] == [("P1", 0.11), ("P2", 0.12)]
    cycles = parse("Well,Time [min],OD450\n" + down("{0},0,{1}") + down("{0},10,{2}"))
    assert [(well.metadata["seconds"], *well.values) for well in cycles[::3]] == [("0", 0.11), ("600", 0.12)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ENDPOINTS["gen5 list"].replace("\t620\t", "\tmy words\t"), "put the read's label back"),
        (ENDPOINTS["gen5 grids"].replace("0.11\t\t450", "0.11\t\tmy words"), "line"),
        (ENDPOINTS["any grids"].replace("Absorbance 620 nm", "my words"), "may be a read or a calculation"),
    ],
    ids=range(3),
)
def test_a_read_whose_label_is_overwritten_is_never_passed_over(text, cause):
    with pytest.raises(UnreadableError, match=cause):
        parse(text)


def test_part_of_a_larger_plate_is_not_a_small_plate_cut_short():
    assert len(parse("Absorbance, 96-well plate\n,1,2,3\nA,1,2,3\n")) == 3
