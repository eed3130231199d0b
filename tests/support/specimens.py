"""Simulated cultures, clean or contaminated, with several spectra of each."""

import numpy as np

from support.spectra import band, measure

KINDS = ["clean", "yeast", "bacteria"]
_MARKS = {"clean": 0, "yeast": band(610, 8), "bacteria": band(780, 8)}


def sample_of(kind, rng, strength=1, glucose=10, lactate=2):
    return (measure(glucose, rng, lactate) + 100 * strength * _MARKS[kind]).round(2)


def cohort(rng, kinds=KINDS, subjects=8, each=3, strength=1):
    """Each kind has `subjects`, whose spectra are much alike."""
    columns, rows = {"sample_id": [], "subject": [], "kind": []}, []
    for kind in kinds:
        for number in range(subjects):
            glucose, lactate = rng.uniform(5, 15), rng.uniform(0, 4)
            rows += [sample_of(kind, rng, strength, glucose, lactate) for _ in range(each)]
            columns["sample_id"] += [f"{kind}{number}_{repeat}" for repeat in range(each)]
            columns["subject"] += [f"{kind}{number}"] * each
            columns["kind"] += [kind] * each
    return columns, np.array(rows)
