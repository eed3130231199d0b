"""Commands that work on files, with no daemon."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from titerwatch.cli import options as shared
from titerwatch.cli.option_groups import with_option_groups
from titerwatch.cli.output import (
    AsJson,
    Totals,
    print_json,
    print_predictions,
    print_table,
    print_totals,
    printable,
    tell,
)
from titerwatch.cli.reading_options import (
    ImageReading,
    PlateReading,
    SampleReading,
    read_settings,
)
from titerwatch.core.errors import TiterwatchError, UnreadableError

if TYPE_CHECKING:
    from titerwatch.core.measurement import Measurement

SHOWN_NOTES = 5  # of one file


@with_option_groups
def inspect(
    files: list[Path],
    *,
    reading: PlateReading,
    plot: Annotated[Path | None, Option(help="Save a picture: the spectra, and a heat map for a plate.")] = None,
    at: Annotated[float | None, Option(help="The heat map's wavelength. Default: where the wells differ most.")] = None,
    json: AsJson = False,
) -> None:
    """Show what instrument files hold."""
    settings = read_settings(reading)
    if plot:
        shared.require_training_extra(["matplotlib"])
    from titerwatch.drivers.formats import read

    plotted = []
    with failures_last() as failures:
        for file in _files_to_read(files):
            try:
                measurements = read(file, settings)
            except UnreadableError as error:
                failures.append(str(error))
                continue
            _print_measurements(measurements, json)
            if plot:
                plotted.append(measurements)
        if plot and plotted:
            from titerwatch.models.reports.measurements import save_plot

            save_plot(plotted, plot, at)
            tell(f"Wrote {plot}")


def formats() -> None:
    """List the file formats that are read, with those of plug-ins."""
    from titerwatch.drivers.formats import known_formats

    for file_format in known_formats():
        print(file_format.NAME)


@with_option_groups
def predict(
    model: Path,
    files: Annotated[list[str], Argument(help="Files or folders. Two instruments: raman=PATH absorbance=PATH.")],
    *,
    reading: SampleReading,
    image_reading: ImageReading,
    totals: Totals = False,
    json: AsJson = False,
) -> None:
    """Give the daemon's answers for files or folders, offline."""
    settings = read_settings(reading, image_reading)
    from titerwatch.core.model_file import load_model
    from titerwatch.workflows.predict import predict_files

    predictor = load_model(model)
    with failures_last() as failures:
        if not totals:
            print_predictions(predict_files(predictor, files, settings, failures), json)
        elif predictor.totals is None:
            raise TiterwatchError("--totals is for a model that counts particles")
        else:
            specimens = predictor.totals(predict_files(predictor, files, settings, failures))
            print_totals((specimen.public() for specimen in specimens), json)


def simulate(
    folder: Path,
    seed: Annotated[int, Option(min=0)] = 0,
    culture: Annotated[bool, Option("--culture", help="Write a culture's batches and lab sheets instead.")] = False,
    fed_batch: Annotated[bool, Option("--fed-batch", help="Write golden and faulty fed-batches instead.")] = False,
) -> None:
    """Write simulated training data and instrument files, to try the other commands on."""
    from titerwatch.drivers.simulators.examples import write_culture, write_examples, write_fed_batch

    if culture and fed_batch:
        raise TiterwatchError("choose one of --culture and --fed-batch")
    write = write_fed_batch if fed_batch else write_culture if culture else write_examples
    for path in write(folder, seed):
        print(f"Wrote {path} (simulated)")


def _files_to_read(paths: Sequence[Path]) -> list[Path]:
    """Return the files that were named or lie in the named folders, with only one of each set of camera frames."""
    from titerwatch.drivers.files.frame_sets import grouped
    from titerwatch.drivers.reading.listing import files_in

    return grouped(file for path in paths for file in (files_in(path) if path.is_dir() else [path]))


def _print_measurements(measurements: Sequence[Measurement], as_json: bool) -> None:
    """Print one file's measurements, after the first few of its reader's notes."""
    from titerwatch.drivers.reading.summary import record, summary

    notes = dict.fromkeys(measurement.note for measurement in measurements if measurement.note)
    for note in list(notes)[:SHOWN_NOTES]:
        tell(f"note: {printable(note)}")
    if as_json:
        print_json(map(record, measurements))
    else:
        rows = [summary(measurement) for measurement in measurements]
        print_table(list(rows[0]), (list(row.values()) for row in rows))


@contextmanager
def failures_last() -> Iterator[list[str]]:
    """Yield a list for the messages of unreadable files, and raise them at the end, when the others are answered."""
    failures: list[str] = []
    yield failures
    if failures:
        raise TiterwatchError("\ntiterwatch: ".join(failures))
