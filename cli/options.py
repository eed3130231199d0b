"""Turn what a user typed into checked values."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated

from typer import Option

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.system import trainer

if TYPE_CHECKING:
    from pydantic import BaseModel

CONFIG_ENDINGS = ".yaml", ".yml"
Scheduler = Annotated[str | None, Option(help="A Dask cluster, as tcp://HOST:8786. Default: this machine's cores.")]


def settings_from[Kind: "BaseModel"](kind: type[Kind], options: Mapping[str, object]) -> Kind:
    """Return the settings made from those options that are its fields, or name the option that is wrong."""
    from pydantic import ValidationError

    try:
        return kind.model_validate({key: options[key] for key in kind.model_fields if options.get(key) is not None})
    except ValidationError as error:
        mistake = error.errors()[0]
        option = "".join(f"--{str(key).replace('_', '-')} {options[str(key)]}: " for key in mistake["loc"][:1])
        raise TiterwatchError(option + mistake["msg"].removeprefix("Value error, ")) from error


def moment(text: str | None) -> int | None:
    """Return a time that a user typed, in microseconds. A date alone means its midnight."""
    from titerwatch.daemon.times import microseconds
    from titerwatch.drivers.settings import ReadSettings
    from titerwatch.drivers.tables.times import read_time

    if text is None:
        return None
    time, note, _ = read_time(f"{text} 00:00" if re.fullmatch(r"[\d-]{10}", text) else text, ReadSettings())
    if time is None:
        raise TiterwatchError(f"{note or 'the time is empty'}; write it as 2027-03-01 08:00")
    return microseconds(time)


def require_training_extra(libraries: Iterable[str] = trainer.LIBRARIES) -> None:
    """Refuse to go on, and say what to install, unless these libraries are there."""
    if not trainer.is_installed(libraries):
        raise TiterwatchError(trainer.HOW_TO_INSTALL)
