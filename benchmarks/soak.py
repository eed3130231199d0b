"""Five minutes of simulated 2048 x 2048 fields and Raman spectra together."""

import threading

import numpy as np
from fields import exposures
from harness import Drop, running_daemon, spectra, spread

from titerwatch.drivers.simulators.slim_camera import as_tiff

SECONDS, FIELD_RATE, RAMAN_RATE = 300, 10, 10


def main() -> bool:
    rng, memory, done = np.random.default_rng(), [], threading.Event()
    with running_daemon("probe", "camera") as daemon:
        fields = daemon.stage([as_tiff(stack) for stack in exposures(2048, 500, 20)], ".tif")
        texts = daemon.stage(spectra(SECONDS * RAMAN_RATE), ".txt")
        drops = [Drop(n / FIELD_RATE, "camera", fields[n % len(fields)]) for n in range(SECONDS * FIELD_RATE)]
        drops += [Drop(rng.uniform(0, SECONDS), "probe", text) for text in texts]  # at every moment of a field's work

        def watch_memory() -> None:
            while not done.wait(SECONDS / 10):
                memory.append(daemon.megabytes())

        threading.Thread(target=watch_memory, daemon=True).start()
        delays = daemon.play(drops)
        done.set()
    for source, values in delays.items():
        print(f"Soak, {len(values)} from the {source}: {spread(values)}")
    print(f"Memory every {SECONDS // 10} s, in MB:", *(f"{megabytes:.0f}" for megabytes in memory))
    return np.percentile(delays["probe"], 99) < 0.05 and delays["camera"].max() < 1 and memory[-1] < 1.05 * memory[1]
