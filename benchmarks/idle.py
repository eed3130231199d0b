"""A daemon that waits, with its page and InfluxDB: for one Raman source, and for a hundred."""

import time

from harness import MODELS, Drop, outputs_to, running_daemon, running_influxdb, spectra

SECONDS = 20


def measure(count: int) -> tuple[float, float, float]:
    names = [f"probe{number}" for number in range(count)]
    with (
        running_influxdb() as server,
        running_daemon(*names, model=MODELS["probe"], outputs=outputs_to(server)) as daemon,
    ):
        daemon.play([Drop(0, *pair) for pair in zip(names, daemon.stage(spectra(count), ".txt"), strict=True)])
        time.sleep(2)
        before = daemon.cpu_seconds()
        time.sleep(SECONDS)
        figures = daemon.start_seconds, (daemon.cpu_seconds() - before) / SECONDS, daemon.megabytes()
    print("Idle, {} source(s): ready in {:.1f} s, {:.1%} of a core, {:.0f} MB".format(count, *figures), flush=True)
    return figures


def main() -> bool:
    (start, share, megabytes), _ = measure(1), measure(100)
    return start < 3 and share < 0.02 and megabytes < 400
