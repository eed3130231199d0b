"""A day's backlog of simulated results, a second apart: from InfluxDB's return until it has them all."""

import time

import numpy as np
from harness import outputs_to, points, running_daemon, running_influxdb

COUNT, TARGET_SECONDS = 86_400, 30


def main() -> bool:
    with running_influxdb() as server:
        server.stop()
        with running_daemon("probe", outputs=outputs_to(server)) as daemon:
            daemon.fill(np.random.default_rng().normal(5e5, 1e4, COUNT), 1, channels=4)
            time.sleep(10)  # until its retries are as far apart as they get
            started = time.perf_counter()
            server.start()
            while points(server) <= COUNT:
                time.sleep(0.5)
            seconds = time.perf_counter() - started
    print(f"A backlog of {COUNT} results reaches InfluxDB in {seconds:.1f} s")
    return seconds < TARGET_SECONDS
