"""Made-up exports in each layout of the plate readers, laid out as their makers' software does."""

import struct

import numpy as np

from support.files import AXIS, VALUES

# In every plate of ENDPOINTS, these wells have these absorbances at 450 and 620 nm.
# In RUNS they have them at 450 nm, after 0 and 600 s.
WELLS = {"A02": [0.11, 0.12], "B01": [0.21, 0.22], "B03": [0.31, 0.32]}


def grid(read, corner="", mark="\t", end="", zeros=""):
    """Return a plate of six wells with the values of one read, or with a text in place of each."""
    a2, b1, b3 = (read if isinstance(read, str) else values[read] for values in WELLS.values())
    lines = [f"{corner}|{zeros}1|{zeros}2|{zeros}3", f"A||{a2}|{end}", f"B|{b1}||{b3}{end}"]
    return "".join(line.replace("|", mark) + "\n" for line in lines)


def across(*labels, mark="\t"):
    """Return a line for each read, with its label and then its wells' values."""
    lines = (mark.join(map(str, [label, *values])) for label, *values in zip(labels, *WELLS.values(), strict=False))
    return "".join(f"{line}\n" for line in lines)


def down(layout):
    """Return a line for each well, with its name and its two values as fields 0, 1 and 2."""
    return "".join(layout.format(well.replace("0", ""), *values) + "\n" for well, values in WELLS.items())


def gen5(procedure, body):
    return (
        "\nSoftware Version\t3.12.08\n\nExperiment File Path:\tC:\\a.xpt\n\nPlate Number\tPlate 1\nDate\t12/16/2021\n"
        f"Time\t2:32:12 PM\nReader Type:\tEpoch\n\nProcedure Details\n\nPlate Type\t6 WELL PLATE\n{procedure}\n{body}"
    )


def softmax(layout, kind, wavelengths, body, mode="Absorbance"):
    tail = "1\t2" if mode == "Absorbance" else "485\tAutomatic\t515\t\t\t6\tMedium\t\t\t1\t2"
    stage = "Raw" if mode == "Absorbance" else "FALSE\tRaw"
    return (
        "##BLOCKS= 2\nNote:\nBasic protocol, of 03/02/11\n~End \n"
        f"Plate:\tP1\t1.3\t{layout}\t{kind}\t{mode}\t{stage}\tFALSE\t1\t\t\t\t\t\t{len(wavelengths.split())}\t"
        f"{wavelengths} \t1\t3\t6\t{tail}\n{body}~End\nOriginal Filename: a; Date Last Saved: 1/9/2023 2:23:07 PM\n"
    )


def tecan(body, program="Tecan i-control"):
    return f"Application: {program},,,,2.0\nDevice: infinite,,,,Serial number: 7\nDate:,16.12.2021\n\n{body}"


def _tecan_step(name, wavelength, more=""):
    return f"Label: {name}\nMode,,,,Absorbance\nMeasurement Wavelength,,,,{wavelength},nm\n{more}{_STARTED}"


def _envision_plate(label, read):
    """Return a read of a plate, or a calculation if it has no label."""
    heading, title = (
        ("Label", f"Results for {label}(1) - channel 1 (A)") if label else ("Formula", "Calculated results")
    )
    return (
        f"Plate information\nPlate,Repeat,Barcode,{heading},Measinfo,Kinetics,Measurement date,\n"
        f'1,1,="",{label}(1),De=1st Ex=Btm Em=N/A Wdw=N/A (8),0,12/16/2021 2:32:12 PM,\n\n'
        "Background information\nPlate,Label,Result,Signal,\n1,Blue,0,271400,\n\n"
        f"{title}\n{grid(read, mark=',', end=',', zeros='0')}"
    )


def _skanit_page(step, wavelength, corner, read):
    return (
        f"Measurement results\na.skax\n12/16/2021 2:32:12 PM\n\n{step}\nWavelength: {wavelength} nm\n\nPlate 1\n\n"
        f"{grid(read, corner)}\n{grid('Un0001', 'Sample')}"
    )


_STARTED, _ENDED = "Start Time:,16.12.2021 14:32:12\n\n", "\nEnd Time:,16.12.2021 14:40:00\n\n"
_TWO = "Read\tAbsorbance Endpoint\n\tFull Plate\n\tWavelengths:  450, 620\n"
_RUN = "Start Kinetic\tRuntime 0:20:00 (HH:MM:SS), Interval 0:10:00, 3 Reads\n    Read\tAbsorbance Endpoint\n"
_MAGELLAN = "Date of measurement: 2021-12-16/Time of measurement: 14:32:12\na.mth\n450nm\n"
_AT = "Measurement mode: Absorbance\nMeasurement wavelength: {} nm\n"
SKANIT_PAGES = [
    _skanit_page("Absorbance 1", 450, "Abs", 0),
    _skanit_page("Absorbance 1", 620, "Abs", 1),
    _skanit_page("Blank Subtraction 1", 450, "Abs", "9"),
]

