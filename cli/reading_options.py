"""The groups of options that say how to read files, and the settings that they stand for."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from titerwatch.cli.option_groups import OptionGroup
from titerwatch.cli.options import settings_from

if TYPE_CHECKING:
    from titerwatch.drivers.settings import ReadSettings

_Specimen = Annotated[str | None, Option(help="A regular expression that finds the specimen in a name.")]
_PlateMap = Annotated[Path | None, Option(help="A sheet that gives each well's sample, role, batch or dilution.")]


class NumberReading(OptionGroup):
    """What the numbers in a text can leave open."""

    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark, where 1,234 is ambiguous.")] = (
        None
    )


class TableReading(NumberReading):
    """What a table's numbers and times can leave open."""

    time_zone: Annotated[str | None, Option(help="Zone of times that state none, such as Europe/Berlin.")] = None
    date_order: Annotated[Literal["dmy", "mdy"] | None, Option(help="How to read a date such as 4/12/2023.")] = None


class _Spectra(NumberReading):
    """What spectra are named after, and what is taken off them."""

    names: Annotated[str | None, Option(help="The parts of a file's name, such as '{batch}_{sample}_*'.")] = None
    dark: Annotated[Path | None, Option(help="A spectrum with no light, to subtract.")] = None
    reference: Annotated[Path | None, Option(help="A spectrum of the blank, which turns counts into absorbance.")] = (
        None
    )


class Reading(TableReading, _Spectra):
    """What files of spectra can leave open."""


class SpecimenReading(Reading):
    """The reading options, for a command that may gather spectra into specimens."""

    specimen: _Specimen = None


class PlateReading(Reading):
    """The reading options, for a command that shows a plate's wells."""

    plate_map: _PlateMap = None


class AssayReading(NumberReading):
    """What an assay must be told of a plate's wells."""

    plate_map: Annotated[
        Path | None, Option(help="A sheet that gives each well's sample, role and dilution, or its concentration.")
    ] = None
    dilution: Annotated[float | None, Option(help="What the samples were diluted by, where the map is silent.")] = None


class SampleReading(_Spectra):
    """What a model may need to be told of the samples that it answers for."""

    dilution: Annotated[float | None, Option(help="What the samples were diluted by. Default: as in training.")] = None
    specimen: _Specimen = None
    metadata: Annotated[list[str] | None, Option(help="COLUMN=VALUE, for spectra whose files lack that column.")] = None
    plate_map: _PlateMap = None


class PhaseReading(OptionGroup):
    """What it takes to turn camera frames into a phase image with a scale."""

    attenuation: Annotated[
        float | None, Option(help="Frames: the phase ring's amplitude attenuation, such as 3.4.")
    ] = None
    dark_level: Annotated[float | None, Option(help="Frames: the camera's counts with no light.")] = None
    frame_order: Annotated[str | None, Option(help="Frames: each one's shift in quarter waves, such as 1,2,3,0.")] = (
        None
    )
    pixel_nm: Annotated[float | None, Option(help="Images: a pixel's side on the slide.")] = None


class ImageReading(PhaseReading):
    """What images can leave open, for a command that also turns phase into dry mass."""

    wavelength_nm: Annotated[float | None, Option(help="Images: the light's mean wavelength.")] = None


def read_settings(*groups: OptionGroup) -> ReadSettings:
    """Return the settings that these groups stand for. Each option is a field of them, or of their optics."""
    from titerwatch.drivers.settings import OpticsSettings, ReadSettings

    given = {name: value for group in groups for name, value in group.given().items()}
    return settings_from(ReadSettings, given | {"optics": settings_from(OpticsSettings, given)})
