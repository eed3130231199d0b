"""Simulated four-frame fields, from memory and through the daemon, beside a U-Net of the paper's size."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from harness import MODELS, Drop, running_daemon, spread

from titerwatch.core.model_file import load_model
from titerwatch.core.slim.field import Field
from titerwatch.drivers.simulators.slim_camera import as_tiff, frames, scene

CASES = [(2048, 500), (240, 20), (2048, 5000), (4096, 2000), (4096, 5000)]  # side and particles
FIELDS, REPEATS = 8, 5
PEER = Path(os.environ.get("TITERWATCH_SHARED", "../shared")) / "tools" / "unet_timing.py"


def exposures(side: int, particles: int, count: int) -> list[np.ndarray]:
    rng, mix = np.random.default_rng(), {"clump": particles // 2, "filament": particles // 2}
    return [frames(scene(side, mix, rng).phase, rng) for _ in range(count)]


def main() -> bool:
    model, medians = load_model(MODELS["camera"]), {}
    with running_daemon("camera") as daemon:
        for side, particles in CASES:
            stacks, in_memory = exposures(side, particles, FIELDS), []
            for stack in stacks * REPEATS:
                started = time.perf_counter()
                [result] = model.predict([Field("field", tuple(stack))])
                in_memory.append(time.perf_counter() - started)
            files = daemon.stage([as_tiff(stack) for stack in stacks], ".tif") * REPEATS
            daemon.play([Drop(0, "camera", files[-1])])  # the worker's first field of a size grows its heap
            pause = 0.05 + 5 * np.median(in_memory)
            stored = daemon.play([Drop(pause * number, "camera", file) for number, file in enumerate(files)])["camera"]
            medians[side, particles] = np.median(in_memory), np.median(stored)
            print(f"{side} x {side}, {particles} particles ({len(result.table)} found, {result.quality})")
            print(
                f"  from memory: {spread(np.array(in_memory))}\n  file to stored result: {spread(stored)}", flush=True
            )
    if not PEER.exists():
        print(f"No ratio: {PEER} is missing")
        return True
    peer = float(subprocess.run([sys.executable, PEER], capture_output=True, check=True).stdout.split()[0]) / 1e3
    from_memory, from_file = (peer / seconds for seconds in medians[CASES[0]])
    print(f"The U-Net takes {peer * 1e3:.0f} ms: {from_memory:.0f}x from memory, {from_file:.0f}x from the file")
    return from_memory >= 100 and from_file >= 38
