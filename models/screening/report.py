"""The training report of a classifier."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from titerwatch.models.choices import Choices
from titerwatch.models.reports import render
from titerwatch.models.screening.calibration import Calibration
from titerwatch.models.screening.confounds import Rival, balance
from titerwatch.models.screening.metrics import table_row
from titerwatch.models.screening.plots import curves_figure, each_class, welch_figure
from titerwatch.models.screening.study import Study


class Finding(NamedTuple):
    """One head, and what could undo its score."""

    fitted: Calibration
    rivals: list[Rival]
    permutation_p: float | None
    classes: list[str]

    @property
    def warnings(self) -> list[str]:
        model = self.fitted.held_out.auc
        if self.fitted.head.validation.is_at_chance:
            return [f"near chance: with an AUC of {model:.3f}, none of this model's results will be good"]
        y, called = self.fitted.held_out.y, self.fitted.called
        recalls = {name: float(np.mean(called[y == number] == number)) for number, name in enumerate(self.classes)}
        missed = [f"only {share:.0%} of the class {name} is found" for name, share in recalls.items() if share < 0.5]
        return missed + [
            f"possible confound: {one.what} alone predicts the label with AUC {one.auc:.3f}; the model has {model:.3f}"
            for one in self.rivals
            if one.is_confound
        ]


def training_report(name: str, study: Study, findings: Sequence[Finding], choices: Choices) -> bytes:
    sections = []
    for one in findings:
        fitted, y, classes = one.fitted, one.fitted.held_out.y, np.eye(len(study.classes), dtype=int)
        sure = fitted.probabilities[np.arange(len(y)), fitted.called] >= choices.min_probability
        names = [study.data.samples[row].name for row in fitted.held_out.firsts[sure & (fitted.called != y)].tolist()]
        sections.append(
            {
                "finding": one,
                "row": table_row(y, fitted.probabilities, fitted.called) | {"auc": fitted.held_out.auc},
                "confusion": (classes[y].T @ classes[fitted.called]).tolist(),
                "sure": (float(sure.mean()), float(np.mean((fitted.called == y)[sure])) if sure.any() else None, names),
                "balance": list(balance(study, fitted)),
                "curves": curves_figure(each_class(study, y, fitted.probabilities), reliability=True),
                "bands": welch_figure(study, fitted.cohort.rows),
            }
        )
    facts = {"study": study, "sections": sections, "choices": choices, "notes": study.data.notes}
    return render("screening.html", title=f"{name}: training report", **facts)
