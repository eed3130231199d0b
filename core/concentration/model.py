"""Run a concentration model: the one path from spectra to results, for `predict` and the daemon alike."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from titerwatch.core.concentration.dilution import dilution_of
from titerwatch.core.concentration.manifest import ConcentrationManifest, Head
from titerwatch.core.pairing import Bundle
from titerwatch.core.recipe import BLOCK_ROWS
from titerwatch.core.result import Doubt, Result, verdict
from titerwatch.core.spectral import NO_NUMBER, Examined, SpectralModel
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.units import readable

DISAGREEMENT = 1.5  # times the 95% interval of a difference: about three standard deviations
EXCURSION_Q = 2.0  # times its limit, at the end of the calibrated range


class ConcentrationModel(SpectralModel[ConcentrationManifest]):
    @property
    def units(self) -> dict[str, str]:
        """Each analyte's unit."""
        return {head.analyte: head.unit for head in self.manifest.heads}

    def predict(self, spectra: Sequence[Spectrum]) -> list[list[Result]]:
        """Return, for each spectrum, one result an analyte."""
        name = self.only_input
        return self.answer([Bundle({name: [spectrum]}) for spectrum in spectra])

    def answer(self, bundles: Sequence[Bundle[Spectrum]]) -> list[list[Result]]:
        """Return, for each sample, one result an analyte."""
        blocks = (bundles[first : first + BLOCK_ROWS] for first in range(0, len(bundles), BLOCK_ROWS))
        return [results for block in blocks for results in self._answer_block(block)]

    def _answer_block(self, bundles: Sequence[Bundle[Spectrum]]) -> Iterable[list[Result]]:
        samples = [{name: one.members[name][0] for name in self.aligners if name in one.members} for one in bundles]
        outputs, health = self.examine(samples)
        for number, (bundle, sample, examined) in enumerate(zip(bundles, samples, health, strict=True)):
            used, dropped = self._usable(examined)
            heads = [head for head in self.manifest.heads if head.inputs == list(used)]
            causes = "; ".join([*bundle.remarks, *dropped])
            fallback = [f"from {' and '.join(used)} alone: {causes}"] if len(used) < len(self.aligners) else []
            named = {f"{name}: " * (len(self.aligners) > 1): one for name, one in used.items()}
            factor, doubts = dilution_of(list(sample.values()), self.manifest.dilution)
            doubts += [it._replace(reason=name + it.reason) for name, one in named.items() for it in one.faults]
            own = {head.output: float(outputs[head.output][number, 0]) for head in self.manifest.heads}
            doubts += self._disagreements(own, factor) if len(used) > 1 else []
            facts = next(iter(sample.values())), factor, doubts, used, fallback, bool(dropped)
            yield [_judge(head, own[head.output], *facts) for head in heads]

    def _disagreements(self, outputs: Mapping[str, float], factor: float) -> Iterator[Doubt]:
        """Each instrument alone must tell the same story. If not, the spectra may be of different tubes."""
        for pair in combinations((head for head in self.manifest.heads if len(head.inputs) == 1), 2):
            gap = abs(outputs[pair[0].output] - outputs[pair[1].output])
            reach = math.hypot(*(head.half_width(outputs[head.output]) for head in pair))
            if pair[0].analyte == pair[1].analyte and gap > DISAGREEMENT * reach:
                each = (f"{it.inputs[0]} gives {readable(it.bounds(outputs[it.output])[0] * factor)}" for it in pair)
                yield Doubt("uncertain", f"the instruments disagree on {pair[0].analyte}: {' and '.join(each)}")

    def _usable(self, examined: Mapping[str, Examined]) -> tuple[dict[str, Examined], list[str]]:
        """Return the spectra to answer from, which are all or one, and why others are dropped."""
        sound = [name for name, one in examined.items() if not one.is_bad]
        if len(examined) == len(self.aligners) and len(sound) in (0, len(examined)):
            return dict(examined), []
        name = (sound or list(examined))[0]
        bad = {other: verdict(one.faults)[1][0] for other, one in examined.items() if one.is_bad and other != name}
        return {name: examined[name]}, [f"the {other} spectrum is bad ({why})" for other, why in bad.items()]


def _judge(
    head: Head,
    output: float,
    first: Spectrum,
    factor: float,
    faults: list[Doubt],
    used: Mapping[str, Examined],
    fallback: list[str],
    lost_one: bool,
) -> Result:
    names: dict[str, Any] = {"sample": first.sample, "role": first.role, "analyte": head.analyte, "unit": head.unit}
    if not math.isfinite(output + sum(one.t2 + one.q for one in used.values())):
        doubts = faults if any(fault.quality == "bad" for fault in faults) else [*faults, NO_NUMBER]
        reasons = verdict(doubts)[1] + fallback
        return Result(**names, quality="bad", reasons=reasons)
    value, low, high = head.bounds(output)
    least, most = head.calibrated
    doubts = max(used.values(), key=lambda one: one.t2).extremes
    # An excursion moves a spectrum along the model's own directions. Their small errors make Q grow with its reach.
    reach, is_outside = (2 * value - least - most) / (most - least), high < least or low > most
    has_left = is_outside or (bool(doubts) and not least <= value <= most)
    is_excursion = has_left and all(one.q < max(one.t2, EXCURSION_Q * reach * reach) for one in used.values())
    sound = all(fault.is_of_size for fault in faults) if is_excursion else not (faults or doubts)
    if is_outside:
        span = f"{readable(least * factor)} to {readable(most * factor)} {head.unit}"
        doubts.append(Doubt("uncertain", f"outside the calibrated range of {span}"))
    if head.loq is not None and value < head.loq:
        doubts.append(Doubt("uncertain", f"below the quantitation limit of {readable(head.loq * factor)} {head.unit}"))
    if least >= 0:  # no concentration is negative; a good result keeps its own value inside its interval
        low = max(low, 0.0 if head.loq else min(value, 0.0))
        high = head.half_width(0.0) if head.loq and value < 0 else high
    quality, reasons = verdict([*faults, *doubts])
    return Result(
        **names,
        value=value * factor,
        low=low * factor,
        high=high * factor,
        quality="uncertain" if lost_one and quality == "good" else quality,
        reasons=reasons + fallback,
        sound=sound,
        t2=max(one.t2 for one in used.values()),
        q=max(one.q for one in used.values()),
        calibrated=(least * factor, most * factor),
        instruments=head.inputs,
    )
