"""Tables that grow, roll, rotate and tear, read as a worker reads them."""

import os
import random
from datetime import datetime, timedelta

import pytest

from titerwatch.daemon.worker import reading
from titerwatch.daemon.worker.reading import Reader
from titerwatch.drivers import formats
from titerwatch.drivers.files import limits
from titerwatch.drivers.files.bookmarks import Bookmark, bookmark_in, ledger_entry
from titerwatch.drivers.reading import logs, pieces
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.source import Arrival, stamp_of

HEADER = "sample,400,402,404,406\n"
BERLIN = ReadSettings(time_zone="Europe/Berlin")


def rows(first, stop, name="r{}"):
    return "".join(f"{name.format(number)},{number}.25,2.25,3.25,4.25\n" for number in range(first, stop))


class Log:
    """A file and its bookmark, which passes through the ledger's text. Each piece has a new reader, as after a kill."""

    def __init__(self, path, settings=BERLIN):
        self.path, self.settings, self.entry = path, settings, ""
        self.spectra, self.lost, self.pieces = [], 0, []

    def write(self, text, mode="ab", evidence="quiet", age=0):
        """Return the spectra that are new."""
        with self.path.open(mode) as file:
            file.write(text.encode() if isinstance(text, str) else text)
        os.utime(self.path, (self.path.stat().st_mtime - age,) * 2)
        before = len(self.spectra)
        while (portion := self.read(evidence)) and portion.rest == "more":
            continue
        return self.spectra[before:]

    def read(self, evidence):
        status = self.path.stat()
        facts = stamp_of(status), os.fsencode(self.path), status.st_size, status.st_mtime_ns
        arrival = Arrival(self.path.name, *facts, evidence, bookmark=bookmark_in(self.entry))
        if portion := Reader().read(arrival, self.settings, may_cut=True):
            self.entry = ledger_entry(None, portion.bookmark) or ""
            self.spectra += portion.measurements
            self.pieces.append(portion.measurements)
            self.lost += portion.loss.count if portion.loss else 0
            self.remark = portion.remark
        return portion


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "log.csv")


def samples(spectra):
    return [spectrum.sample for spectrum in spectra]


def facts(spectra):
    return [(row.sample, row.position, row.time_text, row.values.tolist(), row.metadata) for row in spectra]


