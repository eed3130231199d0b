"""One process, two local ones and two Dask workers: `reprocess` on simulated files, and `train` with a network."""

import subprocess
import time
from threading import Timer

from commands import write_folder
from harness import MODELS, TITERWATCH, scratch, spectra

from support.cluster import dask_cluster
from titerwatch.drivers.simulators.examples import write_examples

FILES = 20_000


def timed(*words):
    started = time.perf_counter()
    printed = subprocess.run([TITERWATCH, *map(str, words), "--json"], capture_output=True, check=True).stdout
    return time.perf_counter() - started, printed


def compare(job, runs):
    (base, expected), *_ = runs.values()
    for name, (seconds, printed) in runs.items():
        verdict = "the same" if printed == expected else "DIFFERENT"
        print(f"{job}, {name}: {seconds:.1f} s, {base / seconds:.2f}x, {verdict}")
    return all(printed == expected for _, printed in runs.values())


def main() -> bool:
    with scratch() as folder, dask_cluster(folder) as (address, workers):
        files = write_folder(folder / "files", spectra(1000) * (FILES // 1000), ".txt")
        training = (
            "train",
            write_examples(folder)[0],
            "--target",
            "titer",
            "--method",
            "cnn",
            "--out",
            folder / "m.onnx",
        )
        trained = {"local cores": timed(*training), "two Dask workers": timed(*training, "--scheduler", address)}
        ways = {"one process": ("--workers", 1), "two": ("--workers", 2), "two Dask workers": ("--scheduler", address)}
        words = "reprocess", MODELS["probe"], files, "--out"
        scored = {name: timed(*words, folder / name, *way) for name, way in ways.items()}
        Timer(scored["two Dask workers"][0] / 2, workers[0].kill).start()
        scored["one of them killed half way"] = timed(*words, folder / "killed", "--scheduler", address)
    return all([compare("Train cnn", trained), compare(f"Reprocess {FILES} files", scored)])
