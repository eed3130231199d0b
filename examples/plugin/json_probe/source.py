"""Runs the probe's program for each measurement, and passes on what it prints."""

import subprocess
from typing import Literal

from titerwatch.drivers.sources.feed import LiveSource
from titerwatch.drivers.sources.source import Source, SourceSettings


class ProgramSettings(SourceSettings):
    driver: Literal["json_probe"]
    command: list[str]
    interval_seconds: float = 1.0

    def open(self) -> Source:
        return Program(self)


class Program(LiveSource):
    name = "probe"

    def __init__(self, settings: ProgramSettings) -> None:
        super().__init__()
        self._settings = settings

    def serve(self) -> None:
        while not self.stopping.wait(self._settings.interval_seconds):
            if self.has_room():
                try:
                    printed = subprocess.run(self._settings.command, capture_output=True, check=True, timeout=2).stdout
                except subprocess.SubprocessError as error:
                    raise OSError(str(error)) from error  # raises the `source` alarm, and `serve` is called again
                self.intake.report(None)
                self.put([printed])
