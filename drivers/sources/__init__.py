"""Sources: where measurements come from. Each is named in the config by its `driver`."""

from typing import Annotated

from pydantic import Field

from titerwatch.drivers.sources.folder import FolderSettings

SourceSettings = Annotated[FolderSettings, Field(discriminator="driver")]  # a new source joins this union
