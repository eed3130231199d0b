"""On the real paired emulsions, two instruments together against the better one, over ten splits."""

import os
from pathlib import Path

import numpy as np

from titerwatch.models.choices import Choices
from titerwatch.models.concentration.calibration import cross_validate
from titerwatch.models.concentration.study import build_study
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.request import Data
from titerwatch.models.data.samples import read_samples
from titerwatch.models.progress import unwatched

SHARED = Path(os.environ.get("TITERWATCH_SHARED", Path(__file__).parents[2] / "shared"))


def main() -> bool:
    data = Data([f"{name}={SHARED}/data/emulsions-{name}.csv" for name in ("raman", "nir")], ["PUFAtot", "PUFAfat"])
    study = build_study(read_samples(data, Notes()), data, Notes())
    rmse = [
        [
            [one.validation().rmse for one in cross_validate(study, inputs, Choices(seed=seed), unwatched)]
            for inputs in study.subsets()
        ]
        for seed in range(10)
    ]
    both, raman, nir = np.mean(rmse, axis=0)
    ratios = both / np.minimum(raman, nir)
    for target, *scores in zip(data.target, raman, nir, both, ratios, strict=True):
        print(target, "RMSE: Raman {:.3f}, NIR {:.3f}, both {:.3f}, which is {:.2f} of the better".format(*scores))
    return bool(ratios.max() <= 1.05)
