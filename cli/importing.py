"""The `import` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from titerwatch.cli.data_options import KeepSuspects, Loq, TrainingData, WithoutSpectra, Words, data_from
from titerwatch.cli.option_groups import with_option_groups
from titerwatch.cli.options import require_training_extra
from titerwatch.cli.output import AsJson, print_outcome
from titerwatch.cli.reading_options import Reading


class CalibrationData(TrainingData):
    """The options of training data, where the preprocessing is the old program's and is never chosen."""

    preprocess: Annotated[
        Words, Option(help="The steps in front of the old model, such as savgol:15:2:1,snv. Default: none.")
    ] = None


@with_option_groups
def import_(
    file: Annotated[Path, Argument(help="A table of coefficients, as text or a workbook; or an ONNX file.")],
    calibration: Annotated[
        list[str],
        Option(help="The spectra and references that the model was fitted to, as for train. Can be repeated."),
    ],
    out: Annotated[Path, Option(help="The model file to write, such as titer.onnx. Its report goes beside it.")],
    *,
    expect: Annotated[
        Path | None, Option(help="A table of the old program's own predictions. If they differ, nothing is written.")
    ] = None,
    tolerance: Annotated[
        float | None, Option(help="How far they may differ, in the target's unit. Default: 1e-5 of the largest.")
    ] = None,
    calibration_data: CalibrationData,
    log10: Annotated[
        bool, Option("--log10", help="The model gives the logarithm. Results get the target's unit.")
    ] = False,
    loq: Loq = None,
    keep_suspects: KeepSuspects = False,
    without_spectra: WithoutSpectra = False,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Decides the folds.")] = 0,
    reading: Reading,
    json: AsJson = False,
) -> None:
    """Take over a model that was made in another program, with its predictions unchanged."""
    require_training_extra()
    from titerwatch.export.destination import report_path
    from titerwatch.export.importing import import_model

    outcome = import_model(
        file,
        data_from(calibration, calibration_data, reading),
        out,
        expect=expect,
        tolerance=tolerance,
        log10=log10,
        loq=loq or (),
        keep_suspects=keep_suspects,
        without_spectra=without_spectra,
        seed=seed,
    )
    print_outcome(
        outcome, json, f"The scores are estimated for new samples. Wrote {out} and its report, {report_path(out)}."
    )
