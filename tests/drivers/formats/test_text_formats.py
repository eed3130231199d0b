import math
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.drivers import formats
from titerwatch.drivers.formats.document import Document, EmptyError
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.tables.times import read_time

TWO_COLUMNS = "Raman shift (cm-1),Counts\n100.5,1200.25\n101.5,-3.5\n102.5,7\n103.5,0.125\n"
WIDE = "sample_id,glucose,400,401.5,403\na,1.5,10.5,11,12.25\nb,,20,-21.5,22\n"
MARS = """User: USER,Path: C:\\Data,Test run no.: 7
Test name: scan,Date: 16.12.2021,Time: 14:32:12

Absorbance spectrum

Well,Content,Raw Data (Abs Spectrum),Raw Data (Abs Spectrum),Raw Data (Abs Spectrum)
,Wavelength [nm],260,261,262
A01,Sample X1,overflow,0.512,0.25
B12,Blank B,0.04,0.041,0.039
"""


def parse(content, **settings):
    content = content.encode() if isinstance(content, str) else content
    return formats.parse(Document("file", content, ReadSettings(**settings)))


def essence(spectra):
    return [
        (spectrum.sample, spectrum.axis.tolist(), spectrum.values.tolist(), spectrum.axis_unit, spectrum.acquired)
        for spectrum in spectra
    ]


def test_two_columns():
    [spectrum] = parse(TWO_COLUMNS)
    assert essence([spectrum]) == [("file", [100.5, 101.5, 102.5, 103.5], [1200.25, -3.5, 7, 0.125], "cm-1", None)]
    assert spectrum.value_unit == "counts"


def test_wide_table():
    a, b = parse(WIDE)
    assert essence([a, b]) == [
        ("a", [400, 401.5, 403], [10.5, 11, 12.25], None, None),
        ("b", [400, 401.5, 403], [20, -21.5, 22], None, None),
    ]
    assert (a.metadata["glucose"], b.metadata["glucose"]) == ("1.5", "")


def test_mars_scan():
    a, b = parse(MARS, time_zone="Europe/Berlin")
    time = datetime(2021, 12, 16, 13, 32, 12, tzinfo=UTC)
    assert essence([a, b]) == [
        ("file:A01", [260, 261, 262], [math.inf, 0.512, 0.25], "nm", time),
        ("file:B12", [260, 261, 262], [0.04, 0.041, 0.039], "nm", time),
    ]
    assert (b.value_unit, b.metadata["content"]) == ("absorbance", "Blank B")


def decimal_commas(text):
    lines = text.replace(",", ";").splitlines()
    return "\n".join(line if "Date" in line else line.replace(".", ",") for line in lines)


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


RESAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": decimal_commas,
    "quoted decimal commas": lambda text: each_line(lambda x: '"' + x.replace(";", '","') + '"')(decimal_commas(text)),
    "spaces after commas": lambda text: text.replace(",", " , "),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "cp1252 title": lambda text: ("Messung März, 25 °C\n" + text).encode("cp1252"),
    "title": lambda text: 'Batch 12\n"Exported, as is\nsep=,\n\n' + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "padding": each_line(lambda line: line + ",,"),
    "first column empty": each_line(lambda line: "," + line),
    "footer": lambda text: text + "\nEnd of data\n",
    "full-width digits": lambda text: text.replace("0", "\uff10"),
    "no last line break": str.rstrip,
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
@pytest.mark.parametrize("text", [TWO_COLUMNS, WIDE, MARS], ids=["two columns", "wide", "mars"])
def test_a_resaved_file_reads_the_same(text, resave):
    assert essence(parse(resave(text))) == essence(parse(text))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("  1   1.5\n  2\t 2.5\n  3   3.5 \n", [1.5, 2.5, 3.5]),
        ("1,5 1,25\n2,5 2,5\n3,5 3\n", [1.25, 2.5, 3]),
        ("1;1.234,5\n2;2.000\n3;7,5\n", [1234.5, 2000, 7.5]),
        ('1,"1,234.5"\n2,"2,000"\n3,7.5\n', [1234.5, 2000, 7.5]),
        ("1;1 234,5\n2;2\u00a0000\n3;\u22127,5\n", [1234.5, 2000, -7.5]),
        ("1;1'234.5\n2;1E+03\n3;.5\n", [1234.5, 1000, 0.5]),
        ("1;1,234\n2;0,987\n3;2,000\n", [1.234, 0.987, 2]),
        ("1,OVRFLW\n2,2\n3,n/a\n4,4\n", [math.inf, 2, math.nan, 4]),
    ],
)
def test_spellings_of_numbers(text, values):
    np.testing.assert_array_equal(parse(text)[0].values, values)


@pytest.mark.parametrize("rows", [1, 400], ids=["short", "long"])
@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("utf-8", name) for name in ("é", "µ²°", "試料", "Проба", "±±±§§§")),
        *(("cp1252", name) for name in ("é", "µ²°", "März \u2013 5 €", "œuf")),
        ("utf-8-sig", "März"),
        ("utf-16", "試料"),
    ],
)
def test_names_keep_their_letters(encoding, name, rows):
    text = f"{name},id,1,2,3\n" + "x,plain,4,5,6\n" * rows + f"x,{name},4,5,6\n"
    last = parse(text.encode(encoding))[-1]
    assert (last.sample, last.metadata[name]) == (name, "x")


