"""Run the benchmarks that are named, or all of them. Exits with 1 if one misses its target."""

import sys
from importlib import import_module

# By name only: `hour`, `soak`, `cluster`, `crowded`, `drift`, `causes` and `trend`, which take long,
# and `fusion` and `screening`, which need the real spectra.
BENCHMARKS = [
    *("preprocessing", "reading", "calibration", "api", "commands"),
    *("latency", "fields", "throughput", "outage", "idle", "journal"),
]

if __name__ == "__main__":
    missed = [name for name in sys.argv[1:] or BENCHMARKS if not import_module(name).main()]
    sys.exit(f"Missed its target: {', '.join(missed)}" if missed else 0)