ENDPOINTS = {
    "gen5 one grid": gen5(
        "Read\tBlank check\n\tAbsorbance Endpoint\n\tWavelengths:  450, 620\n",
        "Layout\n\t1\t2\t3\nA\t\tBLK\t\tWell ID\n\t\t\t\tConc/Dil\nB\tSTD1\t\tSPL1\tWell ID\n\t100\t\t1\tConc/Dil\n\n"
        "Results\n\t1\t2\t3\nA\t\t9\t\tBlank check:977 [Test]\n\t\t0.11\t\tBlank check:450\n"
        "\t\t0.12\t\tBlank check:620\n"
        "\t\t9\t\tBlank Blank check:450\nB\t9\t\t9\tBlank check:977 [Test]\n\t0.22\t\t0.32\tBlank check:620\n"
        "\t0.21\t\t0.31\tBlank check:450\n\t<0.000\t\t?????\tBlank Blank check:450\n",
    ),
    "gen5 grids": gen5(
        _TWO,
        f"450\n{grid(0, end='|450')}\n620\n{grid(1, end='|620')}\nConc\n{grid('9', end='|Conc')}\n"
        "Curve Name\tCurve Formula\tA\tB\tR2\nCurve\tY=A*X+B\t0.003\t0.049\t0.997\n",
    ),
    "gen5 list": gen5(_TWO, "Results\nWell ID\tWell\t450\t620\tMean\n" + down("SPL1\t{}\t{}\t{}\t9")),
    "gen5 wells as columns": gen5(_TWO, "Results\n\nWell\tA2\tB1\tB3\nWell ID\tBLK\tSTD1\tSPL1\n" + across(450, 620)),
    "gen5 two views": gen5(_TWO, f"450\n{grid(0, end='|450')}\nResults\nWell\t450\t620\n" + down("{}\t{}\t{}")),
    "softmax plates": softmax(
        "PlateFormat",
        "Endpoint",
        "450 620",
        "\tTemperature(°C)\t1\t2\t3\t\t1\t2\t3\n\t25.0\t\t0.11\t\t\t\t0.12\n\t\t0.21\t\t0.31\t\t0.22\t\t0.32\n\n"
        "\t\t1\t2\t3\n\t\t\t9\n\t\t9\t\t9\n",
    ),
    "softmax columns": softmax(
        "TimeFormat",
        "Endpoint",
        "450 620",
        "\tTemperature(°C)\tA2\tB1\tB3\n"
        + across("\t25", "\t25").replace("\n", "\n\n")
        + "\t\tA2\tB1\tB3\n\t\t9\t9\t9\n",
    ),
    "i-control grids": tecan(
        _tecan_step("red", 620) + grid(1, "<>", ",") + _ENDED + _tecan_step("blue", 450) + grid(0, "<>", ",") + _ENDED
    ),
    "i-control reference": tecan(
        _tecan_step("elisa", 450, "Reference Wavelength,,,,620,nm\n")
        + f"Measurement\n{grid(0, '<>', ',')}\nReference\n{grid(1, '<>', ',')}\n"
        f"Difference\n{grid('9', '<>', ',')}{_ENDED}"
    ),
    "i-control spots": tecan(
        "".join(
            _tecan_step(nm, nm) + "Well,Mean,StDev,0;1,1;0\n" + down(f"{{0}},{{{field}}},0.01,9,9") + _ENDED
            for field, nm in ((1, 450), (2, 620))
        )
    ),
    "spark lists": tecan(
        "List of actions in this measurement script:\nPlate\n,Absorbance,,,a\n,Absorbance,,,b\n\n"
        + "".join(
            f"Mode,Absorbance\nName,{name}\nMeasurement wavelength,,,,{nm},nm\n{_STARTED}<>,Value,Time [ms]\n"
            + down(f"{{0}},{{{field}}},660")
            + _ENDED
            for field, name, nm in ((1, "a", 450), (2, "b", 620))
        ),
        "SparkControl",
    ),
    "magellan": "Well positions\tLayout\tLabel1\tLabel2\tConc\n\t\t0s\t0s\n\t\t23.9 °C\t24.2 °C\n"
    + down("{}\tSM1\t{}\t{}\t9")
    + _MAGELLAN
    + _AT.format(450)
    + _AT.format(620),
    "skanit": "".join(SKANIT_PAGES),
    "envision": "\n".join([_envision_plate("", "9"), _envision_plate("Blue", 0), _envision_plate("Red", 1)])
    + f"\nPlatemap:\n\n{grid('-', mark=',', zeros='0')}\n"
    "Labels:\nBlue,,,,1\nExc. filter,,,,P 1\nFactory preset,,,,No\n"
    "Red,,,,2\nExc. filter,,,,P 2\nFactory preset,,,,No\n\n"
    "Filters:\nP 1,,,,3\nDescription,,,,CWL=450nm BW=8nm\nFactory preset,,,,No\n"
    "P 2,,,,4\nDescription,,,,CWL=620nm BW=8nm\n",
    "any grids": f"Date: 16.12.2021 14:32:12\nAbsorbance 450 nm\n{grid(0)}\nAbsorbance 620 nm\n{grid(1)}\n"
    f"Dilution\n{grid('9')}",
    "any list": "Date,16.12.2021 14:32:12\nWell,Sample,A450,OD620,Conc\n" + down("{},s,{},{},9"),
}

