"""Every kind of source. Each is named in the config by its `driver`."""

import operator
from functools import reduce
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from titerwatch.drivers.plugins import plugins
from titerwatch.drivers.sources.camera import CameraSettings
from titerwatch.drivers.sources.folder import FolderSettings
from titerwatch.drivers.sources.ocean import OceanSettings
from titerwatch.drivers.sources.serial_lines import LineSettings
from titerwatch.drivers.sources.source import SourceSettings
from titerwatch.drivers.sources.stream import StreamSettings

SOURCES = [
    FolderSettings,
    OceanSettings,
    LineSettings,
    StreamSettings,
    CameraSettings,
    *plugins("titerwatch.sources").values(),
]

if TYPE_CHECKING:
    AnySource = SourceSettings
else:
    AnySource = Annotated[reduce(operator.or_, SOURCES), Field(discriminator="driver")]
