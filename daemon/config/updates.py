"""The keys of a monitor's `prepare_update`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from titerwatch.core.concentration.remedies import UpdateMethod
from titerwatch.daemon.system import trainer
from titerwatch.drivers.settings import ConfigPath, Settings, as_list


class UpdateSettings(Settings):
    """How an update is prepared after each lab import. The keys are options of `titerwatch update`."""

    method: UpdateMethod = "auto"
    calibration: Annotated[list[ConfigPath], BeforeValidator(as_list)] = Field(default=[])

    def options(self) -> list[str]:
        """Return the keys as words of the command."""
        words = [] if self.method == "auto" else ["--method", self.method]
        for path in self.calibration:
            words += ["--calibration", str(path)]
        return words

    def mistakes(self) -> list[str]:
        """Return what would keep every update from being made on this computer."""
        mistakes = [f"its calibration, {path}, does not exist" for path in self.calibration if not path.exists()]
        return mistakes if trainer.is_installed() else [trainer.HOW_TO_INSTALL, *mistakes]


def update_keys(written: object) -> object:
    """Return `prepare_update` as keys, where `true` takes the defaults and `false` turns it off."""
    if isinstance(written, bool):
        return {} if written else None
    return written
