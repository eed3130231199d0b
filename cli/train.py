"""The `train` command."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from titerwatch.cli import options as shared
from titerwatch.cli.output import AsJson, print_json, print_table, tell
from titerwatch.core.errors import TiterwatchError

_ONLY_FOR = {
    "concentration": ("target", "unit", "group", "preprocess", "axis_unit", "value_unit", "decimal"),
    "particles": ("epochs", "attenuation", "dark_level", "frame_order", "pixel_nm", "wavelength_nm"),
}
Scores = list[dict[str, Any]]


def train(
    data: Annotated[list[Path], Argument(help="Wide tables with reference values; or a folder of pure cultures.")],
    out: Annotated[Path, Option(help="The model file to write, such as titer.onnx.")],
    task: Annotated[Literal["concentration", "particles"], Option(help="What the model gives.")] = "concentration",
    method: Annotated[str, Option(help="auto, pls, forest or cnn; for particles auto, shapes or unet.")] = "auto",
    target: Annotated[list[str] | None, Option(help="A column to predict. Repeat for several analytes.")] = None,
    unit: Annotated[list[str] | None, Option(help="The targets' unit: once, or once for each target.")] = None,
    group: Annotated[str | None, Option(help="A column whose equal values stay together in validation.")] = None,
    preprocess: Annotated[str | None, Option(help="auto, none, or steps: crop:400:1800,despike,asls,snv.")] = None,
    axis_unit: Annotated[str | None, Option(help="Such as cm-1 or nm. A spectrum in another unit is bad.")] = None,
    value_unit: Annotated[str | None, Option(help="Such as counts or absorbance. Likewise.")] = None,
    decimal: shared.Decimal = None,
    epochs: Annotated[int | None, Option(min=1, help="Particles: how long to train.")] = None,
    attenuation: shared.Attenuation = None,
    dark_level: shared.DarkLevel = None,
    frame_order: shared.FrameOrder = None,
    pixel_nm: shared.PixelNm = None,
    wavelength_nm: shared.WavelengthNm = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Decides the folds and every random start.")] = 0,
    json: AsJson = False,
) -> None:
    """Fit, validate and export a model."""
    options = dict(locals())
    shared.require_training_extra()
    for other, names in _ONLY_FOR.items():
        if other != task and (given := [name for name in names if options[name] is not None]):
            raise TiterwatchError(f"--{given[0].replace('_', '-')} is for --task {other}")
    scores, closing = _particles(options) if task == "particles" else _concentration(options)
    if json:
        print_json(scores)
    else:
        print_table(list(scores[0]), (list(score.values()) for score in scores))
        print(f"Wrote {out}. {closing}")


def _concentration(options: dict[str, Any]) -> tuple[Scores, str]:
    from msgspec.structs import asdict

    from titerwatch.core.recipe import spell
    from titerwatch.export.train import train
    from titerwatch.models.folds import FOLDS

    targets = options["target"] or []
    with _progress(len(targets) * (FOLDS + 1)) as advance:
        calibrations, notes = train(
            options["data"],
            options["out"],
            targets,
            units=options["unit"] or (),
            preprocess=options["preprocess"] or "auto",
            settings=shared.read_settings(options),
            on_fit=advance,
            **{key: options[key] for key in ("group", "method", "axis_unit", "value_unit", "seed")},
        )
    for note in notes:
        tell(f"note: {note}")
    scores = [
        {"target": one.analyte, "method": one.method, "unit": one.unit}
        | asdict(one.validation)
        | {"half_width": one.limits.half_width, "preprocess": spell(one.recipe)}
        for one in calibrations
    ]
    return scores, "The scores are from held-out groups; a result's 95% interval is its value ± half_width."


def _particles(options: dict[str, Any]) -> tuple[Scores, str]:
    from msgspec.structs import asdict

    from titerwatch.export.particles import report_path, train_particles
    from titerwatch.models.particles.fitting import particle_method

    if len(options["data"]) > 1:
        raise TiterwatchError("--task particles takes one folder, which has a subfolder for each virus")
    with _progress(options["epochs"] or particle_method(options["method"]).EPOCHS) as advance:
        chosen = {key: options[key] for key in ("method", "epochs", "seed")}
        fit = train_particles(
            options["data"][0], options["out"], settings=shared.read_settings(options), on_epoch=advance, **chosen
        )
    for note in fit.notes:
        tell(f"note: {note}")
    scores = [
        {"target": name, "method": fit.detection.method} | asdict(score)
        for name, score in zip(fit.classes, fit.outcomes.scores(), strict=True)
    ]
    return scores, f"The scores are from held-out fields; the report is {report_path(options['out'])}."


@contextmanager
def _progress(steps: int) -> Iterator[Callable[[], None]]:
    with typer.progressbar(length=steps, label="Fitting", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        yield lambda: bar.update(1)
