"""Run the benchmarks that are named, or all of them. Exits with 1 if one misses its target."""

import sys
from importlib import import_module

BENCHMARKS = ["preprocessing", "reading", "latency", "drift", "fields"]  # and `soak`, which takes five minutes, by name

if __name__ == "__main__":
    missed = [name for name in sys.argv[1:] or BENCHMARKS if not import_module(name).main()]
    sys.exit(f"Missed its target: {', '.join(missed)}" if missed else 0)
