"""The simulated fed-batch plant: golden batches are learned, and then late, stalled and low-yield ones run live."""

import itertools
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from titerwatch.core.files import write_whole
from titerwatch.daemon.commands.inbox import send
from titerwatch.daemon.commands.requests import Learn
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.drivers.simulators import fed_batch

HOUR = timedelta(seconds=0.075)  # so that a batch of ten days takes 18 seconds
FALSE_ALARMS = timedelta(hours=1) / HOUR  # in 30 real days, which is the usual one in 30 simulated days
MONITORS = {"raman": {"sources": ["probe"], "drift": {"target": "course", "false_alarms": FALSE_ALARMS}}}
POLL_SECONDS = 0.1
ANNOUNCEMENTS: dict[fed_batch.Kind, str] = {
    "late": "starts late, which is no fault",
    "stalled": "will stall on its way up",
    "low-yield": "will yield 15% less",
    "normal": "is a normal one",
}


def play(folder: Path, config: Config, stopping: threading.Event, say: Callable[[str], None]) -> None:
    """Learn a course from batches that have just ended, then run one batch after another until `stopping` is set."""
    rng, probe = np.random.default_rng(0), folder / "probe"
    golden = fed_batch.runs_until(datetime.now(UTC), fed_batch.golden_kinds(), HOUR, rng)
    say(f"Simulated plant: {len(golden)} golden batches are read, and their course is learned.")
    for run in golden:
        write_whole(probe / f"{run.name}.csv", fed_batch.spectra_log(run, rng), durable=False)
    with JournalReader.open(config.state) as journal:
        while journal.results.last_id() < len(golden) * fed_batch.READINGS:
            if stopping.wait(POLL_SECONDS):
                return
    send(config, Learn("raman", "simulated golden batches", batches=[run.name for run in golden]))
    culture = np.random.default_rng(0)  # apart from the probe's noise, so that the batches are always the same
    for number, kind in enumerate(itertools.cycle(fed_batch.TRIED), start=1):
        run = fed_batch.run_of(f"SIM-{number:03}", kind, datetime.now(UTC), HOUR, culture)
        say(f"Simulated plant: the batch {run.name} {ANNOUNCEMENTS[kind]}.")
        for path in probe.glob(f"SIM-{number - 2:03}-*"):  # so that the demo can run for ever
            path.unlink()
        for reading, time in enumerate(run.times):
            if stopping.wait((time - datetime.now(UTC)).total_seconds()):
                return
            content = fed_batch.spectra_log(run, rng, slice(reading, reading + 1))
            write_whole(probe / f"{run.name}-{reading:03}.csv", content, durable=False)
