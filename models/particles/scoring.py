"""Per-particle scores on held-out fields, as they were imaged and not as mixed."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics import confusion_matrix, roc_auc_score

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.slim.manifest import ClassScore
from titerwatch.core.slim.objects import Objects
from titerwatch.models.particles.cultures import Annotated

REACH = 12.0  # pixels between a stained particle and its detection


class Outcomes(NamedTuple):
    """A row for each stained particle and each false detection. Class 0 is `nothing`."""

    true: Integers
    probabilities: Floats  # column 0 is 1 for a particle that was missed

    @property
    def confusion(self) -> Integers:
        classes = range(self.probabilities.shape[1])
        return np.asarray(confusion_matrix(self.true, self.probabilities.argmax(axis=1), labels=classes))

    def scores(self) -> list[ClassScore]:
        confusion = self.confusion
        return [
            ClassScore(
                auc=float(roc_auc_score(self.true == kind, self.probabilities[:, kind]))
                if (self.true != kind).any()
                else None,
                precision=float(confusion[kind, kind] / max(confusion[:, kind].sum(), 1)),
                recall=float(confusion[kind, kind] / confusion[kind].sum()),
                particles=int(confusion[kind].sum()),
            )
            for kind in range(1, len(confusion))
        ]


def match(field: Annotated, virus: int, particles: Objects, probabilities: Floats) -> Outcomes:
    objects = field.found.objects
    stained = np.vstack([np.column_stack([objects.x, objects.y])[field.classes > 0], field.unseen])
    distance = np.minimum(cdist(stained, np.column_stack([particles.x, particles.y])), 2 * REACH)
    rows, columns = linear_sum_assignment(distance)
    hits = columns[distance[rows, columns] <= REACH]
    missed = len(stained) - len(hits)
    true = np.r_[np.where(np.isin(np.arange(len(probabilities)), hits), virus, 0), np.full(missed, virus)]
    said = np.pad(probabilities, [(0, missed), (1, 0)])
    said[len(probabilities) :, 0] = 1
    return Outcomes(true.astype(np.intp), said)
