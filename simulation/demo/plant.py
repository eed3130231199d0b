"""The simulated plant's course, and the daemon around it."""

import itertools
import secrets
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from titerwatch.core.files import write_whole
from titerwatch.daemon import service
from titerwatch.daemon.commands.inbox import send
from titerwatch.daemon.commands.requests import Batch, Lab, LabRow, User
from titerwatch.daemon.commands.users import hash_of
from titerwatch.daemon.config.file import Config, load_config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.times import now
from titerwatch.drivers.simulators import slim_camera as camera
from titerwatch.drivers.simulators.vaccine_line import (
    LineState,
    absorbance_spectrum,
    mars_scan,
    raman_spectrum,
    wire_text,
    with_fault,
)
from titerwatch.simulation.demo import fed_batch

SET_POINT = 5e5  # PFU/mL
LIMITS = {"titer": {"low": 4e5, "high": 6e5}}
PAGE_PORT = 8700
SOURCES = {"raman": "probe", "absorbance": "plates", "particles": "camera"}  # by monitor, which is named as its model
BASELINES = {"raman": 45, "absorbance": 27, "particles": 20}  # readings; each ends before the drift begins
MONITORS = {
    monitor: {
        "sources": [source],
        "limits": {} if monitor == "particles" else LIMITS,
        "drift": {"baseline": BASELINES[monitor]},
    }
    for monitor, source in SOURCES.items()
}
KEPT_FILES = 60  # of each instrument

# The probe measures at each tick, and the others at every so many.
TICKS_A_SECOND = 5
PLATE_TICKS = 5
FIELD_TICKS = 2
LAB_TICKS = 10

WELLS = ("A01", "A02", "A03")
FIELD_SIDE = 512  # pixels
CLUMPS = 45  # in a field, on average and at the set point
FILAMENTS = 10
LAB_ERROR = 0.01  # a standard deviation, as a share
LAB_SAMPLE_AGE_US = 400_000  # so that the probe's reading of that moment is stored already
LAB_TOLERANCE_MINUTES = 1.0


class Stage(NamedTuple):
    """A turning point in the plant's cycle. From one to the next, the fault's size changes evenly."""

    second: int
    fault_size: float
    announcement: str  # in which {onset} stands for the chosen fault's words


CYCLE_SECONDS = 120
COURSE = [
    Stage(0, fault_size=0, announcement="all is well"),
    Stage(10, fault_size=0, announcement="{onset}"),
    Stage(35, fault_size=1, announcement="the fault stays"),
    Stage(50, fault_size=1, announcement="the fault recedes"),
    Stage(60, fault_size=0, announcement="all is well"),
]
FAULTS = {
    "titer": "the titer begins to fall",
    "fouling": "the probe begins to foul",
    "laser": "the laser begins to fade",
    "shift": "the Raman axis begins to shift",
    "lab": "the model begins to read below the lab",
}


def run_demo(
    seconds: float | None,
    port: int | None,
    fault: str,
    stopping: threading.Event,
    say: Callable[[str], None],
    is_fed_batch: bool = False,
) -> None:
    """Run the daemon on a simulated plant in a temporary folder, for so many seconds or until `stopping` is set.

    `port` is that of the live page; None picks one. `fault` is a key of FAULTS, for the continuous line.
    `say` is given each line for the user.
    """
    say("This is a simulated vaccine line: the spectra and images are invented, and the pipeline is the real one.")
    say("Starting (the first start compiles for a few seconds).")
    with tempfile.TemporaryDirectory(prefix="titerwatch-demo-") as name:
        folder = Path(name)
        config_path = _write_config(
            folder, _page_port() if port is None else port, fed_batch.MONITORS if is_fed_batch else MONITORS
        )
        config = load_config(config_path)
        password = secrets.token_hex(4)
        send(config, User("demo", hash_of(password), "engineer"))
        if not is_fed_batch:  # whose files name their batches
            send(config, Batch(batch="SIM-001", phase="running"))
        play = fed_batch.play if is_fed_batch else partial(_play, fault)
        plant = threading.Thread(
            target=_run_plant, args=(partial(play, folder, config, stopping, say), seconds, stopping), daemon=True
        )

        def on_ready(page: str | None) -> None:
            """Say how to reach the page, and start the plant."""
            say(f"The live page is at {page}" + ("" if seconds else " (Ctrl-C stops the demo)"))
            say(f"To acknowledge an alarm there, log in as demo with the password {password}")
            plant.start()

        try:
            service.run(config_path, stopping, on_ready=on_ready)
        finally:
            stopping.set()
            if plant.is_alive():
                plant.join()
        with JournalReader.open(folder / "state") as journal:
            raised = sum(event.state == "raised" for event in journal.alarm_events())
            say(f"The simulated run gave {journal.results.last_id()} results and {raised} alarm(s).")


