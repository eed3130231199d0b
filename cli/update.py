"""The `update` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from titerwatch.cli.data_options import Files, Labelling, WithoutSpectra, Words, data_from
from titerwatch.cli.option_groups import with_option_groups
from titerwatch.cli.options import require_training_extra
from titerwatch.cli.output import AsJson, print_outcome, progress
from titerwatch.cli.reading_options import Reading
from titerwatch.core.concentration.remedies import UpdateMethod


@with_option_groups
def update(
    model: Annotated[Path, Argument(help="The model to update. Its file is left as it is.")],
    files: Files,
    out: Annotated[Path, Option(help="The new version, such as titer-v2.onnx. Its report goes beside it.")],
    *,
    method: Annotated[
        UpdateMethod,
        Option(help="auto blends the others by validation. offset only adds a constant to the model's results."),
    ] = "auto",
    calibration: Annotated[
        Words, Option(help="The data that the model was trained on, if its file does not hold them. Can be repeated.")
    ] = None,
    calibration_labels: Annotated[list[Path] | None, Option(help="The lab sheet of --calibration, if any.")] = None,
    without_spectra: WithoutSpectra = False,
    labelling: Labelling,
    reading: Reading,
    json: AsJson = False,
) -> None:
    """Make a new version of a model from a few lab values and any number of spectra of the process."""
    require_training_extra()
    from titerwatch.export.destination import report_path
    from titerwatch.export.update import update as update_model

    data = data_from(files, labelling, reading)
    first = data_from(calibration, Labelling(labels=calibration_labels), reading) if calibration else None
    with progress() as advance:
        outcome = update_model(model, data, out, method, first, without_spectra, advance)
    print_outcome(
        outcome, json, f"The scores are from held-out lab values. Wrote {out} and its report, {report_path(out)}."
    )