@pytest.mark.parametrize("seed", range(24))
def test_a_log_gives_the_rows_of_the_whole_table_however_it_is_cut(log, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(pieces, "PIECE_ROWS", rng.choice([2, 7, 1000]))
    monkeypatch.setattr(logs, "MAX_SPECTRA", rng.choice([5, 1000]))
    separator, mark = rng.choice([",.", ";,", "\t.", "\t,"])
    names, has_times = rng.choice([["reactor"], ["a", "b", "µ"], [""]]), rng.random() < 0.5
    lines = [["Absorbance"], ["sample", "timestamp" if has_times else "note", "400", "402", "404"]]
    for number in range(40):
        time = datetime(2026, 3, 31, 20) + timedelta(minutes=20 * number)  # noqa: DTZ001
        values = [f"{rng.uniform(1, 9):.{3 if number else 2}f}".replace(".", mark) for _ in range(3)]
        lines.append([rng.choice(names), f"{time:%d/%m/%Y %H:%M:%S}" if has_times else "x", *values])
    end = rng.choice(["\n", "\r\n"])
    text = end.join(map(separator.join, lines)) + rng.choice([end, ""])
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))

    cuts = sorted(rng.sample(range(len(content) // 10, len(content)), 12))
    for start, stop in zip([0, *cuts], cuts, strict=False):
        log.write(content[start:stop], evidence="growing")
    log.write(content[cuts[-1] :], age=60)

    whole = formats.read(log.path, BERLIN)
    assert (facts(log.spectra), log.lost) == (facts(whole), 0)
    assert [row.acquired for row in log.spectra] == [row.acquired for row in whole]


def test_a_log_grows_past_every_limit_of_a_file_and_an_append_costs_only_itself(log, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 500)
    monkeypatch.setattr(logs, "MAX_FILE_BYTES", 500)
    monkeypatch.setattr(logs, "STRETCH_BYTES", 300)
    monkeypatch.setattr(logs, "CHECKED_BYTES", 100)
    assert samples(log.write(HEADER + rows(0, 100))) == [f"r{number}" for number in range(100)]
    with log.path.open("r+b") as file:  # what is not read again cannot matter
        file.seek(len(HEADER))
        file.write(b"?" * 2000)
    assert (samples(log.write(rows(100, 102))), log.lost) == (["r100", "r101"], 0)


@pytest.mark.parametrize(
    ("torn", "lost"),
    [
        (b"r9,1.25,2.\n", 1),
        (b"r9\n", 1),
        (b"r9,1.25,2.25,3.25,4.e\n", 1),
        (b"r9,1.25,2.25,3.r10,1.25,2.25,3.25,4.25\n", 2),
        (b"r9,1.2\0\0\0\0\0\0r10,1.25,2.25,3.25,4.25\n", 1),
        (b"r9,\x81\x8d\xff\n", 1),
    ],
)
@pytest.mark.parametrize("is_there_at_first", [True, False])
def test_a_torn_line_costs_only_itself(log, torn, lost, is_there_at_first):
    parts = [(HEADER + rows(0, 2)).encode(), torn + rows(2, 4).encode()]
    for part in [b"".join(parts)] if is_there_at_first else parts:
        log.write(part)
    log.write(rows(4, 5))
    assert (samples(log.spectra), log.lost) == (["r0", "r1", "r2", "r3", "r4"], lost)


def test_a_line_that_is_torn_in_its_time_is_no_remark(log):
    log.write("timestamp,400,402,404\n2027-01-02 10:00,1,2,3\n2027-01-02 10:0\n# note: x\n2027-01-02 10:02,1,2,3\n")
    assert (len(log.spectra), log.lost) == (2, 1)


def test_a_line_without_its_end_is_waited_for_and_then_taken_once(log):
    log.write(HEADER + rows(0, 2))
    assert log.write("r2,1.25,2.25,3.25,4.2") == []
    assert [row.values[-1] for row in log.write("5", age=60)] == [4.25]
    assert samples(log.write("\n" + rows(3, 4))) == ["r3"]
    assert (log.write("r4,1.2", age=60), log.remark) == ([], "is cut short: line 6 has 2 of 5 cells")


@pytest.mark.parametrize("name", ["", "reactor", "r{}"])
def test_a_rolling_log_adds_only_its_new_rows_even_without_times(log, name):
    for newest in [30, 31, 32, 39, 60]:
        log.write(f"# written for row {newest}\n" + HEADER + rows(newest - 30, newest, name), "wb")
    assert [row.values[0] for row in log.spectra] == [number + 0.25 for number in range(60)]
    assert len({row.position for row in log.spectra}) == 60
    assert log.write(HEADER + rows(31, 45, name), "wb", evidence="growing") == []  # caught while it is rewritten
    assert len(log.write(rows(45, 61, name))) == 1


def test_a_log_that_is_emptied_or_corrected_is_read_from_its_start(log):
    log.write(HEADER + rows(0, 5))
    assert samples(log.write(HEADER + rows(5, 12), "wb")) == [f"r{number}" for number in range(5, 12)]
    corrected = log.write(HEADER + rows(5, 12).replace("5.25", "9.75"), "wb")
    assert corrected[0].values[0] == 9.75


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
def test_pieces_come_in_order_of_time_and_never_split_a_plate(log, order, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ROWS", 10)
    plates = [
        "".join(f"P{plate},A{well},2027-01-02 10:{plate:02}:{well:02},1,2,3\n" for well in range(1, 9))
        for plate in range(9)
    ]
    random.Random(0).shuffle(plates) if order == "shuffled" else plates.reverse()
    log.write("plate,well,timestamp,400,402,404\n" + "".join(plates))
    assert [len(piece) for piece in log.pieces] == [16, 16, 16, 16, 8]
    assert [row.acquired for row in log.spectra] == sorted(row.acquired for row in formats.read(log.path, BERLIN))


def test_the_pieces_of_a_table_are_parsed_once(log, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ROWS", 10)
    log.path.write_text(HEADER + rows(0, 25))
    reader, bookmark, given = Reader(), Bookmark(), []
    facts = stamp_of(log.path.stat()), os.fsencode(log.path), log.path.stat().st_size, 0
    for _ in range(3):
        portion = reader.read(Arrival("log.csv", *facts, "renamed", bookmark=bookmark), BERLIN, may_cut=True)
        monkeypatch.setattr(reading, "_read_from_bookmark", None)
        bookmark, given = portion.bookmark, given + samples(portion.measurements)
    assert (given, portion.rest) == ([f"r{number}" for number in range(25)], "nothing")


def test_a_log_that_is_read_row_by_row_still_finds_where_the_clocks_went_back(log):
    log.path.write_text("timestamp,400,402,404\n")
    for clock in "01:40", "02:10", "02:40", "02:10", "02:40", "03:10":
        log.write(f"25.10.2026 {clock},1,2,3\n")
    whole = formats.read(log.path, BERLIN)
    assert [row.acquired for row in log.spectra[3:]] == [row.acquired for row in whole[3:]]
    assert facts(log.spectra) == facts(whole)


def test_a_line_that_is_torn_within_a_letter_garbles_no_other_name(log):
    log.write(HEADER + rows(0, 2, "März {}"))
    new = log.write(rows(2, 3, "März {}").encode() + "Mä".encode()[:-1] + b"\n" + rows(3, 4, "März {}").encode())
    assert (samples(new), log.lost) == (["März 2", "März 3"], 1)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_utf_16_log_goes_on_past_a_write_that_is_torn_within_a_letter(log, encoding):
    log.write(f"\ufeff{HEADER}{rows(0, 2)}".encode(encoding))
    assert log.write(rows(2, 3).encode(encoding)[:11], age=60) == []
    assert (samples(log.write(rows(3, 6).encode(encoding))), log.lost) == (["r4", "r5"], 1)
    assert samples(log.write(rows(6, 7).encode(encoding))) == ["r6"]


def axes(spectra):
    return [(row.sample, row.axis.tolist(), row.values[0], row.value_unit, row.metadata) for row in spectra]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("step", [1, 7, 30, 1000])
def test_rows_below_a_later_header_are_on_its_axis_however_the_log_is_cut(log, encoding, step):
    wide = list(range(600, 610))
    content = (
        f"Absorbance\n{HEADER}a,1,5,2,4\n{HEADER}b,2,5,2,4\nsample,500,502,504,506\nc,3,5,2,4\nsample,9,5,2,4\n"
        f"Transmittance\nsample,batch,{','.join(map(str, wide))}\nd,B7{',4' * 10}\nname,1 nm,2 nm,3 nm\ne,5,1,2\n"
    ).encode(encoding)
    log.write(content[:90], evidence="growing")
    for start in range(90, len(content), step):
        log.write(content[start : start + step], evidence="growing")
    assert axes(log.spectra) == axes(formats.read(log.path))
    assert axes(log.spectra) == [
        ("a", [400, 402, 404, 406], 1, "absorbance", {"sample": "a"}),
        ("b", [400, 402, 404, 406], 2, "absorbance", {"sample": "b"}),
        ("c", [500, 502, 504, 506], 3, "absorbance", {"sample": "c"}),
        ("sample", [500, 502, 504, 506], 9, "absorbance", {"sample": "sample"}),
        ("d", wide, 4, "transmittance", {"sample": "d", "batch": "B7"}),
        ("e", [1, 2, 3], 5, "transmittance", {"name": "e"}),
    ]
    assert log.lost == 0


@pytest.mark.parametrize("torn", ["r9,1.25,2.", "r9,1.2\0\0\0\0"])
def test_a_header_that_a_restart_wrote_on_to_a_torn_line_counts(log, torn):
    log.write(HEADER + rows(0, 2))
    log.write(torn + "sample,500,502,504,506\n")
    assert ([row.axis[0] for row in log.write(rows(2, 3))], log.lost) == ([500], 1)


def test_rows_below_a_damaged_later_header_are_lost_until_a_whole_one_comes(log):
    log.write(HEADER + rows(0, 2))
    log.write("sample,5O0,502,504,506\n")
    assert (samples(log.write(rows(2, 4) + HEADER + rows(4, 5))), log.lost) == (["r4"], 2)
