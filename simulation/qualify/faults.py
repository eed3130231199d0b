"""Each fault is struck, lasts until its effect has shown, and is healed. Kills go on meanwhile."""

import os
import random
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from itertools import count, cycle
from pathlib import Path

import numpy as np
import psutil

from titerwatch.daemon.commands.inbox import reload
from titerwatch.daemon.heartbeat import Heartbeat
from titerwatch.drivers.simulators.vaccine_line import absorbance_spectrum
from titerwatch.simulation.qualify import poison
from titerwatch.simulation.qualify.gate import NO_ANSWER
from titerwatch.simulation.qualify.injection import CLOCK_NS, DISK_FULL, MONOTONIC_NS
from titerwatch.simulation.qualify.instruments import SET_POINT, text_of
from titerwatch.simulation.qualify.site import YEAR_OLD, Site
from titerwatch.simulation.qualify.waiting import wait_for

EFFECT_SECONDS = 120  # in which a fault must show its effect
BLIND_SHARE = 0.15  # of the kills: those that do not wait for the daemon to be at work
WORK_SECONDS = 5  # for which the others wait for that
MAX_BLIND_PAUSE_SECONDS = 1.0
MAX_AIMED_PAUSE_SECONDS = 0.4
DAY_SECONDS = 86400
CLOCK_STEPS = -3600, 7200, -45, 400 * DAY_SECONDS  # seconds, in turn
WRONG_CLOCK_SECONDS = 2  # for which a step stays after it has shown
REFUSALS = (
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.CONTENT_TOO_LARGE,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.INTERNAL_SERVER_ERROR,
)
OUTAGE_FILES = 1300  # more than would be charted if they were taken for the folder's history
TABLE_ROWS = 40
SILENT_SECONDS = 301  # enough for an alarm about a probe that delivers once a minute


