"""Run a concentration model: the one path from spectra to results, for `predict` and the daemon alike."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import onnxruntime

from titerwatch.core.alignment import Aligner
from titerwatch.core.arrays import Floats
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.manifest import ConcentrationManifest, Head
from titerwatch.core.recipe import BLOCK_ROWS, preprocess
from titerwatch.core.result import Doubt, Result, verdict
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.units import readable

FAR_OUTSIDE = 25.0  # times the limit of a squared distance: five times as far
SELF_TEST_TOLERANCE = 1e-3  # of each limit; leaves room for another processor's rounding
_NO_NUMBER = Doubt("bad", "preprocessing or the model gave no finite number")


class ConcentrationModel:
    reads = Spectrum

    def __init__(self, manifest: ConcentrationManifest, session: onnxruntime.InferenceSession, sha256: str) -> None:
        self.manifest = manifest
        self.sha256 = sha256
        self._session = session
        self._aligners = {name: Aligner(expected) for name, expected in manifest.inputs.items()}

    @property
    def units(self) -> dict[str, str]:
        """Each analyte's unit."""
        return {head.analyte: head.unit for head in self.manifest.heads}

    def predict(self, spectra: Sequence[Spectrum]) -> list[list[Result]]:
        """Return, for each spectrum, one result an analyte."""
        blocks = (spectra[first : first + BLOCK_ROWS] for first in range(0, len(spectra), BLOCK_ROWS))
        return [results for block in blocks for results in self._predict_block(block)]

    def _predict_block(self, spectra: Sequence[Spectrum]) -> list[list[Result]]:
        [(name, aligner)] = self._aligners.items()
        aligned = [aligner(spectrum) for spectrum in spectra]
        usable = {number: one.values for number, one in enumerate(aligned) if one.values is not None}
        outputs = np.full((len(spectra), len(self.manifest.heads), 3), np.nan)
        if usable:
            outputs[list(usable)] = np.stack(self.evaluate({name: np.array(list(usable.values()))}), axis=1)
        return [
            [
                _judge(spectrum.sample, head, one.doubts, *row)
                for head, row in zip(self.manifest.heads, rows, strict=True)
            ]
            for spectrum, one, rows in zip(spectra, aligned, outputs.tolist(), strict=True)
        ]

    def evaluate(self, inputs: Mapping[str, Floats]) -> list[Floats]:
        """Return each head's output for raw rows that are on the model's axis."""
        views = {
            name: preprocess(view.recipe, inputs[view.input], self._aligners[view.input].axis)
            for name, view in self.manifest.views.items()
        }
        return list(self._session.run([head.output for head in self.manifest.heads], views))

    def verify(self, inputs: Mapping[str, Floats], expected: Mapping[str, Floats]) -> None:
        """Refuse unless preprocessing and graph together give what the fitted model gave."""
        for head, got in zip(self.manifest.heads, self.evaluate(inputs), strict=True):
            scale = np.array([head.limits.half_width, head.limits.t2, head.limits.q])
            want = expected[head.output]
            if not np.all(np.abs(got - want) <= SELF_TEST_TOLERANCE * scale + 1e-5 * np.abs(want)):
                raise TiterwatchError(
                    f"self-test failed: the file's answers for {head.analyte} are not the fitted model's"
                )

    def self_test(self) -> None:
        test = self.manifest.self_test
        inputs = {name: np.array(rows) for name, rows in test.inputs.items()}
        self.verify(inputs, {name: np.array(rows) for name, rows in test.outputs.items()})
        for name, aligner in self._aligners.items():  # also loads the last kernel, so the first reading is as quick
            aligner(Spectrum("self-test", aligner.axis, inputs[name][0]))


def _judge(sample: str, head: Head, doubts: list[Doubt], value: float, t2: float, q: float) -> Result:
    if not math.isfinite(value + t2 + q):
        quality, reasons = verdict(doubts if any(d.quality == "bad" for d in doubts) else [*doubts, _NO_NUMBER])
        return Result(sample=sample, analyte=head.analyte, unit=head.unit, quality=quality, reasons=reasons)
    limits = head.limits
    low, high, t2, q = value - limits.half_width, value + limits.half_width, t2 / limits.t2, q / limits.q
    least, most = limits.calibrated
    doubts = list(doubts)
    if q > 1:
        reason = f"unlike the training spectra: the Q residual is {q:.3g} times its limit"
        doubts.append(Doubt("bad" if q > FAR_OUTSIDE else "uncertain", reason))
    # A real excursion moves a spectrum along the model's own directions, so T² rises with it.
    sound = not doubts and (t2 <= 1 or not least <= value <= most)
    if t2 > 1:
        doubts.append(Doubt("uncertain", f"more extreme than the training spectra: T² is {t2:.3g} times its limit"))
    if high < least or low > most:
        doubts.append(
            Doubt("uncertain", f"outside the calibrated range of {readable(least)} to {readable(most)} {head.unit}")
        )
    quality, reasons = verdict(doubts)
    return Result(
        sample=sample,
        analyte=head.analyte,
        unit=head.unit,
        value=value,
        low=low,
        high=high,
        quality=quality,
        reasons=reasons,
        sound=sound,
        t2=t2,
        q=q,
    )
