"""A folder, a config and a real daemon process."""

import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
import yaml

from support.command import TITERWATCH
from support.spectra import measure, two_column
from titerwatch.daemon.config.file import load_config
from titerwatch.daemon.heartbeat import read_heartbeat
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.status import status
from titerwatch.simulation.qualify.waiting import wait_for


class Line:
    def __init__(self, folder, model):
        self.folder, self.incoming, self.state = folder, folder / "incoming", folder / "state"
        self.config, self.log, self.process = folder / "config.yaml", folder / "daemon.log", None
        self.rng, self.played = np.random.default_rng(2), 0
        self.incoming.mkdir()
        shutil.copy(model, folder / "model.onnx")
        self.configure()

    def configure(self, source=None, monitor=None, **top):
        source = {"driver": "folder", "path": "incoming", "quiet_seconds": 0.4, "scan_seconds": 0.1} | (source or {})
        monitor = {"sources": ["probe"], "model": "model.onnx"} | (monitor or {})
        config = {"state": "state", "sources": {"probe": source}, "monitors": {"line": monitor}} | top
        self.config.write_text(yaml.safe_dump(config))
        return self

    def start(self, *prefix, **environment):
        command = [*prefix, TITERWATCH, "run", self.config]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | environment)

        def ready():
            assert self.process.poll() is None, self.log.read_text()
            return (beat := read_heartbeat(self.state)) and beat.pid == self.process.pid

        wait_for(ready, "the daemon to start")
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0, self.log.read_text()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def drop(self, name, content, folder="incoming", seconds=None):
        """Rename a finished file into the folder, with a time later than any before it."""
        staged = self.folder / "staged"
        staged.write_bytes(content)
        os.utime(staged, ns=(round(seconds * 1e9) if seconds else time.time_ns(),) * 2)
        return staged.rename(self.folder / folder / name)

    def play(self, *levels, at=None, change=lambda values: values):
        """Measure each level of glucose in turn, a minute apart from `at` if that is given. Return their results."""
        before = max((one.id for one in self.results()), default=0)
        for number, level in enumerate(levels):
            self.played += 1
            content = two_column(change(measure(level, self.rng, lactate=2)))
            self.drop(f"p{self.played:04}.txt", content, seconds=at and at + 60 * number)
        return [one for one in self.results(before + len(levels)) if one.id > before]

    def results(self, at_least=0):
        with JournalReader.open(self.state) as journal:
            wait_for(lambda: journal.results.last_id() >= at_least, f"{at_least} results")
            return list(journal.results.last())

    def raw_values(self):
        with closing(sqlite3.connect(f"file:{self.state}/journal.sqlite?mode=ro", uri=True)) as journal:
            return [
                np.frombuffer(one)
                for (one,) in journal.execute(
                    "SELECT content FROM measurements JOIN arrays ON sha256 = raw ORDER BY id"
                )
            ]

    def alarms(self):
        with JournalReader.open(self.state) as journal:
            return [(event.kind, event.state) for event in journal.alarm_events()]

    def status(self):
        with JournalReader.open(self.state) as journal:
            return status(load_config(self.config), journal).public()
