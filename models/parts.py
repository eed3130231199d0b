"""What a method returns: fitted parts, each a function from views to a matrix with a row for each spectrum.

A part is written once, in numpy. `export` calls it with tensors that record each operation as an ONNX node, so it
may use only the operations that `export/tracing.py` knows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import TYPE_CHECKING, Any

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.manifest import View
from titerwatch.models.views import Source

if TYPE_CHECKING:
    import torch

Part = Callable[[Source], Floats]


@dataclass(frozen=True)
class Joined:
    """Views, end to end."""

    views: Sequence[View]

    def __call__(self, source: Source) -> Floats:
        return np.hstack([source[view] for view in self.views])


@dataclass(frozen=True)
class Linear:
    rows: Part
    coefficients: Floats  # (inputs, outputs)
    intercept: Floats | float

    def __call__(self, source: Source) -> Floats:
        return self.rows(source) @ self.coefficients + self.intercept


@dataclass(frozen=True)
class Scaled:
    """Each column less its centre, over its scale."""

    rows: Part
    centre: Floats | float
    scale: Floats | float

    def __call__(self, source: Source) -> Floats:
        return (self.rows(source) - self.centre) / self.scale


@dataclass(frozen=True)
class Sum:
    parts: Sequence[Part]

    def __call__(self, source: Source) -> Floats:
        first, *others = (part(source) for part in self.parts)
        return sum(others, start=first)


@dataclass(frozen=True)
class Distances:
    """The squared distance to each landmark."""

    rows: Part
    landmarks: Floats

    def __call__(self, source: Source) -> Floats:
        return squared_distances(self.rows(source), self.landmarks)


def squared_distances(rows: Floats, landmarks: Floats) -> Floats:
    own = (rows * rows).sum(axis=1, keepdims=True)
    distances: Floats = np.maximum(rows @ (-2 * landmarks.T) + np.sum(landmarks**2, axis=1) + own, 0.0)
    return distances


@dataclass(frozen=True)
class Mapped:
    rows: Part
    function: Callable[[Floats], Floats]

    def __call__(self, source: Source) -> Floats:
        return self.function(self.rows(source))


@dataclass(frozen=True)
class Estimator:
    """A fitted scikit-learn regressor, or a classifier, which gives its probabilities."""

    rows: Part
    estimator: Any

    def __call__(self, source: Source) -> Floats:
        return run_estimator(self.rows(source), self.estimator)


@singledispatch
def run_estimator(rows: Any, estimator: Any) -> Floats:
    answers = getattr(estimator, "predict_proba", estimator.predict)(rows.astype(np.float32))
    return np.asarray(answers, dtype=np.float64).reshape(len(rows), -1)


@dataclass(frozen=True)
class Network:
    """A torch module on the CPU, in evaluation mode, that takes float32 of shape (spectra, channels)."""

    rows: Part
    module: "torch.nn.Module"

    def __call__(self, source: Source) -> Floats:
        return run_network(self.rows(source), self.module)


@singledispatch
def run_network(rows: Any, module: "torch.nn.Module") -> Floats:
    import torch

    with torch.no_grad():
        return torch.cat([module(block) for block in torch.from_numpy(rows).float().split(256)]).double().numpy()
