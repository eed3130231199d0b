"""Each query of the dashboards and alert rules, on a real InfluxDB 1.6. Grafana's own macros are filled in here."""

import subprocess
import sys
from importlib import resources

import pytest
import yaml

from support.grafana import FOLDER, Dashboard, alert_rows, dashboard_files
from support.in_process import output
from support.spectra import measure, wide_table
from titerwatch.drivers.simulators import slim_camera as camera
from titerwatch.simulation.qualify.waiting import wait_for

VALUES = "Value, with each span's extremes and the limits"


def test_the_provisioned_files_are_up_to_date(tmp_path):
    (tmp_path / "influxdb3").mkdir()
    subprocess.run([sys.executable, "-B", FOLDER / "build.py", tmp_path], check=True)
    for built in tmp_path.rglob("*.*"):
        assert built.read_text() == (FOLDER / built.relative_to(tmp_path)).read_text(), "run `make grafana`"


def test_every_query_returns_its_series(line, influx, rng):
    def firing():
        return {row["kind"] for row in alert_rows(influx)["high"] if row["last"]}

    rules = {"limits": {"glucose": {"low": 1, "high": 11}}, "silence_seconds": 0.5}
    line.configure(monitor=rules, outputs={"influxdb": {"url": influx.url, "database": "pat"}})
    config = yaml.safe_load(line.config.read_text())
    config["sources"]["camera"] = {"driver": "folder", "path": "camera"}
    model = str(resources.files("titerwatch.simulation.demo") / "particles.onnx")
    config["monitors"]["particles"] = {"sources": ["camera"], "model": model}
    line.config.write_text(yaml.safe_dump(config))
    (line.folder / "camera").mkdir()
    line.start()
    output("batch", line.config, "B1", "--phase", "running")
    [first] = line.play(5)
    line.drop("plate.csv", wide_table({"well": ["A1", "B2"]}, [measure(5, rng), measure(25, rng)]))
    line.results(3)
    line.drop("field.tif", camera.as_tiff(camera.frames(camera.scene(512, {"clump": 9}, rng).phase, rng)), "camera")
    (line.folder / "lab.csv").write_text(f"sample,glucose\n{first.sample},6\n")
    output("lab", line.config, line.folder / "lab.csv", "--monitor", "line")

    wait_for(lambda: firing() >= {"silence", "specification"}, "the alerts")
    results = line.results(5)
    influx.points(len(results))
    rows = {}
    for file in (
        file for file in dashboard_files() if file.stem != "batch"
    ):  # that needs a course: see test_learn_course
        dashboard = Dashboard(file, influx)
        assert all(dashboard.options.values())
        rows |= {name: dashboard.rows(query) for name, query in dashboard.queries().items()}
    for name, series in rows.items():
        assert series, name
        assert all(any(row[key] is not None for row in series) for key in series[0] if key != "reasons"), name
    assert [row["difference"] for row in rows["Prediction minus lab A"]] == [pytest.approx(first.value - 6)]
    assert [row["well"] for row in rows["Latest wells A"]] == ["B2", "A1"]
    assert results[2].value in [row["most"] for row in rows[f"{VALUES} A"]]
    assert 11 in [row["upper limit"] for row in rows[f"{VALUES} B"]]
    beats = [row["moving_average"] for row in alert_rows(influx)["heartbeat"]]
    assert beats[-1] > 0.1 > beats[0]
