"""How good a classifier's held-out scores are."""

import numpy as np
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
    """Where the second of two classes is called, for the ROC point nearest the upper left corner."""
    false, true, thresholds = metrics.roc_curve(y, probabilities[:, 1], drop_intermediate=False)
    best = 1 + int(np.hypot(false, 1 - true)[1:].argmin())
    return float(thresholds[best : best + 2].mean())