RUNS = {
    "gen5": gen5(
        _RUN + "\tWavelengths:  450\nEnd Kinetic\n",
        "450\n\nTime\tT° 450\tA1\tA2\tB1\tB3\n"
        + across("0:00:00\t30.0\t", "0:10:00\t30.0\t")
        + f"0:00:00\n\nBlank 450\n\nTime\tA2\tB1\tB3\n0:00:00\t9\t9\t9\n\nResults\n{grid('9', end='|Max V [450]')}",
    ),
    "gen5 grids": gen5(
        _RUN,
        f"450 - Time 1 (0:00:00)\n{grid(0, end='|450 Read#1')}\n450 - Time 2 (0:10:00)\n{grid(1, end='|450 Read#2')}",
    ),
    "softmax plates": softmax(
        "PlateFormat",
        "Kinetic",
        "450",
        "\tTemperature(°C)\t1\t2\t3\n0:00\t37.0\t\t0.11\n\t\t0.21\t\t0.31\n\t\t\n10:00\t37.0\t\t0.12\n\t\t0.22\t\t0.32\n\n",
    ),
    "softmax columns": softmax(
        "TimeFormat", "Kinetic", "450", "Time\tTemperature(°C)\tA2\tB1\tB3\n" + across("00:00:00\t25", "00:10:00\t25")
    ),
    "tecan wells as rows": tecan(
        _tecan_step("OD", 450) + "OD\nCycle Nr.,1,2,3\nTime [s],0,600\nTemp. [°C],30,30\n" + down("{},{},{}") + _ENDED
    ),
    "tecan wells as columns": tecan(
        _tecan_step("OD", 450)
        + "Cycle Nr.,Time [s],Temp. [°C],A2,B1,B3\n"
        + across("1,0,30", "2,600,30", mark=",")
        + _ENDED
    ),
    "tecan spots": tecan(
        _tecan_step("OD", 450)
        + down("Cycles / Well\n{},1,2\nTime [s],0,600\nTemp. [°C],30,30\nMean,{},{}\nStDev,9,9\n0;1,9,9\n")
        + _ENDED
    ),
    "magellan": "Well positions\tRaw data\t\n\t0s\t600s\n\t23.9 °C\t24.2 °C\n"
    + down("{}\t{}\t{}")
    + _MAGELLAN
    + _AT.format(450),
    "any": "Absorbance at 450 nm\nTime [min],A2,B1,B3\n" + across(0, 10, mark=","),
}


def omnic():
    """Return an OMNIC .spa with VALUES as its absorbance, and an interferogram after them."""
    header = struct.pack("<4xIIIff", len(AXIS), 1, 17, AXIS[0], AXIS[-1]).ljust(200, b"\0")
    records = {2: header, 3: np.array(VALUES, "<f4").tobytes(), 102: np.ones(4, "<f4").tobytes()}
    top = (b"Spectral Data File".ljust(30, b"\0") + b"broth").ljust(294, b"\0") + struct.pack("<HI4x", 3, 3848740332)
    starts = np.cumsum([304 + 16 * 3, *map(len, records.values())])
    listing = [
        struct.pack("<BxII6x", key, at, len(body)) for (key, body), at in zip(records.items(), starts, strict=False)
    ]
    return b"".join([top, *listing, *records.values()])


def perkinelmer():
    """Return a PerkinElmer .sp with VALUES as its absorbance, and two records of history."""

    def block(key, body):
        return struct.pack("<HI", key, len(body)) + body

    def text(key, words):
        return block(key, struct.pack("<HH", 0x7523, len(words)) + words)

    created = block(121, text(35700, b"Thu Dec 16 15:32:12 2021 W. Europe Standard Time (GMT+1:00)"))
    members = [
        block(35698, struct.pack("<H2d", 0x751D, AXIS[0], AXIS[-1])),
        block(35700, struct.pack("<Hd", 0x751B, 10)),
        block(35701, struct.pack("<HI", 0x752B, len(AXIS))),
        text(35703, b"cm-1"),
        text(35704, b"A"),
        block(35711, block(121, text(35700, b"Fri Dec 17 09:00:00 2021") + block(35703, created))),
        block(35708, struct.pack("<HI4d", 0x7516, 32, *VALUES)),
    ]
    return b"PEPE" + b"2D constant interval DataSet file".ljust(40, b"\0") + block(120, b"".join(members))