class Faults:
    """Strikes one site. `kill` is over at once; each function in `lasting` returns when its fault is healed."""

    def __init__(self, site: Site, small_disk: Path | None) -> None:
        self._site = site
        self._small_disk = small_disk
        self._no_kills = threading.Lock()  # held by a fault whose effect a kill would hide
        self._clock_steps = cycle(CLOCK_STEPS)
        self._poison_numbers = count(1)
        self.lasting: dict[str, Callable[[], None]] = {  # by their names in the report
            "hang the workers": self._hang_workers,
            "stop InfluxDB": self._stop_influxdb,
            "drop the database": self._drop_database,
            **{f"answer {status}": partial(self._refuse_writes, status) for status in REFUSALS},
            "fill the disk": self._fill_disk,
            "step the clock": self._step_clock,
            "remove the folder": self._remove_folder,
            "unplug the serial line": self._unplug_serial_line,
            "feed a file that crashes its reader": self._feed_poison,
            "tear a line of the log": self._tear_line,
            "hand rows over as a table": self._export_table,
            "deliver a year-old file": self._deliver_old_file,
            "clear the folder, and fill it unseen": self._fill_folder_unseen,
            "silence an instrument": self._silence_instrument,
        }
        if hasattr(signal, "SIGHUP"):
            self.lasting["reload the config"] = self._reload_config

    def kill(self, is_daemon: bool, rng: random.Random) -> None:
        """Kill the daemon or else one of its workers, at a random moment: most often just after a file is stored."""
        site = self._site
        is_blind = rng.random() < BLIND_SHARE
        chance = rng.uniform(0, 1)  # picks the pause, and the worker
        if is_blind:
            time.sleep(chance * MAX_BLIND_PAUSE_SECONDS)
        else:
            stored_before = site.stored("folder")
            deadline = time.monotonic() + WORK_SECONDS
            wait_for(lambda: site.stored("folder") > stored_before or time.monotonic() > deadline, "a stored file")
            time.sleep(chance * MAX_AIMED_PAUSE_SECONDS)
        with self._no_kills:
            wait_for(site.kill_daemon if is_daemon else partial(self._kill_worker, chance), "a process to kill")

    def _kill_worker(self, chance: float) -> bool:
        """Kill the worker that a number from 0 to 1 picks. Return whether there was one."""
        with suppress(psutil.Error):
            if workers := self._workers():
                workers[int(chance * len(workers))].kill()
                return True
        return False

    def _workers(self) -> list[psutil.Process]:
        """Return the living workers. Each must be the daemon's child, in case its id has gone to another process."""
        beat = self._site.read_heartbeat()
        if not beat:
            return []
        children = psutil.Process(beat.pid).children()
        return [child for child in children if child.pid in beat.workers and child.status() != psutil.STATUS_ZOMBIE]

    def _hang_workers(self) -> None:
        """Suspend every worker, until the daemon has replaced one."""
        with self._no_kills:
            workers = wait_for(self._workers, "a worker")
            for worker in workers:
                worker.suspend()
            _await_effect(lambda: not all(worker.is_running() for worker in workers), "a hung worker to be replaced")
            for worker in workers:
                with suppress(psutil.Error):
                    worker.resume()

    def _stop_influxdb(self) -> None:
        """Stop InfluxDB, until the daemon has tried it twice."""
        self._site.gate.database.set_running(False)
        self._await_two_answers(NO_ANSWER)
        self._site.gate.database.set_running(True)

    def _drop_database(self) -> None:
        """Drop the database, and wait until the daemon has made it again and writes to it."""
        self._site.gate.database.drop_database()
        self._await_two_answers(HTTPStatus.NO_CONTENT)

    def _refuse_writes(self, status: int) -> None:
        """Answer for InfluxDB with this status, until the daemon has had it twice."""
        self._site.gate.refusal = status
        self._await_two_answers(status)
        self._site.gate.refusal = None

    def _fill_disk(self) -> None:
        """Fill the small disk, or else have the disk seem full, until the daemon holds back."""
        injected = self._site.injector.values
        filler = self._small_disk / "filler" if self._small_disk else None
        if filler:
            with suppress(OSError), filler.open("wb", buffering=0) as file:
                while shutil.disk_usage(filler).free:
                    file.write(os.urandom(2**20))
        else:
            injected[DISK_FULL] = 1
        try:
            self._await_heartbeat(lambda beat: beat.is_disk_full, "the daemon to hold back")
        finally:
            injected[DISK_FULL] = 0
            if filler:
                filler.unlink()

    def _step_clock(self) -> None:
        """Set the daemon's clock wrong, until it has stored a measurement by that clock."""
        site = self._site
        step_seconds = next(self._clock_steps)
        site.injector.values[CLOCK_NS] = step_seconds * 10**9
        # Whether the latest measurement was stored within 20 s of a time in microseconds.
        near = "SELECT 1 FROM (SELECT stored FROM measurements ORDER BY id DESC LIMIT 1) WHERE abs(stored - ?) < 2e7"
        _await_effect(lambda: site.query(near, (time.time() + step_seconds) * 1e6), "a result under the wrong clock")
        time.sleep(WRONG_CLOCK_SECONDS)
        site.injector.values[CLOCK_NS] = 0

    def _remove_folder(self) -> None:
        """Move the exporter's folder away, until the daemon reports that."""
        self._site.exporter.move("away")
        self._await_problem("folder")
        self._site.exporter.move("incoming")

    def _unplug_serial_line(self) -> None:
        """Unplug the serial meter, until the daemon reports that."""
        self._site.meter.is_plugged = False
        self._await_problem("serial")
        self._site.meter.is_plugged = True

    def _feed_poison(self) -> None:
        """Deliver a file that crashes its reader, and wait until the daemon has given up on it."""
        with self._no_kills:
            name = f"poison-{next(self._poison_numbers)}.txt"
            self._site.exporter.write(name, poison.CONTENT, time.time_ns())
            reported = "SELECT 1 FROM files WHERE name = ? AND status = 'crashes'"
            _await_effect(lambda: self._site.query(reported, name), "the file to be reported")

    def _tear_line(self) -> None:
        """Tear a line of the log, and wait until the daemon has counted it as lost."""
        site = self._site
        with self._no_kills, site.logger.lock:
            self._await_log_rows()
            lost_before = wait_for(site.read_heartbeat, "the daemon").sources["log"].lost
            site.logger.tear_a_line()
            self._await_heartbeat(lambda beat: beat.sources["log"].lost > lost_before, "the line to count as lost")

    def _export_table(self) -> None:
        """Deliver the logger's next rows as a finished table, and the later ones in a new log."""
        logger = self._site.logger
        with logger.lock:
            self._await_log_rows()
            logger.export_table(TABLE_ROWS)
            self._await_log_rows()
            logger.start_new_log()

    def _deliver_old_file(self) -> None:
        """Deliver a file that is a year old, and wait until it is stored as late."""
        site = self._site

        def late_results() -> int:
            """Return how many such files are stored as late."""
            return int(site.query("SELECT count(*) FROM results WHERE sample = ? AND late", YEAR_OLD)[0][0])

        _await_effect(lambda: site.stored("folder"), "a reading for it to be older than")
        before = late_results()
        content = text_of(absorbance_spectrum(SET_POINT, np.random.default_rng(before)))  # unlike the earlier ones
        site.exporter.write(f"{YEAR_OLD}.txt", content, time.time_ns() - 365 * DAY_SECONDS * 10**9)
        _await_effect(lambda: late_results() > before, "the file to be stored as late")

    def _fill_folder_unseen(self) -> None:
        """Empty the folder until the daemon knows none of its files, and fill it while the daemon cannot look."""
        site = self._site
        exporter = site.exporter
        with self._no_kills, exporter.lock:
            _await_effect(lambda: site.stored("folder") == exporter.made, "the folder's files")
            exporter.delete_files(before=exporter.made)
            known_files = "SELECT 1 FROM files WHERE source = 'folder' AND name GLOB '[0-9]*'"
            _await_effect(lambda: not site.query(known_files), "the files to be forgotten")
            psutil.Process(wait_for(site.read_heartbeat, "the daemon").pid).suspend()
            exporter.measure(until=exporter.made + min(OUTAGE_FILES, exporter.total // 5))
            site.kill_daemon()

    def _silence_instrument(self) -> None:
        """Have the slow probe deliver a file, and then let time leap until its silence is an alarm."""
        site = self._site
        latest = "SELECT active FROM alarm_events WHERE kind = 'silence' AND subject = 'slow' ORDER BY id DESC LIMIT 1"

        def is_alarm_active() -> bool:
            """Return whether the slow probe's silence is an alarm now."""
            return any(active for (active,) in site.query(latest))

        with self._no_kills:
            site.slow_probe.measure()
            self._await_heartbeat(lambda _: site.stored("slow") == site.slow_probe.made, "its reading")
            _await_effect(lambda: not is_alarm_active(), "its silence to end")
            site.injector.values[MONOTONIC_NS] += SILENT_SECONDS * 10**9
            _await_effect(is_alarm_active, "its silence to be an alarm")

    def _reload_config(self) -> None:
        """Have the daemon reload its config, and wait until it has."""
        with self._no_kills:
            reloads_before = wait_for(self._site.read_heartbeat, "the daemon").reloads
            if sys.platform == "win32":  # which has no SIGHUP
                reload(self._site.state)
            else:
                self._site.daemon.send_signal(signal.SIGHUP)
            self._await_heartbeat(lambda beat: beat.reloads > reloads_before, "the reload")

    def _await_heartbeat(self, shows_effect: Callable[[Heartbeat], object], what: str) -> None:
        """Wait until the daemon is running, with a heartbeat that shows a fault's effect."""

        def is_shown() -> bool:
            """Return whether the latest heartbeat shows it."""
            beat = self._site.read_heartbeat()
            return bool(beat and shows_effect(beat))

        _await_effect(is_shown, what)

    def _await_problem(self, source: str) -> None:
        """Wait until the daemon reports that this source does not work."""
        self._await_heartbeat(lambda beat: beat.sources[source].problem, f"the {source} source to fail")

    def _await_two_answers(self, status: int) -> None:
        """Wait until the gate has given the daemon this status twice more."""
        answers = self._site.gate.answers
        before = answers[status]
        _await_effect(lambda: answers[status] >= before + 2, f"InfluxDB to answer {status or 'nothing'} twice")

    def _await_log_rows(self) -> None:
        """Wait until every row that the logger has written is stored."""
        _await_effect(lambda: self._site.stored("log") == self._site.logger.made, "the log's rows")


def _await_effect(has_shown: Callable[[], object], what: str) -> None:
    """Wait until a fault has shown its effect. If it never does, the error becomes a finding of the campaign."""
    wait_for(has_shown, what, EFFECT_SECONDS)
