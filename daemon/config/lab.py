"""The config's `lab`: a site's own names for its analytes, and the folders into which its analysers export."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, StringConstraints

from titerwatch.drivers.settings import ConfigPath, ReadSettings, Settings, as_list
from titerwatch.drivers.sources.folder import FolderSettings
from titerwatch.drivers.sources.folder.settings import Patterns

MAX_TOLERANCE_MINUTES = 10**6
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]


class LabFolder(Settings):
    """A folder whose exports and lab sheets are imported as they come."""

    path: ConfigPath
    monitor: Text | None = None  # needed if the config has several
    pattern: Patterns = Field(default=["*"], min_length=1)
    exclude: Patterns = Field(default=[])
    samples: Texts = Field(default=[])  # patterns for the samples or vessels to take; with none, all are
    tolerance_minutes: float = Field(default=10.0, ge=0, le=MAX_TOLERANCE_MINUTES)
    quiet_seconds: float = Field(default=2.0, gt=0)
    time_zone: ZoneInfo | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None

    @property
    def source(self) -> FolderSettings:
        """The settings of the folder source that finds its finished files."""
        keys = self.model_dump(include={"path", "pattern", "exclude", "quiet_seconds"})
        return FolderSettings(driver="folder", scan_seconds=self.quiet_seconds / 2, **keys)

    @property
    def reading(self) -> ReadSettings:
        """How its files write numbers and times."""
        return ReadSettings(time_zone=self.time_zone, date_order=self.date_order, decimal=self.decimal)


class LabSettings(Settings):
    """Where lab values come from, and what they are called there."""

    names: dict[Text, Texts] = Field(default={})  # by analyte
    folders: dict[Text, LabFolder] = Field(default={})

    @property
    def subjects(self) -> dict[str, LabFolder]:
        """Each folder by what alarms and the journal call it. No source's name has a colon."""
        return {f"lab:{name}": folder for name, folder in self.folders.items()}