def _page_port() -> int:
    """Return the page's usual port if it is free, or else 0, for which the daemon picks any."""
    try:
        socket.create_server(("127.0.0.1", PAGE_PORT)).close()
    except OSError:
        return 0
    return PAGE_PORT


def _write_config(folder: Path, port: int, monitors: Mapping[str, Mapping[str, object]]) -> Path:
    """Write the daemon's config and make each instrument's folder. Return the config's path."""
    sources = [SOURCES[monitor] for monitor in monitors]
    config = {
        "state": "state",
        "sources": {source: {"driver": "folder", "path": source, "time_zone": "UTC"} for source in sources},
        "monitors": {
            monitor: {"model": str(Path(__file__).with_name(f"{monitor}.onnx")), **keys}
            for monitor, keys in monitors.items()
        },
        "web": {"port": port, "title": "Simulated vaccine line"},
    }
    for source in sources:
        (folder / source).mkdir()
    path = folder / "demo.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return path


def _run_plant(play: Callable[[], None], seconds: float | None, stopping: threading.Event) -> None:
    """Play a plant until `stopping` is set. Set it after so many seconds, or if the plant fails."""
    timer = threading.Timer(seconds or 0, stopping.set)
    if seconds:
        timer.start()
    try:
        play()
    finally:
        timer.cancel()
        stopping.set()


def _play(fault: str, folder: Path, config: Config, stopping: threading.Event, say: Callable[[str], None]) -> None:
    """Play the continuous line's cycle over and over in real time, until `stopping` is set."""
    rng = np.random.default_rng(0)
    started = time.monotonic()
    lab = ThreadPoolExecutor(1)  # a command waits for the daemon's next tick, and the probe must not
    try:
        for tick in itertools.count():
            elapsed = tick / TICKS_A_SECOND
            if stopping.wait(started + elapsed - time.monotonic()):
                return
            second = elapsed % CYCLE_SECONDS
            for stage in COURSE:
                if stage.second == second:
                    say(f"Simulated plant, {elapsed:.0f} s: {stage.announcement.format(onset=FAULTS[fault])}.")
            size = np.interp(second, [stage.second for stage in COURSE], [stage.fault_size for stage in COURSE])
            state = with_fault(fault, float(size), SET_POINT)
            if tick % LAB_TICKS == LAB_TICKS - 1:
                lab.submit(send, config, _lab_command(tick, state, rng))
            _measure(folder, tick, state, rng)
    finally:
        lab.shutdown(cancel_futures=True)


def _lab_command(tick: int, state: LineState, rng: np.random.Generator) -> Lab:
    """Return the command that hands the daemon one simulated assay."""
    row = LabRow(
        place="the simulated lab",
        analyte="titer",
        sample=f"assay-{tick}",
        time=now() - LAB_SAMPLE_AGE_US,
        value=state.assay * rng.normal(1, LAB_ERROR),
    )
    return Lab(monitor="raman", file="simulated", rows=[row], tolerance_minutes=LAB_TOLERANCE_MINUTES)


def _measure(folder: Path, tick: int, state: LineState, rng: np.random.Generator) -> None:
    """Write a file for each instrument that is due at this tick."""
    _export(folder / "probe", "probe-{:05}.txt", tick, wire_text(raman_spectrum(state.titer, rng, state.wear)))
    if tick % PLATE_TICKS == 0:
        wells = {well: absorbance_spectrum(state.titer, rng) for well in WELLS}
        _export(folder / "plates", "plate-{:04}.csv", tick // PLATE_TICKS, mars_scan(wells, datetime.now(UTC)))
    if tick % FIELD_TICKS == 1:
        counts = {"clump": rng.poisson(CLUMPS * state.titer / SET_POINT), "filament": rng.poisson(FILAMENTS)}
        frames = camera.frames(camera.scene(FIELD_SIDE, counts, rng).phase, rng)
        _export(folder / "camera", "field-{:04}.tif", tick // FIELD_TICKS, camera.as_tiff(frames))


def _export(folder: Path, pattern: str, number: int, content: bytes) -> None:
    """Rename an instrument's next file into place, and delete its oldest, so that the demo can run for ever."""
    write_whole(folder / pattern.format(number), content, durable=False)
    (folder / pattern.format(number - KEPT_FILES)).unlink(missing_ok=True)
