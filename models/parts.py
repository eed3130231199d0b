"""What a method returns: generic fitted parts, each of which `export` can convert."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Linear:
    coefficients: Floats
    intercept: float

    def predict(self, rows: Floats) -> Floats:
        return rows @ self.coefficients + self.intercept


@dataclass(frozen=True)
class Estimator:
    """A fitted scikit-learn regressor."""

    regressor: Any

    def predict(self, rows: Floats) -> Floats:
        return np.asarray(self.regressor.predict(rows), dtype=np.float64)


@dataclass(frozen=True)
class Network:
    """A torch module on the CPU, in evaluation mode, from float32 (spectra, channels) to (spectra, 1)."""

    module: "torch.nn.Module"

    def predict(self, rows: Floats) -> Floats:
        import torch

        with torch.no_grad():
            outputs = [self.module(block) for block in torch.from_numpy(rows).float().split(256)]
        return torch.cat(outputs).double().numpy().ravel()


Part = Linear | Estimator | Network


class Fit(NamedTuple):
    view: int  # which of the offered views the part reads
    part: Part
