"""Commands that judge or adapt models: `compare`, `validate` and `transfer`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from titerwatch.cli import data_options as given
from titerwatch.cli import options as shared
from titerwatch.cli.output import AsJson, print_outcome, progress, tell

NOT_ACCEPTED = 4


def compare(
    files: given.Files,
    target: given.Target = None,
    methods: Annotated[given.Words, Option("--method", help="Repeat for each method. Default: all.")] = None,
    out: Annotated[Path, Option(help="The report to write.")] = Path("comparison.html"),
    task: Annotated[Literal["concentration", "class", "specimen"] | None, Option(help="As for train.")] = None,
    unit: given.Unit = None,
    group: given.Group = None,
    labels: given.Labels = None,
    join: given.Join = None,
    tolerance_minutes: given.Tolerance = None,
    dilution: given.Dilution = None,
    preprocess: given.Preprocess = None,
    trim: given.Trim = None,
    solvent: given.Solvent = None,
    pca: given.Pca = None,
    log10: given.Log10 = False,
    split_by: given.SplitBy = None,
    repeats: given.Repeats = None,
    specimen: shared.Specimen = None,
    folds: given.Folds = None,
    permutations: given.Permutations = None,
    axis_unit: given.AxisUnit = None,
    value_unit: given.ValueUnit = None,
    names: shared.Names = None,
    dark: shared.Dark = None,
    reference: shared.Reference = None,
    decimal: shared.Decimal = None,
    time_zone: shared.TimeZone = None,
    date_order: shared.DateOrder = None,
    seed: given.Seed = 0,
    scheduler: shared.Scheduler = None,
    json: AsJson = False,
) -> None:
    """Score methods and instruments on the same folds."""
    options = dict(locals())
    shared.require_training_extra()
    from titerwatch.export.studies import compare_methods

    with progress() as advance:
        outcome = compare_methods(given.data_from(options), out, methods or (), given.choices_from(options), advance)
    print_outcome(outcome, json, f"Wrote {out}.")


def validate(
    model: Path,
    files: given.Files,
    accept: Annotated[given.Words, Option(help="A limit, such as 'rmse<=0.5' or 'glucose:coverage>=90%'.")] = None,
    out: Annotated[Path | None, Option(help="The report to write. Default: MODEL-validation.html.")] = None,
    target: given.Target = None,
    unit: given.Unit = None,
    group: given.Group = None,
    labels: given.Labels = None,
    join: given.Join = None,
    tolerance_minutes: given.Tolerance = None,
    dilution: given.Dilution = None,
    names: shared.Names = None,
    dark: shared.Dark = None,
    reference: shared.Reference = None,
    decimal: shared.Decimal = None,
    time_zone: shared.TimeZone = None,
    date_order: shared.DateOrder = None,
    json: AsJson = False,
) -> None:
    """Hold a model against an independent set. Exits with 4 if an acceptance limit is not met."""
    options = dict(locals())
    shared.require_training_extra()
    from titerwatch.export.studies import validate_model

    out = out or model.with_name(f"{model.stem}-validation.html")
    outcome = validate_model(model, given.data_from(options), out, accept or ())
    print_outcome(outcome, json, f"Wrote {out}.")
    if failures := [f"{score['target']} {limit}" for score in outcome.scores for limit in score["not_met"]]:
        tell(f"titerwatch: not accepted; these limits are not met: {', '.join(failures)}")
        raise typer.Exit(NOT_ACCEPTED)


def transfer(
    model: Path,
    old: Annotated[Path, Argument(help="The standards, as the model's own instrument measured them.")],
    new: Annotated[Path, Argument(help="The same standards on the new instrument or probe.")],
    out: Annotated[Path, Option(help="The new model file.")],
    by: Annotated[str | None, Option(help="A column that names each standard, if the samples' names differ.")] = None,
    instrument: Annotated[str | None, Option(help="Which of a model's instruments has changed.")] = None,
    decimal: shared.Decimal = None,
    json: AsJson = False,
) -> None:
    """Adapt a model to another probe or instrument, from a few standards that both have measured."""
    settings = shared.read_settings(locals())
    shared.require_training_extra()
    from titerwatch.export.transfer import transfer_model

    outcome = transfer_model(model, old, new, out, instrument, by, settings)
    print_outcome(outcome, json, f"A gap is between the two instruments' results, on held-out standards. Wrote {out}.")