def test_a_byte_of_no_encoding_costs_no_numbers():
    assert essence(parse(b"Title \x81\n" + WIDE.encode())) == essence(parse(WIDE))


@pytest.mark.parametrize(("decimal", "value"), [("comma", 1.234), ("point", 1234)])
def test_an_ambiguous_mark_takes_a_setting(decimal, value):
    text = "1;1,234\n2;2,345\n3;987\n"
    with pytest.raises(UnreadableError, match=r"1,234 is ambiguous.*--decimal"):
        parse(text)
    assert parse(text, decimal=decimal)[0].values[0] == value


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3), st.sampled_from(["", ".6f", ".18e", "g"])
)
def test_numbers_equal_pythons_own(values, layout):
    cells = [format(value, layout) for value in values]
    [spectrum] = parse("".join(f"{number},{cell}\n" for number, cell in enumerate(cells)))
    assert spectrum.values.tolist() == list(map(float, cells))


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        ("", EmptyError, "is empty"),
        (TWO_COLUMNS + "\0" * 40, NotReadyError, "zero bytes"),
        (TWO_COLUMNS + "104.5", NotReadyError, "cut short"),
        (WIDE[:-8], NotReadyError, "cut short: line 3"),
        (MARS[:-10], NotReadyError, "cut short: line 9"),
        (WIDE.splitlines()[0], EmptyError, "no rows"),
        (TWO_COLUMNS + "104.5,1.2x\n105.5,1\n", UnreadableError, "line 6: '1.2x' is not a number"),
        (TWO_COLUMNS + "104.5,(3.5)\n", UnreadableError, "line 6: .* is not a number"),
        ("1;1,5\n2;2,5\n3;3,5\n4;4,5.\n5;5,5\n", UnreadableError, r"line 4: '4,5\.' is not a number"),
        ("1;1,5\n2;2,5\n3;3,5\n4;4 4,5\n5;5,5\n", UnreadableError, "line 4: '4 4,5' is not a number"),
        (TWO_COLUMNS.replace("100.5", "about 100.5"), UnreadableError, "line 2: 'about 100.5' is not a number"),
        ("nm,a,b\n4OO,1,2\n401,1,2\n402,1,2\n403,1,2\n", UnreadableError, "line 2: '4OO' is not a number"),
        (TWO_COLUMNS * 2, UnreadableError, "line 6"),
        (TWO_COLUMNS + "100.5,1\n", UnreadableError, "does not run one way"),
        (WIDE.replace("\nb", "\nsample 2,ERROR\nb"), UnreadableError, "line 3 has 2 of 5"),
        (WIDE.replace("10.5", "10,5"), UnreadableError, "line 2 has more cells"),
        (WIDE.replace("glucose", "sample_id"), UnreadableError, "two columns named 'sample_id'"),
        (MARS.replace("B12", "?"), UnreadableError, "line 9 has values, but names no well"),
        (MARS.replace("Wavelength [nm]", "Time"), UnreadableError, "the cycle time '260' cannot be read"),
        ("id,450,620\na,1,2\nb,3,4\nc,5,6\n", UnreadableError, "unknown format"),
        ("1,2,3\n4,5,6\n7,8,9\n", UnreadableError, "unknown format"),
        ("##TITLE=x\n##YFACTOR=0.5\n1,2\n2,3\n3,4\n", NotReadyError, "no closing ##END="),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", UnreadableError, "unknown format"),
    ],
)
def test_refusals(text, kind, cause):
    with pytest.raises(UnreadableError, match=cause) as caught:
        parse(text)
    assert caught.type is kind


@given(st.sampled_from([TWO_COLUMNS, WIDE, MARS]), st.data())
def test_damage_ends_in_data_or_a_refusal(text, data):
    content = bytearray(text.encode()[: data.draw(st.integers(1, len(text) + 60))])
    for place in data.draw(st.lists(st.integers(0, len(content) - 1), max_size=6)):
        content[place] = data.draw(st.sampled_from(b'\0\n\r\t ",;.-e9A\xff'))
    try:
        spectra = parse(bytes(content))
    except UnreadableError:
        return
    assert spectra
    assert all(len(spectrum.axis) == len(spectrum.values) and np.isfinite(spectrum.axis).all() for spectrum in spectra)


@pytest.mark.parametrize(
    "text",
    [
        "Counts,Wavelength (nm)\n9,1\n7,2\n8,3\n",
        "Laser,785 nm\nnm,Intensity at 785 nm\n1,9\n2,7\n3,8\n",
        "x,y\nnm,counts\n1,9\n2,7\n3,8\n",
        "note,nm,counts\nok,1,9\n,2,7\nok,3,8\n",
    ],
)
def test_headings_say_which_column_is_the_axis(text):
    assert essence(parse(text)) == [("file", [1, 2, 3], [9, 7, 8], "nm", None)]


