"""The `train` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from titerwatch.cli.data_options import Files, Fitting, Loq, TrainingData, WithoutSpectra, data_from
from titerwatch.cli.option_groups import with_option_groups
from titerwatch.cli.options import require_training_extra
from titerwatch.cli.output import AsJson, print_outcome, progress
from titerwatch.cli.reading_options import (
    ImageReading,
    SpecimenReading,
)

_METHODS = (
    "auto; or pls, forest, svr, cnn, dual-cnn. Classes: subsemble, logistic, knn, svm, tree, adaboost, boosting, "
    "forest, extra-trees, mlp. Specimens: miles, mildm, mean. Particles: shapes, unet."
)


class Training(Fitting):
    """The fitting options, and those that only a model which is kept needs. Each is a field of `Choices`."""

    loq: Loq = None
    min_probability: Annotated[
        float | None, Option(min=0, max=1, help="Classes: a less sure call is uncertain. Default: 0.8.")
    ] = None
    without_spectra: WithoutSpectra = False
    epochs: Annotated[int | None, Option(min=1, help="Particles: how long to train.")] = None


@with_option_groups
def train(
    files: Files,
    out: Annotated[Path, Option(help="The model file to write, such as titer.onnx. Its report goes beside it.")],
    *,
    method: Annotated[str, Option(help=_METHODS)] = "auto",
    training_data: TrainingData,
    training: Training,
    reading: SpecimenReading,
    image_reading: ImageReading,
    json: AsJson = False,
) -> None:
    """Fit, validate and export a model, and write its report."""
    require_training_extra()
    from titerwatch.export.destination import report_path
    from titerwatch.export.train import train as train_model
    from titerwatch.models.choices import Choices

    data = data_from(files, training_data, reading, image_reading)
    with progress() as advance:
        outcome = train_model(data, out, Choices(method, **training.given()), advance)
    print_outcome(outcome, json, f"The scores are from held-out data. Wrote {out} and its report, {report_path(out)}.")
