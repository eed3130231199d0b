"""The model that is being updated, as the trainer sees it: its outputs as parts, and its inputs as views."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from titerwatch.core.arrays import Floats
from titerwatch.core.concentration.model import ConcentrationModel
from titerwatch.core.predictor import predict_bundles
from titerwatch.core.preprocess.recipe import Recipe, Standardise, preprocess
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.spectral.manifest import SpectralManifest
from titerwatch.models.data.samples import Sample
from titerwatch.models.data.sketches import CHANNELS, is_among
from titerwatch.models.fitting.inherited import Inherited
from titerwatch.models.fitting.parts import Part
from titerwatch.models.fitting.views import Views


class Parent:
    """A model to build on.

    A transferred model has a mapping in front of its prelude. New spectra go through that first, so that they can be
    pooled with those of the first instrument.
    """

    def __init__(self, model: ConcentrationModel) -> None:
        self.model, self.manifest = model, model.manifest
        self.analytes = list(model.units)
        self.recipes = _fixed_recipes(self.manifest)
        self._sketches = np.array(self.manifest.provenance.sketches).reshape(-1, CHANNELS)
        self._mappings = {name: _mapping_in(expected.prelude) for name, expected in self.manifest.inputs.items()}
        self._first_inputs = {
            name: replace(expected, prelude=expected.prelude[len(self._mappings[name]) :])
            for name, expected in self.manifest.inputs.items()
        }

    def mapped(self, raw: Mapping[str, Floats]) -> dict[str, Floats]:
        """Return spectra of the present instruments as the first ones would have measured them."""
        aligners = self.model.aligners
        return {name: preprocess(self._mappings[name], rows, aligners[name].axis) for name, rows in raw.items()}

    def views(self, mapped: Mapping[str, Floats]) -> Views:
        """Return the views of spectra that need no mapping, or have had it."""
        return Views(self._first_inputs, mapped, self.recipes)

    def output(self, name: str) -> Part:
        """Return the part that gives one of the model's outputs."""
        return Inherited(self.model.graph, self.manifest.views, name)

    def has_seen(self, sample: Sample) -> bool:
        """Return whether the model, or an earlier version of it, was given this sample's lab value."""
        return any(is_among(spectrum, self._sketches) for spectrum in sample.spectra.values())

    def familiar_share(self, samples: Sequence[Sample]) -> float:
        """Return the share of these samples for which the model has a sound result."""
        bundles = (Bundle({name: [spectrum] for name, spectrum in sample.spectra.items()}) for sample in samples)
        predictions = predict_bundles(self.model, bundles)
        return fmean(any(result.sound for result in prediction.results) for prediction in predictions)


def _mapping_in(prelude: Recipe) -> Recipe:
    """Return the steps that transfers have put in front of a prelude."""
    ends = [number + 1 for number, step in enumerate(prelude) if isinstance(step, Standardise)]
    return prelude[: max(ends, default=0)]


def _fixed_recipes(manifest: SpectralManifest) -> dict[str, Recipe]:
    """Return the recipe of each instrument for which the user named one. Any other is watched in several views."""
    recipes = {}
    for name in manifest.inputs:
        used = {view.recipe for view in manifest.views.values() if view.input == name}
        if len(used) == 1:
            [recipes[name]] = used
    return recipes
