"""The main job on real spectra and real instrument files."""

import json

import numpy as np
import pandas as pd
import pytest
from renishawWiRE import WDFReader

from support.command import output, records
from support.spectra import two_column
from titerwatch.drivers.formats import read

SCANS = ["bmg/ox-red_1min.CSV", "bmg/ox-red_16min.CSV", "bmg/231117_Pigments_1_200uL_undiluted.csv"]
TEXTS = ["wire_txt/nCal_Qontor785_z005H12_100_1x3s.txt", "wire_txt/PST_Reflex532_Z050_010_10000msx2.txt"]


@pytest.fixture
def instrument_files(shared):
    expected = json.loads((shared / "formats" / "expected.json").read_text())
    names = [name for name in expected if name.startswith("wdf/")] + SCANS + TEXTS
    return {shared / "formats" / name: expected[name] for name in names}


def train_for(line, table):
    output("train", table, "--target", "glucose", "--unit", "g/L", "--out", line.folder / "model.onnx")


def play(line, spectra):
    for one in spectra:
        line.drop(f"{one.sample}.txt", two_column(one.values, one.axis))
    return line.results(len(spectra))


def test_instrument_files_give_their_known_values(instrument_files):
    for path, expected in instrument_files.items():
        values = np.array([one.values for one in read(path)])
        assert (len(values), values.size) == (expected["spectra"], expected["values"])
        assert values[np.isfinite(values)].sum() == pytest.approx(expected["sum"])


def test_a_map_equals_another_reader(shared):
    path = shared / "formats" / "wdf" / "line.wdf"
    theirs = WDFReader(path)
    theirs.close()
    np.testing.assert_array_equal([one.values for one in read(path)], theirs.spectra)
    np.testing.assert_array_equal(read(path)[0].axis, theirs.xdata)


def test_mixtures_and_instrument_files_reach_influxdb_as_predict_gives_them(shared, line, influx, instrument_files):
    table = shared / "data" / "raman-mixtures-785.csv"
    train_for(line, table)
    line.configure(outputs={"influxdb": {"url": influx.url, "database": "pat"}}).start()
    play(line, read(table))
    points, offline = influx.points(270), records("predict", line.folder / "model.onnx", table)
    assert [(one["sample"], one["quality"]) for one in points] == [(one["sample"], one["quality"]) for one in offline]
    assert [one["value"] for one in points] == pytest.approx([one["value"] for one in offline], abs=1e-9)

    for path in instrument_files:
        line.drop(path.name.replace(".txt", "-text.txt"), path.read_bytes())
    total = 270 + sum(expected["spectra"] for expected in instrument_files.values())
    points, offline = influx.points(total), records("predict", line.folder / "model.onnx", line.incoming)
    assert len(points) == total
    assert {one["sample"]: one["quality"] for one in points} == {one["sample"]: one["quality"] for one in offline}


def test_standards_do_not_pass_for_a_fermentation(shared, line):
    train_for(line, shared / "data" / "fermentation-standards.csv")
    results = play(line.start(), read(shared / "data" / "fermentation-run.csv"))
    assert len(results) == 1629
    assert all(result.value is not None for result in results)
    assert np.mean([result.quality != "good" for result in results]) > 0.9
    assert line.alarms() == [("suspect", "raised")]


def test_unseen_reactors_give_a_good_trend_that_crosses_a_limit(shared, line):
    table = pd.read_csv(shared / "data" / "raman-bioreactors.csv")
    unseen = table.group.isin(sorted(set(table.group))[::4])
    table[~unseen].to_csv(line.folder / "train.csv", index=False)
    table[unseen].to_csv(line.folder / "play.csv", index=False)
    train_for(line, line.folder / "train.csv")
    results = play(line.configure(monitor={"limits": {"glucose": {"low": 10}}}).start(), read(line.folder / "play.csv"))
    assert np.mean([result.quality == "good" for result in results]) > 0.85
    assert np.corrcoef([result.value for result in results], table.glucose[unseen])[0, 1] > 0.85
    assert ("specification", "raised") in line.alarms()
