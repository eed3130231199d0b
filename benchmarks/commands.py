"""Whole commands on simulated data, start-up included, at a usual size and ten times that, beside a user's script."""

import sys
from itertools import count

import numpy as np
import pandas as pd
from harness import MODELS, PEERS, TITERWATCH, run, scratch, spectra
from throughput import train_forests
from timing import best_seconds, report

from titerwatch.drivers.simulators import slim_camera
from titerwatch.drivers.simulators.vaccine_line import TOP_TITER, titer_tables

OTHERS, FOREST = (sys.executable, PEERS / "others.py"), (sys.executable, PEERS / "forest.py")


def race(job, ours, theirs=None, rounds=2):
    """`ours` gives the command's words."""
    contenders = {"titerwatch": lambda: run(TITERWATCH, *ours())} | ({"script": lambda: run(*theirs)} if theirs else {})
    report(job, best_seconds(contenders, rounds, is_warm=True))


def write_folder(folder, contents, suffix):
    folder.mkdir()
    for number, content in enumerate(contents):
        (folder / f"{number}{suffix}").write_bytes(content)
    return folder


def write_table(path, rows, rng):
    path.write_bytes(titer_tables(rng.uniform(0, TOP_TITER, rows // 3).repeat(3), rng)[0])
    table = pd.read_csv(path).copy()
    table.insert(3, "kind", np.where(table["titer (PFU/mL)"] > TOP_TITER / 2, "high", "low"))
    table.to_csv(path, index=False)
    return path


def write_history(path, readings, rng):
    times = pd.date_range("2027-01-01", periods=readings, freq="min", tz="UTC")
    pd.DataFrame({"time": times, "value": rng.normal(10, 1, readings)}).to_csv(path, index=False)
    return path


def at_scale(folder, scale, forests, rng):
    files, outs = write_folder(folder / f"files{scale}", spectra(300 * scale), ".txt"), count()
    race(f"inspect, {300 * scale} files", lambda: ["inspect", files, "--json"], [*OTHERS, "inspect", files])
    script = [*FOREST, "predict", forests[1], files]
    race(f"predict, {300 * scale} files", lambda: ["predict", forests[0], files, "--json"], script)
    words = "reprocess", forests[0], files, "--json", "--out"
    race(f"reprocess, {300 * scale} files", lambda: [*words, folder / f"{scale}-{next(outs)}.sqlite"], script)

    table, model = write_table(folder / f"table{scale}.csv", 60 * scale, rng), folder / "model.onnx"
    training = "train", table, "--group", "dilution", "--out", model, "--target"
    for method in ("pls", "auto"):
        words = [*training, "titer", "--method", method]
        race(f"train {method}, {60 * scale} spectra", words.copy, method == "pls" and [*OTHERS, "regress", table], 1)
    race(f"train classes, {60 * scale} spectra", lambda: [*training, "kind"], [*OTHERS, "classify", table], 1)
    race(
        f"predict classes, {300 * scale} files",
        lambda: ["predict", model, files, "--json"],
        [*OTHERS, "call", table, files],
    )

    frames = slim_camera.frames(slim_camera.scene(1024, {"clump": 60, "filament": 60}, rng).phase, rng)
    fields = write_folder(folder / f"fields{scale}", [slim_camera.as_tiff(frames)] * 5 * scale, ".tif")
    race(f"predict particles, {5 * scale} fields", lambda: ["predict", MODELS["camera"], fields, "--json"])
    histories = [write_history(folder / f"{name}.csv", 10_000 * scale, rng) for name in ("good", "run")]
    race(f"backtest, {10_000 * scale} readings", lambda: ["backtest", *histories], [*OTHERS, "backtest", *histories])


def main() -> bool:
    seconds = best_seconds({"titerwatch": lambda: run(TITERWATCH, "--help")})
    report("--help", seconds)
    with scratch() as folder:
        forests = train_forests(folder)
        for scale in (1, 10):
            at_scale(folder, scale, forests, np.random.default_rng())
    return seconds["titerwatch"] < 0.3
