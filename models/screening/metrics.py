"""How good a classifier's held-out scores are."""

import numpy as np
from scipy import special
from sklearn import metrics

from titerwatch.core.arrays import Floats, Integers

RANKED = ("mcc", "kappa", "accuracy", "precision", "recall", "f1")


def auc(y: Integers, probabilities: Floats) -> float:
    """The mean over classes, each against the rest."""
    return float(np.mean([metrics.roc_auc_score(y == one, probabilities[:, one]) for one in np.unique(y)]))


def table_row(y: Integers, probabilities: Floats, called: Integers) -> dict[str, float]:
    """The serum paper's measures. Precision, recall and F1 are means over classes; its score is a mean of six."""
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, called, average="macro", zero_division=0)
    row = {"accuracy": np.mean(y == called), "precision": precision, "recall": recall, "f1": f1}
    row |= {"mcc": metrics.matthews_corrcoef(y, called), "kappa": metrics.cohen_kappa_score(y, called)}
    row = {"auc": auc(y, probabilities), **row, "score": np.mean([row[name] for name in RANKED])}
    return {name: float(value) for name, value in row.items()}


def corner_threshold(y: Integers, probabilities: Floats) -> float:
    """Where the second of two classes is called, for the ROC point nearest the upper left corner.

    The curve is smoothed first, with Silverman's width: with few subjects, its steps lie where chance put them.
    """
    odds = special.logit(probabilities[:, 1].clip(1e-9, 1 - 1e-9))
    cuts, sides = np.linspace(odds.min(), odds.max(), 501), (odds[y == 0], -odds[y == 1])
    wrong = [
        special.ndtr((side[:, None] - sign * cuts) / (1.06 * side.std() * len(side) ** -0.2 + 1e-3)).mean(axis=0)
        for side, sign in zip(sides, (1, -1), strict=True)
    ]
    distances = np.hypot(*wrong)
    return float(special.expit(np.median(cuts[distances <= distances.min() + 1e-3])))
