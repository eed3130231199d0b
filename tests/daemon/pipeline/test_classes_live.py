"""Classifiers in the daemon: specimens, the class alarm, InfluxDB and the page."""

import shutil

import numpy as np
import pytest

from support.in_process import output, records, refusal
from support.specimens import KINDS, cohort, sample_of
from support.spectra import two_column, wdf, wide_table
from titerwatch.export.train import train
from titerwatch.models.choices import Choices
from titerwatch.models.data.request import Data
from titerwatch.simulation.qualify.waiting import wait_for


@pytest.fixture(scope="module")
def classifiers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifiers")
    (folder / "table.csv").write_bytes(wide_table(*cohort(np.random.default_rng(0), KINDS[:2], subjects=20)))
    for task, method in ("class", "logistic"), ("specimen", "mean"):
        train(Data([folder / "table.csv"], ["kind"]), folder / f"{task}.onnx", Choices(method, task, folds=3))
    return folder


@pytest.mark.long
def test_specimens_close_by_count_across_a_crash_or_by_a_pause(line, classifiers, rng):
    shutil.copy(classifiers / "specimen.onnx", line.folder / "model.onnx")
    line.configure(monitor={"specimen_spectra": 3}).start()
    for name in ("tank1_1", "tank2_1", "tank1_2", "tank2_2", "tank2_3"):
        line.drop(f"{name}.txt", two_column(sample_of("yeast" if "k1" in name else "clean", rng)))
    line.results(2)
    line.kill()
    line.drop("tank1_3.txt", two_column(sample_of("yeast", rng)))
    line.start().results(4)
    live, offline = records("results", line.config), records("predict", line.folder / "model.onnx", line.incoming)
    assert [(result["sample"], result["label"]) for result in live] == [("tank2", "clean"), ("tank1", "yeast")]
    assert live[1]["probabilities"] == pytest.approx(offline[0]["probabilities"])
    assert records("results", line.config, "--last", 1) == live[1:]
    line.stop()
    line.configure(monitor={"specimen_spectra": 3, "specimen_seconds": 0.5}).start()
    line.drop("tank1_4.txt", two_column(sample_of("yeast", rng)))
    last = line.results(6)[-1]
    assert (last.sample, last.quality, last.reasons[0]) == ("tank1", "uncertain", "only 1 of its 3 spectra came")


def test_a_map_is_one_specimen_at_once(desk, classifiers, rng):
    line = desk(classifiers / "specimen.onnx")
    line.drop("drop7.wdf", wdf([sample_of("yeast", rng)[::-1] for _ in range(5)]))
    assert [(result.sample, result.label) for result in line.results()] == [("drop7", "yeast")] * 2


def test_a_class_reaches_influxdb_and_the_page_and_raises_its_alarm(line, classifiers, rng, influx, page):
    shutil.copy(classifiers / "class.onnx", line.folder / "model.onnx")
    assert "no class yeats; did you mean yeast" in refusal(
        "check", line.configure(monitor={"alarm_classes": "yeats"}).config
    )
    outputs = {"influxdb": {"url": influx.url, "database": "pat"}}
    line.configure(monitor={"alarm_classes": ["yeast"]}, outputs=outputs, web={"port": 0}).start()
    line.drop("a.txt", two_column(sample_of("yeast", rng)))
    stored = line.results(2)
    page.goto(line.status()["page"])
    assert "sample a is called yeast" in page.inner_text(".banner.alarmed")
    assert page.locator(".tile .process.out").all_inner_texts() == ["■ Called yeast"]
    wait_for(lambda: line.status()["outputs"]["influxdb"]["unsent"] == 0, "delivery")
    points = {point["analyte"]: (point["label"], point["value"]) for point in influx.query("SELECT * FROM result")}
    assert points == {result.analyte: ("yeast", pytest.approx(result.value)) for result in stored}
    for name in "bcd":
        line.drop(f"{name}.txt", two_column(sample_of("clean", rng)))
    line.results(8)
    assert line.alarms() == [("class", "raised"), ("class", "cleared")]
    assert len(output("results", line.config).splitlines()) == 5
