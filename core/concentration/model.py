"""Run a concentration model: from one or more instruments' spectra of a sample to a value for each analyte."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from titerwatch.core.concentration.dilution import dilution_of
from titerwatch.core.concentration.manifest import ConcentrationManifest, Head
from titerwatch.core.concentration.verdict import Evidence, judge
from titerwatch.core.predictor import Prediction, Predictor
from titerwatch.core.result import Doubt, verdict
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.spectral.health import Health
from titerwatch.core.spectral.model import SpectralModel
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.roles import shared_role
from titerwatch.core.text.units import readable

DISAGREEMENT = 1.5  # times the 95% interval of a difference: about three standard deviations


class ConcentrationModel(SpectralModel[ConcentrationManifest]):
    """The `Predictor` of concentrations. Where one of several instruments fails, it answers from another alone."""

    @property
    def units(self) -> dict[str, str]:
        """Each analyte's unit."""
        return {head.analyte: head.unit for head in self.manifest.heads}

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Each analyte's lowest and highest reference."""
        return {head.analyte: head.calibrated for head in self.manifest.heads}

    def weaknesses(self) -> list[str]:
        """Return a line for each analyte that training explained little of. An update's results say so themselves."""
        trained = (head for head in self.manifest.heads if head.inputs == self.inputs and head.correction is None)
        return [warning for head in trained for warning in head.validation.warnings(head.analyte)]

    def held_out_ratio(self, parent: Predictor, analyte: str) -> float | None:
        """Return its RMSE on held-out lab values over that parent's, or None if it is no update of that parent.

        An update that has learned from all the lab values has no other evidence until more of them come. Those
        that the parent had learned from too would flatter it, and do not count.
        """
        if not isinstance(parent, ConcentrationModel) or self.manifest.provenance.parent != parent.sha256:
            return None
        head = next(head for head in self.manifest.heads if (head.analyte, head.inputs) == (analyte, self.inputs))
        is_inherited = any(head.correction == earlier.correction for earlier in parent.manifest.heads)
        return None if head.correction is None or is_inherited else head.correction.ratio

    def predict_batch(self, bundles: Sequence[Bundle[Spectrum]]) -> list[Prediction]:
        """Return each sample's prediction, from one run of the graph."""
        samples = [
            {name: bundle.members[name][0] for name in self.inputs if name in bundle.members} for bundle in bundles
        ]
        examination = self.examine(samples)
        output_names = [name for head in self.manifest.heads for name in head.outputs]
        output_names += [gauge.output for gauge in self.manifest.gauges]
        output_names += [check.output for check in self.manifest.shape_checks]
        predictions = []
        for number, (bundle, sample) in enumerate(zip(bundles, samples, strict=True)):
            outputs = {name: examination.outputs[name].item(number) for name in output_names}
            evidence = self._evidence(list(sample.values()), examination.health[number], outputs, bundle.remarks)
            heads = [head for head in self.manifest.heads if head.inputs == list(evidence.health)]
            predictions.append(Prediction([judge(head, outputs, evidence) for head in heads]))
        return predictions

    def _evidence(
        self,
        spectra: Sequence[Spectrum],
        health: Mapping[str, Health],
        outputs: Mapping[str, float],
        why_missing: Sequence[str],
    ) -> Evidence:
        """Return what one sample's results rest on. `why_missing` says why any instrument has no spectrum of it."""
        used = self._usable(health)
        dilution = dilution_of(spectra, self.manifest.dilution)
        faults = list(dilution.doubts)
        for name in used:
            instrument = f"{name}: " if len(self.inputs) > 1 else ""
            faults += [fault._replace(reason=instrument + fault.reason) for fault in used[name].faults]
        if len(used) > 1:
            faults += self._disagreements(outputs, dilution.factor)

        why_dropped = [
            f"the {name} spectrum is bad ({verdict(health[name].faults).reasons[0]})"
            for name in health
            if name not in used and health[name].is_bad
        ]
        remarks = []
        if len(used) < len(self.inputs):
            remarks.append(f"from {' and '.join(used)} alone: {'; '.join([*why_missing, *why_dropped])}")
        checks = [check for check in self.manifest.shape_checks if check.input in used]
        return Evidence(
            sample=spectra[0].sample,
            role=shared_role(spectrum.role for spectrum in spectra),
            dilution=dilution.factor,
            health=used,
            faults=faults,
            readings={gauge: outputs[gauge.output] for gauge in self.manifest.gauges},
            is_foreign={check.input: outputs[check.output] > check.limit for check in checks},
            remarks=remarks,
            has_lost_an_instrument=bool(why_dropped),
        )

    def _usable(self, health: Mapping[str, Health]) -> Mapping[str, Health]:
        """Return the health of the spectra to answer from. There are heads for all instruments, and for each alone."""
        in_order = [name for name in health if not health[name].is_bad]
        if len(health) == len(self.inputs) and len(in_order) in (0, len(health)):
            return health
        name = in_order[0] if in_order else next(iter(health))
        return {name: health[name]}

    def _disagreements(self, outputs: Mapping[str, float], dilution: float) -> Iterator[Doubt]:
        """Yield a doubt wherever two instruments alone give different values, as spectra of different tubes would."""

        def account(head: Head) -> str:
            """Return what one instrument gives, in words."""
            return f"{head.inputs[0]} gives {readable(head.bounds(outputs[head.output]).value * dilution)}"

        for first, second in combinations((head for head in self.manifest.heads if len(head.inputs) == 1), 2):
            if first.analyte != second.analyte:
                continue
            gap = abs(outputs[first.output] - outputs[second.output])
            interval = math.hypot(first.half_width_for(outputs), second.half_width_for(outputs))
            if gap > DISAGREEMENT * interval:
                reason = f"the instruments disagree on {first.analyte}: {account(first)} and {account(second)}"
                yield Doubt("uncertain", reason)
