"""A course that vessels learn from each other's batches."""

from datetime import UTC, datetime, timedelta

import numpy as np

from support.spectra import measure, wide_table


def test_each_vessel_learns_from_the_golden_batches_of_all(desk, rng):
    line, start = desk(vessels=["R1", "R2"]), datetime.now(UTC) - timedelta(days=1)
    for number, vessel in enumerate(["R1", "R2", "R1", "R2"]):
        if number == 3:
            named = ["--batch", "G0", "--batch", "G1", "--batch", "G2", "--course", "--reason", "golden"]
            assert "no results of the batch G9" in line.refusal("learn", *named, "--batch", "G9")
            assert line.command("learn", "--monitor", "line", *named).count("from 3 golden batches") == 2
        times = [(start + timedelta(hours=number, minutes=minute)).isoformat() for minute in range(20)]
        columns = {"acquired": times, "vessel": [vessel] * 20, "batch": [f"G{number}"] * 20}
        line.deliver(wide_table(columns, [measure(level, rng, lactate=2) for level in np.linspace(1, 9, 20)]))
    last = line.results()[-1]
    assert (last.monitor, last.tunnel.low < last.value < last.tunnel.high) == ("line.R2", True)
