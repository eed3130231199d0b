"""Commands that work on files, with no daemon."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from titerwatch.cli.output import RESULT_HEADINGS, AsJson, print_json, print_table, result_cells, tell
from titerwatch.core.errors import TiterwatchError, UnreadableError

if TYPE_CHECKING:
    from titerwatch.core.spectrum import Spectrum
    from titerwatch.drivers.settings import ReadSettings

TimeZone = Annotated[str | None, Option(help="Zone of times that state none, such as Europe/Berlin.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, Option(help="How to read a date such as 4/12/2023.")]
Decimal = Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark, where 1,234 is ambiguous.")]


def inspect(
    files: list[Path],
    time_zone: TimeZone = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    json: AsJson = False,
) -> None:
    """Show what instrument files hold."""
    from titerwatch.drivers.formats.summary import HEADINGS, record, summary

    with _reading(files, _settings(time_zone, date_order, decimal)) as each_file:
        for spectra in each_file:
            for note in dict.fromkeys(spectrum.note for spectrum in spectra if spectrum.note):
                tell(f"note: {note}")
            if json:
                print_json(map(record, spectra))
            else:
                print_table(HEADINGS, map(summary, spectra))


def predict(model: Path, files: list[Path], decimal: Decimal = None, json: AsJson = False) -> None:
    """Give the daemon's answers for files or folders, offline."""
    from titerwatch.core.model_file import load_model

    loaded = load_model(model)
    with _reading(files, _settings(decimal=decimal)) as each_file:
        results = (result for spectra in each_file for answers in loaded.predict(spectra) for result in answers)
        if json:
            print_json(results)
        else:
            print_table(RESULT_HEADINGS, map(result_cells, results))


def train(
    data: Annotated[list[Path], Argument(help="Wide tables: one spectrum a row, with its reference values.")],
    out: Annotated[Path, Option(help="The model file to write, such as titer.onnx.")],
    target: Annotated[list[str], Option(help="A column to predict. Repeat for several analytes.")],
    unit: Annotated[list[str] | None, Option(help="The targets' unit: once, or once for each target.")] = None,
    group: Annotated[str | None, Option(help="A column whose equal values stay together in validation.")] = None,
    method: Annotated[str, Option(help="auto, pls, forest or cnn.")] = "auto",
    preprocess: Annotated[str, Option(help="auto, none, or steps: crop:400:1800,despike,savgol,asls,snv.")] = "auto",
    task: Annotated[Literal["concentration"], Option(help="What the model gives.")] = "concentration",
    axis_unit: Annotated[str | None, Option(help="Such as cm-1 or nm. A spectrum in another unit is bad.")] = None,
    value_unit: Annotated[str | None, Option(help="Such as counts or absorbance. Likewise.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Decides the folds and every random start.")] = 0,
    decimal: Decimal = None,
    json: AsJson = False,
) -> None:
    """Fit, validate and export a model."""
    if not all(map(find_spec, ("onnx", "onnxscript", "sklearn", "skl2onnx", "torch"))):
        raise TiterwatchError('training needs the extra `train`: in the project\'s folder, run pip install ".[train]"')
    from msgspec.structs import asdict

    from titerwatch.core.recipe import spell
    from titerwatch.export.train import train
    from titerwatch.models.folds import FOLDS

    fits = len(target) * (FOLDS + 1)
    with typer.progressbar(length=fits, label="Fitting", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        calibrations, notes = train(
            data,
            out,
            target,
            units=unit or (),
            group=group,
            method=method,
            preprocess=preprocess,
            axis_unit=axis_unit,
            value_unit=value_unit,
            seed=seed,
            settings=_settings(decimal=decimal),
            on_fit=lambda: bar.update(1),
        )
    for note in notes:
        tell(f"note: {note}")
    records = [
        {"target": one.analyte, "method": one.method, "unit": one.unit}
        | asdict(one.validation)
        | {"half_width": one.limits.half_width, "preprocess": spell(one.recipe)}
        for one in calibrations
    ]
    if json:
        print_json(records)
    else:
        print_table(list(records[0]), (list(record.values()) for record in records))
        print(f"Wrote {out}. The scores are from held-out groups; a result's 95% interval is its value ± half_width.")


def simulate(folder: Path, seed: Annotated[int, Option(min=0)] = 0) -> None:
    """Write simulated training tables and instrument files, to try the other commands on."""
    from titerwatch.drivers.simulators.vaccine_line import write_examples

    for path in write_examples(folder, seed):
        print(f"Wrote {path} (simulated)")


def _settings(
    time_zone: str | None = None, date_order: str | None = None, decimal: str | None = None
) -> "ReadSettings":
    from titerwatch.drivers.settings import ReadSettings

    try:
        return ReadSettings.model_validate({"time_zone": time_zone, "date_order": date_order, "decimal": decimal})
    except ValueError as error:
        raise TiterwatchError(f"--time-zone {time_zone}: give a name such as Europe/Berlin or UTC") from error


@contextmanager
def _reading(paths: Sequence[Path], settings: "ReadSettings") -> Iterator[Iterator[list["Spectrum"]]]:
    """Give each file's spectra. An unreadable file costs no other its answer; it is reported at the end."""
    from titerwatch.drivers.formats import read
    from titerwatch.drivers.sources.listing import files_in

    def each_file() -> Iterator[list["Spectrum"]]:
        for file in (file for path in paths for file in (files_in(path) if path.is_dir() else [path])):
            try:
                yield read(file, settings)
            except UnreadableError as error:
                failures.append(str(error))

    failures: list[str] = []
    yield each_file()
    if failures:
        raise TiterwatchError("\ntiterwatch: ".join(failures))
