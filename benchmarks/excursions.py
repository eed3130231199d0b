"""Whether a value above the calibrated range is sound when the analyte has risen, and only then, on the real sets.

Each model is trained on the lower part of its analyte's range. The samples above that are true excursions. Held-out
samples inside it get one to three simulated bands, at random places and of many heights, as a foreign component.
That counts where it carries the value above both the range and the interval that the sample had without it.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from disturbances import SETS, SHARED

from titerwatch.core.arrays import Floats
from titerwatch.core.concentration.model import ConcentrationModel
from titerwatch.core.preprocess.signal import signal_level
from titerwatch.core.result import Result
from titerwatch.core.spectrum import Spectrum
from titerwatch.export.train import train
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.loading import load_concentration_model
from titerwatch.models.data.request import Data

SEED = 2027
CALIBRATED = 0.5  # of the analyte's range
HEIGHTS = 0.0, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0  # of the signal
COMPONENTS = 100  # for each set
LEAST_SOUND, MOST_FOREIGN = 0.95, 0.1


def with_foreign_bands(rows: Floats, rng: np.random.Generator) -> Floats:
    """Return some of the rows with a foreign component added, as (rows, heights, channels). The first height is 0."""
    places, spoiled = np.linspace(0, 1, rows.shape[1]), []
    for row in rng.choice(rows, COMPONENTS):
        centres, widths, heights = rng.uniform([0, -2.5, 0.3], [1, -1.3, 1], (rng.integers(1, 4), 3)).T
        shape = heights @ np.exp(-0.5 * ((places - centres[:, None]) / 10 ** widths[:, None]) ** 2)
        spoiled.append([row + height * signal_level(row) * shape for height in HEIGHTS])
    return np.array(spoiled)


def results_of(model: ConcentrationModel, axis: Floats, rows: Floats) -> list[Result]:
    """Return the model's one result for each row."""
    return [result for [result] in model.predict([Spectrum("", axis, row) for row in rows])]


def measure(name: str, target: str) -> list[list[bool]]:
    """Return whether each true excursion of one set is sound, and whether each foreign one is."""
    table = pd.read_csv(SHARED / "data" / f"{name}.csv", dtype={"sample_id": str})
    channels = [column for column in table if column.lstrip("-")[:1].isdigit()]
    is_low = table[target] <= table[target].min() + CALIBRATED * np.ptp(table[target])
    with tempfile.TemporaryDirectory() as folder:
        seen = table.loc[is_low & (table.fold != 0), ["sample_id", "group", target, *channels]]
        train(Data([seen], target, group="group"), Path(folder, "model.onnx"), Choices())
        model = load_concentration_model(Path(folder, "model.onnx"))
    risen, ordinary = (table.loc[rows, channels].to_numpy(float) for rows in (~is_low, is_low & (table.fold == 0)))
    axis, top = np.array(channels, float), model.manifest.heads[0].calibrated[1]
    true = [result.sound for result in results_of(model, axis, risen) if (result.value or 0) > top]
    foreign = []
    for rows in with_foreign_bands(ordinary, np.random.default_rng(SEED)):
        plain, *spoiled = results_of(model, axis, rows)
        foreign += [result.sound for result in spoiled if (result.value or 0) > max(top, plain.high or 0)]
    return [true, foreign]


def main() -> bool:
    """Print each set's counts, and return whether the shares over all of them meet their targets."""
    all_true, all_foreign = list[bool](), list[bool]()
    for name, targets in SETS.items():
        true, foreign = measure(name, targets[0])
        print(f"{name}: sound are {sum(true)} of {len(true)} true, and {sum(foreign)} of {len(foreign)} foreign")
        all_true += true
        all_foreign += foreign
    return bool(np.mean(all_true) >= LEAST_SOUND and np.mean(all_foreign) <= MOST_FOREIGN)
