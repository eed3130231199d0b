"""What every model of spectra does: align them, run the graph, and say whether they are of the kind that it knows."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.graph.runtime import Graph
from titerwatch.core.predictor import Prediction, predict_all
from titerwatch.core.preprocess.alignment import Aligner
from titerwatch.core.preprocess.recipe import BLOCK_ROWS, axis_after, preprocess
from titerwatch.core.result import Result
from titerwatch.core.samples.grouping import AcrossInstruments, Grouping, Singly
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.spectral.health import Health, assess_health
from titerwatch.core.spectral.manifest import SpectralManifest
from titerwatch.core.spectrum import Spectrum

RELATIVE_TOLERANCE = 1e-5  # of a self-test's output, on top of the manifest's own tolerance


class Examination(NamedTuple):
    """What one run of the graph says about several samples."""

    outputs: dict[str, Floats]  # by name, a row for each sample; meaningless where a spectrum is missing or unusable
    health: list[dict[str, Health]]  # for each sample, by instrument


class SpectralModel[Manifest: SpectralManifest](ABC):
    """The part of a `Predictor` that is the same for every task on spectra."""

    reads = Spectrum
    totals = None

    def __init__(self, manifest: Manifest, graph: Graph) -> None:
        self.manifest = manifest
        self.graph = graph
        self.sha256 = graph.sha256
        self.inputs = list(manifest.inputs)
        self.grouping: Grouping[Spectrum] = AcrossInstruments(self.inputs) if len(self.inputs) > 1 else Singly()
        self.batch_size = BLOCK_ROWS
        self.aligners = {name: Aligner(expected) for name, expected in manifest.inputs.items()}
        self._output_names = [output.name for output in graph.session.get_outputs()]
        self._axes_after_prelude = {
            name: axis_after(aligner.expected.prelude, aligner.axis) for name, aligner in self.aligners.items()
        }

    @property
    @abstractmethod
    def units(self) -> dict[str, str]:
        """The unit of each analyte or class."""

    @abstractmethod
    def predict_batch(self, bundles: Sequence[Bundle[Spectrum]]) -> list[Prediction]:
        """Return a prediction for each bundle."""

    def predict(self, spectra: Sequence[Spectrum], pattern: re.Pattern[str] | None = None) -> list[list[Result]]:
        """Return, for each spectrum or specimen, a result for each analyte or class.

        For a model of specimens, `pattern` can find the specimen in a sample's name.
        """
        return [prediction.results for prediction in predict_all(self, spectra, pattern)]

    def evaluate(self, inputs: Mapping[str, Floats]) -> dict[str, Floats]:
        """Return the graph's outputs, by name, for raw spectra that are on the model's axes.

        Each input has the shape (samples, channels), and each output (samples, columns). A missing input is zeros.
        """
        return dict(
            zip(self._output_names, self.graph.session.run(self._output_names, self.views(inputs)), strict=True)
        )

    def view_axis(self, name: str) -> Floats:
        """Return the position of each channel of one of the graph's inputs."""
        view = self.manifest.views[name]
        return axis_after(view.recipe, self._axes_after_prelude[view.input])

    def views(self, inputs: Mapping[str, Floats]) -> dict[str, Floats]:
        """Return the graph's inputs, by name, for raw spectra that are given as to `evaluate`."""
        count = len(next(iter(inputs.values())))
        after_prelude = {}
        for name, aligner in self.aligners.items():
            rows = inputs[name] if name in inputs else np.zeros((count, len(aligner.axis)))
            after_prelude[name] = preprocess(aligner.expected.prelude, rows, aligner.axis)
        return {
            name: preprocess(view.recipe, after_prelude[view.input], self._axes_after_prelude[view.input])
            for name, view in self.manifest.views.items()
        }

    def examine(self, samples: Sequence[Mapping[str, Spectrum]]) -> Examination:
        """Align each sample's spectra, which are given by instrument, and run the graph on them all at once."""
        aligned = [{name: self.aligners[name](spectrum) for name, spectrum in sample.items()} for sample in samples]
        rows = {name: np.zeros((len(samples), len(aligner.axis))) for name, aligner in self.aligners.items()}
        for number, sample in enumerate(aligned):
            for name, spectrum in sample.items():
                if spectrum.values is not None:
                    rows[name][number] = spectrum.values

        outputs = self.evaluate(rows)
        distances = {name: self.distances(outputs, name).tolist() for name in rows}
        health: list[dict[str, Health]] = [{} for _ in samples]
        for number, sample in enumerate(aligned):
            for name, spectrum in sample.items():
                if spectrum.values is None:
                    health[number][name] = Health(spectrum.doubts)
                else:
                    t2, q = distances[name][number]
                    health[number][name] = assess_health(spectrum.doubts, t2, q)
        return Examination(outputs, health)

    def distances(self, outputs: Mapping[str, Floats], name: str) -> Floats:
        """Return one instrument's T² and Q as fractions of their limits, with the shape (samples, 2).

        Where the instrument's spectrum is watched in several views, each is the worst of them.
        """
        domains = (domain for domain in self.manifest.domains if domain.input == name)
        return reduce(np.maximum, (outputs[domain.output] / (domain.t2, domain.q) for domain in domains))

    def verify(self, inputs: Mapping[str, Floats], expected: Mapping[str, Floats]) -> None:
        """Raise an error unless preprocessing and graph together turn these inputs into the expected outputs."""
        tolerances = self.manifest.self_test.tolerances
        for name, output in self.evaluate(inputs).items():
            allowed = np.array(tolerances[name]) + RELATIVE_TOLERANCE * np.abs(expected[name])
            if not np.all(np.abs(output - expected[name]) <= allowed):
                raise TiterwatchError("self-test failed: the file's answers are not the fitted model's")

    def self_test(self) -> None:
        """Raise an error unless the file gives the answers that the fitted model gave."""
        test = self.manifest.self_test
        inputs = {name: np.array(rows) for name, rows in test.inputs.items()}
        self.verify(inputs, {name: np.array(rows) for name, rows in test.outputs.items()})
        for name, aligner in self.aligners.items():  # loads the last kernel, so that the first reading is as quick
            aligner(Spectrum("self-test", aligner.axis, inputs[name][0]))