@pytest.mark.parametrize(
    "text",
    [
        ",1,2,3,4,5,6,7,8\na,9,8,7,6,5,4,3,2\n",
        '"",X1,X2,X3,X4,X5,X6,X7,X8\n"a",9,8,7,6,5,4,3,2\n',
        "Exposure,10,3,785\nid,1,2,3,4,5,6,7,8\na,9,8,7,6,5,4,3,2\n",
    ],
    ids=["pandas", "R", "a title with numbers"],
)
def test_other_programs_tables(text):
    assert essence(parse(text)) == [("a", [*range(1, 9)], [*range(9, 1, -1)], None, None)]


def test_a_row_of_totals_is_no_sample():
    assert essence(parse(WIDE + "Total,1.5,30.5,-10.5,34.25\n")) == essence(parse(WIDE))


def test_rows_with_one_name_stay_apart():
    assert [(spectrum.sample, spectrum.position) for spectrum in parse(WIDE.replace("\nb,", "\na,"))] == [
        ("a", "a"),
        ("a", "a#2"),
    ]


def test_a_table_with_units_and_times_but_no_names():
    [spectrum] = parse("Timestamp,400 nm,401 nm,402 nm\n2024-03-04T05:06:07+01:00,1,2,3\n", date_order="dmy")
    assert essence([spectrum]) == [
        ("file:1", [400, 401, 402], [1, 2, 3], "nm", datetime(2024, 3, 4, 4, 6, 7, tzinfo=UTC))
    ]


def test_mars_gives_the_raw_stage_and_knows_transmittance():
    text = (
        "Absorbance spectrum,,Absorbance values are displayed as %Transmission\n"
        "Well Row,Well Col,Content,Blank corrected,Blank corrected,Raw Data,Raw Data\n"
        ",,Wavelength [nm],260,261,260,261\nC,7,Sample X1,1,2,50,60\n"
    )
    [spectrum] = parse(text)
    assert (spectrum.sample, spectrum.values.tolist(), spectrum.value_unit) == ("file:C07", [50, 60], "transmittance")


@pytest.mark.parametrize(
    ("text", "order", "expected"),
    [
        ("17/11/2023 1:58:20 PM", None, "2023-11-17 12:58:20"),
        ("5/14/2021 3:29:50 PM", None, "2021-05-14 13:29:50"),
        ("04.12.2023 10:00:00", None, "2023-12-04 09:00:00"),
        ("4/12/2023 10:00", "mdy", "2023-04-12 08:00:00"),
        ("4/12/2023 10:00", "dmy", "2023-12-04 09:00:00"),
        ("2023-04-12 10:00", "dmy", "2023-04-12 08:00:00"),
        ("4/12/2023 10:00", None, "date_order"),
        ("29.10.2023 02:30:00", None, "clocks changed"),
        ("2026-03-01 10:00:00 UTC+01:00", None, "2026-03-01 09:00:00"),
        ("26-03-14 10:00:00", None, "ambiguous"),
        ("46095.5", None, "2026-03-14 11:00:00"),
        ("10:00:00", None, "not a whole date"),
        ("2023-04-12 10:00 CST", None, "cannot be read"),
    ],
)
def test_times_are_never_guessed(text, order, expected):
    time, note, _ = read_time(text, ReadSettings(time_zone="Europe/Berlin", date_order=order))
    assert expected in (f"{time:%Y-%m-%d %H:%M:%S}" if time else note)
    assert (time is None) != (note is None)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(300 * 2**20)
    with pytest.raises(UnreadableError, match=r"huge\.csv: holds 300 MiB, and the limit is 256 MiB"):
        formats.read(tmp_path / "huge.csv")


@pytest.mark.parametrize("header", ["id", "timestamp,id", ""])
def test_a_table_that_repeats_its_header_has_each_row_on_its_own_axis(header):
    name = "2026-01-02 10:00,s" if "," in header else "s"
    spectra = parse(f"{header},400,401,402\n{name},5,1,3\n{header},401,402,403\n{name},6,1,3\n")
    assert [(spectrum.axis[0], spectrum.values[0]) for spectrum in spectra] == [(400, 5), (401, 6)]


@pytest.mark.parametrize(
    "headings",
    [
        *(
            f"{first},402,404,406"
            for first in ("4O0", "?00", "400..", "x400", "400 nm", "", "###", "#REF!", "NaN", "about 400")
        ),
        "400,4?2,404,406",
        "400,402,404,40b",
        "4O0 nm,402 nm,404 nm,406 nm",
    ],
)
def test_a_damaged_heading_of_the_axis_is_refused(headings):
    with pytest.raises(UnreadableError, match="seems to be a channel"):
        parse(f"id,{headings}\na,1,2,3,4\n")


@pytest.mark.parametrize("heading", ["A280", "OD398", "CO2", "13C", "y1"])
def test_a_name_with_digits_beside_the_axis_is_no_damage(heading):
    assert parse(f"id,{heading},400,402,404\na,1,2,3,4\n")[0].metadata[heading] == "1"
