"""A real daemon with something for each screen of the page. All of its data are simulated."""

import time
from contextlib import contextmanager
from datetime import UTC, datetime

from support.browser import PASSWORD
from support.in_process import output
from support.line import Line
from support.plates import Plate, export
from support.spectra import band, measure, wide_table
from titerwatch.simulation.qualify.waiting import wait_for

HOUR = 3600
BATCHES, READINGS, PLATES = 12, 8, 5
USERS = {"vera": "viewer", "otto": "operator", "edith": "engineer"}
WELLS = ["A1", "B2", "H12"]
SOURCES = {"line": "probe", "wells": "reader", "elisa": "washer", "pilot": "spare"}  # by monitor


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def assay_plate(control=20):
    plate = Plate(noise=0.004)
    plate.fill("QC", control, concentration=20)
    for number, content in enumerate((10, 30), 1):
        plate.fill(f"s{number}", content)
    return plate


class Site(Line):
    """`line` has a probe, `wells` reads plates with the same model, `elisa` is an assay, and `pilot` has no model."""

    def __init__(self, folder, model):
        super().__init__(folder, model)
        (folder / "map.csv").write_text(assay_plate().map())
        sources = {name: {"driver": "folder", "path": name, "scan_seconds": 0.2} for name in SOURCES.values()}
        sources["washer"]["plate_map"] = "map.csv"
        for name in sources:
            (folder / name).mkdir()
        glucose = {"model": "model.onnx", "limits": {"glucose": {"low": 8, "high": 12}}}
        settings = {
            "line": glucose | {"drift": {"baseline": 40}},
            "wells": glucose,
            "elisa": {"assay": {"curve": "4pl", "analyte": "antigen", "unit": "ng/mL"}},
            "pilot": {"analytes": {"glucose": "g/L"}},
        }
        monitors = {
            name: {"sources": [source], "silence_seconds": 2 * HOUR} | settings[name]
            for name, source in SOURCES.items()
        }
        self.configure(sources=sources, monitors=monitors, web={"port": 0, "title": "Simulated site"}, workers=1)
        self.began = int(time.time()) - 2 * BATCHES * HOUR + HOUR - 600

    def start(self):
        self.address = super().start().status()["page"]
        return self

    @contextmanager
    def running(self):
        try:
            yield self.start()
        finally:
            self.kill()
        assert "Traceback" not in self.log.read_text()

    def add_users(self):
        for name, role in USERS.items():
            output("user", self.config, name, "--role", role, input=f"{PASSWORD}\n")
        return self

    def fill(self):
        """Measure a calm day: a batch of an hour every other hour, with one outlier in the second; and some plates."""
        for batch in range(BATCHES):
            times = [self.time_of(batch, reading) for reading in range(READINGS)]
            spectra = [measure(10, self.rng, lactate=2) for _ in times]
            if batch == 1:
                spectra[3] = (spectra[3] + 900 * band(610, 8)).round(2)
            names = [f"b{batch + 1}-{reading}" for reading in range(READINGS)]
            columns = {"sample_id": names, "acquired": map(stamp, times), "batch": [f"B{batch + 1:02}"] * READINGS}
            self.drop(f"batch{batch:02}.csv", wide_table(columns, spectra), "probe")
        for plate in range(PLATES):
            self.drop_plate(f"plate{plate}", 9 + plate / 2, time.time() - 60 * (PLATES - plate))
        self.drop("failed.csv", export(assay_plate(control=40).signals), "washer", seconds=time.time() - 120)
        self.drop("passed.csv", export(assay_plate().signals), "washer")
        self.wait_for_results("line", BATCHES * READINGS)
        self.wait_for_results("wells", PLATES * len(WELLS))
        wait_for(lambda: any(result.file == "passed.csv" for result in self.results()), "the assays")
        return self

    def time_of(self, batch, reading):
        """Return when a reading of `line` was acquired, in seconds. Both count from 0."""
        return self.began + 2 * HOUR * batch + 450 * reading

    def drop_plate(self, name, level, seconds=None):
        columns = {"sample_id": [f"{name} {well}" for well in WELLS], "well": WELLS}
        spectra = [measure(level, self.rng, lactate=2) for _ in WELLS]
        self.drop(f"{name}.csv", wide_table(columns, spectra), "reader", seconds)

    def measure(self, name, level, source="probe"):
        self.drop(f"{name}.csv", wide_table({"sample_id": [name]}, [measure(level, self.rng, lactate=2)]), source)
        return wait_for(lambda: [result for result in self.results() if result.sample == name], name)[0]

    def results_of(self, monitor):
        return [result for result in self.results() if result.monitor == monitor]

    def wait_for_results(self, monitor, count):
        wait_for(lambda: len(self.results_of(monitor)) >= count, f"{count} results of {monitor}")
