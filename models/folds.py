"""Cross-validation folds that never split a group."""

import numpy as np

from titerwatch.core.arrays import Integers, Mask

FOLDS = 5


def held_out(groups: Integers, seed: int) -> Mask:
    """Return a (folds, rows) mask; every row is held out exactly once."""
    names, member = np.unique(groups, return_inverse=True)
    folds = min(FOLDS, len(names))
    fold_of_group = np.random.default_rng(seed).permutation(len(names)) % folds
    return np.asarray(fold_of_group[member] == np.arange(folds)[:, None])
