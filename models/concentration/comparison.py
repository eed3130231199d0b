"""Methods and instruments side by side, on the same folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from titerwatch.core.errors import TiterwatchError
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.calibration import HeldOut, cross_validate, fit_all, score
from titerwatch.models.concentration.methods import METHODS, WITH_PCA, method_named
from titerwatch.models.concentration.report import bands_of
from titerwatch.models.concentration.study import Study
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import Advance, part_of
from titerwatch.models.reports import render
from titerwatch.models.reports.plots import bands_figure, scores_figure


def compare(study: Study, methods: Sequence[str], choices: Choices, advance: Advance) -> tuple[Outcome, bytes]:
    """Return a line for each target, method and set of instruments; and the report."""
    for method in methods:
        method_named(method)
    whole, *singles = study.subsets()
    runs = [
        (replace(choices, method=method, pca=choices.pca if method in WITH_PCA else None), inputs)
        for method in dict.fromkeys(methods or METHODS)
        for inputs in [*singles, whole]
        if method != "dual-cnn" or len(inputs) > 1
    ]
    if not runs:
        raise TiterwatchError("dual-cnn needs two instruments, as raman=PATH absorbance=PATH")
    tested = [cross_validate(study, inputs, chosen, part_of(advance, 1 / len(runs))) for chosen, inputs in runs]
    data, tables, figures = study.data, {}, {}
    for target, (name, unit) in enumerate(study.analytes):
        tables[name] = [
            {"target": name, "method": chosen.method, "instruments": inputs, "unit": unit}
            | _scores(held[target])
            | {"simulated": data.notes.simulated}
            for (chosen, inputs), held in zip(runs, tested, strict=True)
        ]
        chosen, inputs = min(zip(runs, tested, strict=True), key=lambda run: run[1][target].validation().rmse)[0]
        bands = bands_of([fit_all(study, inputs, chosen)[target]], data.views)
        figures[name] = {
            f"Important bands of the best, {chosen.method} on {' + '.join(inputs)}": bands_figure(bands, 0),
            "Principal components": scores_figure(data.views, data.references[:, target], name),
        }
    report = render("comparison.html", title="Methods compared", notes=data.notes, tables=tables, figures=figures)
    return Outcome([line for lines in tables.values() for line in lines], data.notes), report


def _scores(held: HeldOut) -> dict[str, Any]:
    whole = held.validation()
    folds = [score(held.reference[test], held.predicted[test], held.groups[test], 1) for test in held.folds]
    varies = [held.reference[test].min() < held.reference[test].max() for test in held.folds]
    fold_r2 = [one.r2 if is_defined else None for one, is_defined in zip(folds, varies, strict=True)]
    return {"rmse": whole.rmse, "r2": whole.r2, "fold_r2": fold_r2}
