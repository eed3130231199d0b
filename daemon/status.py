"""The service's health: what the running daemon last wrote about itself, and what the journal shows."""

import time
from pathlib import Path
from typing import Any

import msgspec
import psutil

from titerwatch.core.files import write_whole
from titerwatch.core.result import PROBABILITY
from titerwatch.core.units import readable
from titerwatch.daemon.alarms.watch import decode_state
from titerwatch.daemon.config import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.outputs.forwarder import STREAMS

FILE_NAME = "status.json"
STALE_SECONDS = 30.0
PROBLEM_FILES = 20


class SourceHealth(msgspec.Struct):
    problem: str | None
    waiting: int
    silent_seconds: float
    lost: int  # measurements, since the daemon started


class Heartbeat(msgspec.Struct):
    pid: int
    time: float
    page: str | None
    workers: list[int]
    worker_restarts: int
    units: dict[str, dict[str, str]]
    sources: dict[str, SourceHealth]
    output_problems: dict[str, str | None]

    def write(self, state: Path) -> None:
        write_whole(state / FILE_NAME, msgspec.json.encode(self), durable=False)


def read_heartbeat(state: Path) -> Heartbeat | None:
    """None unless a daemon is running on this state folder."""
    try:
        beat = msgspec.json.decode((state / FILE_NAME).read_bytes(), type=Heartbeat)
        alive = psutil.Process(beat.pid).status() != psutil.STATUS_ZOMBIE
    except (FileNotFoundError, msgspec.DecodeError, psutil.NoSuchProcess):
        return None
    return beat if alive and time.time() - beat.time < STALE_SECONDS else None


def status(config: Config, journal: JournalReader) -> dict[str, Any]:
    beat = read_heartbeat(config.state)
    unread, problem_files = journal.problem_files(PROBLEM_FILES)
    outputs = {}
    for name, output in config.outputs.named().items():
        refused, cause = journal.set_aside(output.destination)
        unsent = sum(journal.last_id(stream) - journal.cursor(output.destination, stream) for stream in STREAMS)
        problem = beat and beat.output_problems.get(name)
        outputs[name] = {"problem": problem, "unsent": unsent, "refused": refused, "refusal": cause}
    return {
        "running": beat is not None,
        "pid": beat and beat.pid,
        "page": beat and beat.page,
        "workers": beat.workers if beat else [],
        "worker_restarts": beat.worker_restarts if beat else 0,
        "sources": msgspec.to_builtins(beat.sources) if beat else {},
        "charts": _charts(config, journal, beat) if beat else [],
        "outputs": outputs,
        "results": journal.last_id("results"),
        "alarms": [alarm.public() for alarm in journal.alarm_states() if alarm.state == "raised"],
        "unread_files": unread,
        "problem_files": msgspec.to_builtins(problem_files),
    }


def _charts(config: Config, journal: JournalReader, beat: Heartbeat) -> list[dict[str, Any]]:
    charts = []
    for name, monitor in config.monitors.items():
        for analyte, unit in beat.units.get(name, {}).items():
            drift, limits = decode_state(journal.chart(name, analyte)).drift, monitor.limits.get(analyte)
            if unit == PROBABILITY:
                words = f"this class raises {'an' if analyte in monitor.alarm_classes else 'no'} alarm"
            elif not monitor.drift.enabled:
                words = "drift monitoring is off"
            elif drift.level is None:
                words = (
                    f"drift is not monitored yet: {len(drift.baseline)} of {monitor.drift.baseline} baseline readings"
                )
            else:
                band = f"{readable(drift.level - drift.limit)} and {readable(drift.level + drift.limit)} {unit}"
                words = f"drift is monitored: the moving average must stay between {band}"
            specification = limits.model_dump() if limits else {"low": None, "high": None}
            names = {"monitor": name, "analyte": analyte, "unit": unit}
            charts.append(names | {"drift": words, "level": drift.level, "limits": specification})
    return charts
