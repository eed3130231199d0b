"""Run the benchmarks that are named, or all of them. Exits with 1 if one misses its target."""

import os
import sys
from importlib import import_module

# By name only: `hour`, `soak`, `cluster`, `crowded`, `drift`, `causes`, `trend` and `page`, which take long,
# and `excursions`, `fusion`, `imported`, `screening` and `suspects`, which need the real spectra.
BENCHMARKS = [
    *("preprocessing", "reading", "calibration", "api", "commands"),
    *("latency", "fields", "throughput", "outage", "idle", "journal"),
]

if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # also for the peers and the commands that benchmarks start
    missed = [name for name in sys.argv[1:] or BENCHMARKS if not import_module(name).main()]
    sys.exit(f"Missed its target: {', '.join(missed)}" if missed else 0)
