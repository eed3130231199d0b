"""Classifiers side by side: by subject, and with shuffled folds to size the leak."""

from collections.abc import Sequence
from itertools import product
from operator import itemgetter
from typing import Any

from scipy import special

from titerwatch.core.arrays import Floats, Mask
from titerwatch.models.choices import Choices
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import Advance, part_of
from titerwatch.models.reports import render
from titerwatch.models.screening.calibration import HeldOut, cross_validate, has_replicates
from titerwatch.models.screening.methods import METHODS, method_named
from titerwatch.models.screening.metrics import table_row
from titerwatch.models.screening.plots import curves_figure, welch_figure
from titerwatch.models.screening.significance import permutation_p
from titerwatch.models.screening.study import Study

BY_SUBJECT, SHUFFLED = "by subject", "shuffled"


def compare(study: Study, methods: Sequence[str], choices: Choices, advance: Advance) -> tuple[Outcome, bytes]:
    """Return a line for each cohort, kind of fold and method, the best score first; and the report."""
    chosen = {name: method_named(study.task, name) for name in methods or METHODS[study.task]}
    cohorts, every, sections = study.cohorts(), list[dict[str, Any]](), []
    for when, rows in cohorts:
        tables: dict[str, list[dict[str, Any]]] = {BY_SUBJECT: []} | (
            {SHUFFLED: []} if has_replicates(study, rows) else {}
        )
        each, curves = part_of(advance, 1 / len(cohorts) / len(chosen) / (len(tables) + choices.permutations)), {}
        for (scheme, lines), (name, method) in product(tables.items(), chosen.items()):
            held, p = cross_validate(study, rows, method, choices, each, scheme == SHUFFLED), None
            if scheme == BY_SUBJECT:
                curves[name], p = _curve(held), permutation_p(study, rows, method, held.auc, choices, each)
            names = {"target": study.target, "when": when or None, "method": name, "folds": scheme}
            lines.append(names | _scores(held) | {"p": p, "simulated": study.data.notes.simulated})
        for lines in tables.values():
            lines.sort(key=itemgetter("score"), reverse=True)
            every += lines
        figures = {"curves": curves_figure(curves), "bands": welch_figure(study, rows)}
        sections.append({"when": when, "tables": tables, **figures})
    facts = {"study": study, "sections": sections, "choices": choices, "notes": study.data.notes}
    return Outcome(every, study.data.notes), render("classifiers.html", title="Classifiers compared", **facts)


def _curve(held: HeldOut) -> tuple[Mask, Floats]:
    """Of two classes, the second; more are pooled."""
    classes = held.scores.shape[1]
    truth, scores, first = (
        held.y[:, None] == range(classes),
        special.log_softmax(held.scores, axis=1),
        int(classes == 2),
    )
    return truth[:, first:].ravel(), scores[:, first:].ravel()


def _scores(held: HeldOut) -> dict[str, Any]:
    row = table_row(held.y, special.log_softmax(held.scores, axis=1), held.scores.argmax(axis=1))
    return row | {"fit_seconds": held.fit_seconds, "score_seconds": held.score_seconds}
