"""The groups of options that describe training data and how to fit it, for the commands that take DATA."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from titerwatch.cli import control, options
from titerwatch.cli.option_groups import OptionGroup
from titerwatch.cli.reading_options import (
    read_settings,
)
from titerwatch.core.errors import TiterwatchError
from titerwatch.models.tasks import TASKS

if TYPE_CHECKING:
    from titerwatch.models.data.request import Data, Excerpt
    from titerwatch.workflows.collected.selection import Wanted

Words = list[str] | None
Files = Annotated[
    list[str],
    Argument(
        help="Tables, instrument files or folders; or a config, for its journal's spectra and lab values. "
        "Two instruments: raman=PATH absorbance=PATH."
    ),
]
KeepSuspects = Annotated[
    bool, Option("--keep-suspects", help="Also use the lab values that look like gross errors. They are still named.")
]
Loq = Annotated[list[float] | None, Option(min=0, help="Flag results below this: once, or for each target.")]
WithoutSpectra = Annotated[
    bool, Option("--without-spectra", help="Leave the calibration spectra, which `update` needs, out of the file.")
]
Tolerance = Annotated[
    float | None, Option(min=0, max=10**6, help="How far a sampling time may be from its spectra's. Default: 10.")
]


class JournalPart(OptionGroup):
    """Which of a journal's spectra and lab values a config stands for."""

    monitor: Annotated[str | None, Option(help="A config: needed if it has several monitors.")] = None
    batch: Annotated[Words, Option(help="A config: only this batch. Repeat for several.")] = None
    since: Annotated[
        str | None,
        Option("--from", help="A config: only from this time, such as '2027-03-01 08:00', in this computer's zone."),
    ] = None
    until: Annotated[str | None, Option(help="A config: only up to this time.")] = None

    def wanted(self, monitor: str) -> Wanted:
        """Return what these options ask of one monitor's part of a journal."""
        from titerwatch.daemon.times import EVER
        from titerwatch.workflows.collected.selection import Wanted

        start, end = options.moment(self.since) or 0, options.moment(self.until) or EVER
        return Wanted(monitor, tuple(self.batch or ()), start, end)


class Labelling(JournalPart):
    """Where the spectra's reference values or classes are. Each further option is a field of `Data`."""

    target: Annotated[Words, Option(help="A column to predict. Repeat for several. Default: a config's analytes.")] = (
        None
    )
    unit: Annotated[Words, Option(help="The targets' unit: once, or once for each target.")] = None
    group: Annotated[str | None, Option(help="A column whose equal values stay together in validation.")] = None
    labels: Annotated[list[Path] | None, Option(help="A lab sheet or plate map, as CSV or Excel. Repeat for both.")] = (
        None
    )
    join: Annotated[
        Literal["name", "well", "time"] | None, Option(help="How --labels finds its spectra. Default: what fits.")
    ] = None
    tolerance_minutes: Tolerance = None
    dilution: Annotated[
        str | None, Option(help="What samples were diluted by before they were measured: 10, or a column.")
    ] = None


class TrainingData(Labelling):
    """The labelling, and what is done to the spectra before a model is fitted. Each option is a field of `Data`."""

    preprocess: Annotated[
        Words, Option(help="auto, none, or steps: despike,asls,msc,autoscale. For one instrument: raman=snv.")
    ] = None
    trim: Annotated[Words, Option(help="The part of the axis to keep, such as 300:3200, 300: or raman=300:.")] = None
    regions: Annotated[
        Words, Option(help="The parts of the axis to fit, such as 400:600,900:1100 or raman=400:600. Can be repeated.")
    ] = None
    solvent: Annotated[
        Words, Option("--solvent", "--blank", help="Spectra whose mean is subtracted: PATH or raman=PATH.")
    ] = None
    axis_unit: Annotated[Words, Option(help="Such as cm-1 or nm. A spectrum in another unit is bad.")] = None
    value_unit: Annotated[Words, Option(help="Such as counts or absorbance. Likewise.")] = None


class Fitting(OptionGroup):
    """How models are fitted and validated. Each option is a field of `Choices`."""

    task: Annotated[
        str | None, Option(metavar="TASK", help=f"What the model gives: {', '.join(TASKS)}. Default: by the target.")
    ] = None
    components: Annotated[
        int | None, Option(min=1, help="pls: the number of components. Default: chosen by cross-validation.")
    ] = None
    pca: Annotated[int | None, Option(min=1, help="forest, svr, cnn: fit on this many principal components.")] = None
    log10: Annotated[bool, Option("--log10", help="Fit the logarithm of the target. Results keep its unit.")] = False
    keep_suspects: KeepSuspects = False
    split_by: Annotated[
        str | None, Option(help="Classes: fit a model for each value of this column, such as region.")
    ] = None
    repeats: Annotated[
        str | None, Option(help="Specimens: average the spectra that have one value in this column.")
    ] = None
    folds: Annotated[int | None, Option(min=2, max=20, help="Classes: the number of outer folds. Default: 5.")] = None
    permutations: Annotated[
        int | None, Option(min=1, max=10_000, help="Classes: test against this many random labellings.")
    ] = None
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Decides the folds and every random start.")] = 0
    scheduler: options.Scheduler = None


def data_from(files: list[str], labelling: Labelling, *reading: OptionGroup) -> Data:
    """Return the `Data` that a command's options describe. A config among the files stands for its journal."""
    from titerwatch.models.data.request import Data

    given = labelling.given()
    for_journals = [field.name for field in fields(JournalPart) if given.pop(field.name, None)]
    configs = [word for word in dict.fromkeys(files) if word.lower().endswith(options.CONFIG_ENDINGS)]
    others = [word for word in files if word not in configs]
    if for_journals and not configs:
        option = "from" if for_journals[0] == "since" else for_journals[0]
        raise TiterwatchError(f"--{option} is for a journal: name its config among the data")
    journals = [part for config in configs for part in _excerpts(Path(config).expanduser(), labelling, others)]
    return Data([*others, *journals], **given, settings=read_settings(*reading))


def _excerpts(config: Path, labelling: Labelling, others: list[str]) -> list[dict[str, Excerpt]]:
    """Return each monitor's and instrument's part of a config's journal, for data that also have these other files."""
    from titerwatch.drivers.reading.instruments import paths_by_instrument
    from titerwatch.workflows.collected.excerpts import read_each

    wanted = [labelling.wanted(monitor) for monitor in control.chosen_monitors(config, labelling.monitor)]
    return read_each(config, wanted, labelling.tolerance_minutes, list(paths_by_instrument(others)))
