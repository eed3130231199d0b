"""Building blocks for the parts of the config that each source and output declares for itself."""

from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]


class ReadSettings(Settings):
    """What a file can leave open, and only its user knows."""

    time_zone: ZoneInfo | None = None  # of times that state none; None is this computer's
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None
