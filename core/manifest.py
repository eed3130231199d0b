"""What a concentration model's file says about itself. It is stored as JSON in the ONNX metadata."""

import msgspec

from titerwatch.core.alignment import SpectralInput
from titerwatch.core.recipe import Recipe


class View(msgspec.Struct, frozen=True):
    """One input of the graph: an instrument's spectrum after a recipe."""

    input: str
    recipe: Recipe


class Validation(msgspec.Struct, frozen=True):
    """Scores on outer folds, which no choice or fit has seen."""

    rmse: float
    r2: float
    bias: float
    rows: int
    groups: int
    folds: int


class Limits(msgspec.Struct, frozen=True):
    """How far a head can be trusted."""

    half_width: float  # of the 95% interval
    calibrated: tuple[float, float]
    t2: float
    q: float


class Head(msgspec.Struct, frozen=True):
    """One analyte. Its graph output has a row for each spectrum: value, Hotelling's T², Q residual."""

    analyte: str
    unit: str
    method: str
    output: str
    view: str
    limits: Limits
    validation: Validation


class SelfTest(msgspec.Struct, frozen=True):
    """Raw inputs, and what the fitted model made of them."""

    inputs: dict[str, list[list[float]]]
    outputs: dict[str, list[list[float]]]


class ConcentrationManifest(msgspec.Struct, frozen=True, tag_field="task", tag="concentration"):
    inputs: dict[str, SpectralInput]
    views: dict[str, View]
    heads: list[Head]
    training_sha256: str
    self_test: SelfTest
