"""From a foreign model and its calibration to a model that can be saved: match, rebuild, and estimate the errors."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.preprocess.recipe import spell
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.calibration import Calibration, SuspectSplit, calibrate, check_choices
from titerwatch.models.concentration.disturbances import fit_gauges, guarded
from titerwatch.models.concentration.importing.chain import Chain, Wiring
from titerwatch.models.concentration.importing.evidence import BALANCED, Expected, References
from titerwatch.models.concentration.importing.findings import Check, Findings
from titerwatch.models.concentration.importing.foreign import ForeignModel
from titerwatch.models.concentration.importing.matching import match
from titerwatch.models.concentration.importing.probing import read_off
from titerwatch.models.concentration.importing.report import import_report
from titerwatch.models.concentration.importing.spectra import CalibrationSpectra
from titerwatch.models.concentration.importing.stand_ins import ErrorEstimate, estimate_errors
from titerwatch.models.concentration.intervals import enforced_loq, fit_interval
from titerwatch.models.concentration.study import Study, blanked
from titerwatch.models.concentration.suspects import screened
from titerwatch.models.concentration.task import graph_of
from titerwatch.models.contract import Trained
from titerwatch.models.fitting.domain import fit_domains
from titerwatch.models.fitting.parts import Linear, Part
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import unwatched

METHOD = "imported"


def references_of(study: Study, choices: Choices) -> Floats:
    """Return the references as the model gives them, of shape (spectra, targets): as logarithms, if it does."""
    check_choices(study, choices)
    return np.log10(study.data.references) if choices.log10 else study.data.references


def adopt(
    foreign: ForeignModel, study: Study, spectra: CalibrationSpectra, expected: Expected | None, choices: Choices
) -> Trained:
    """Return the foreign model with all that its verdicts need, or refuse one whose predictions are not reproduced."""
    values, study = references_of(study, choices), screened(study, choices)
    data, targets = study.data, range(len(study.analytes))
    references = References(
        views=data.views,
        targets=[analyte.name for analyte in study.analytes],
        values=np.column_stack([blanked(values[:, target], study.suspects_of(target)) for target in targets]),
        all_values=values,
        groups=len(np.unique(data.groups)),
    )
    wiring = Wiring(foreign, spectra, spectra.channels_of(foreign))
    chain = match(wiring, references, expected)
    if foreign.verify:
        foreign.verify(chain.inputs(data.views))
    part = read_off(chain, data.views)
    folds = [data.folds(study.known_rows(target), choices.seed) for target in targets]
    findings = Findings(
        foreign=foreign,
        preprocessing=spell([*data.views.inputs[spectra.name].prelude, *wiring.recipe]),
        conventions=chain.convention.differences(wiring.recipe),
        channels=wiring.used_positions,
        check=_check_of(foreign, chain, references, expected),
        estimates=[estimate_errors(wiring, chain, target, values[:, target], folds[target]) for target in targets],
    )
    _note(findings, references.targets, study)

    # A tuned PLS is the peer that the scores are set beside. It also brings the range and the linear reach.
    peers = calibrate(study, replace(choices, method="pls"), unwatched)
    domains = fit_domains(data.views, data.groups, choices.seed)
    gauges = fit_gauges(data.views, data.groups, choices.seed)
    calibrations = [
        guarded(_in_place_of(peer, part, estimate, study, choices), gauges, data.notes)
        for peer, estimate in zip(peers, findings.estimates, strict=True)
    ]
    return Trained(
        graph=graph_of(study, calibrations, domains, gauges, choices.seed, choices.without_spectra),
        report=lambda name: import_report(name, study, calibrations, domains, findings),
        outcome=Outcome([findings.summary(calibration) for calibration in calibrations], data.notes),
    )


def _in_place_of(peer: Calibration, part: Part, estimate: ErrorEstimate, study: Study, choices: Choices) -> Calibration:
    """Return the peer's calibration with the foreign model, and that model's estimated errors, in place of its own."""
    tested = peer.split.with_suspects if peer.split else peer.held_out
    split = SuspectSplit.of(study, peer.target, tested._replace(predicted=estimate.held_out[tested.rows]))
    held = split.counted
    interval = fit_interval(held.predicted - held.reference, held.predicted, held.groups, choices.log10)
    loq = peer.head.loq if choices.loq or choices.log10 else enforced_loq(interval, held.reference, held.predicted)
    head = msgspec.structs.replace(peer.head, method=METHOD, interval=interval, loq=loq, validation=held.validation())
    own_column = Linear(part, np.eye(len(study.analytes))[:, [peer.target]], 0.0)
    return peer._replace(head=head, part=own_column, held_out=held, split=split)


def _check_of(foreign: ForeignModel, chain: Chain, references: References, expected: Expected | None) -> Check:
    """Return the best evidence there is that the predictions are the old model's."""
    if expected:
        largest = expected.largest_differences(chain.predict(expected.views))
        count = np.isfinite(expected.values).sum()
        statement = f"all {count} predictions in {expected.source} are reproduced, to within {largest.max():.2g}"
        return Check(statement, largest_differences=largest)
    if foreign.is_whole:
        return Check("the pipeline's own predictions are reproduced, for the calibration and for spectra beyond it")
    if references.imbalance(chain.predict(references.views)) < BALANCED:
        return Check(
            "the residuals have no bias and no slope, as those of a least-squares model on its own calibration, so the "
            "predictions are very likely unchanged; --expect with the old program's own would prove it"
        )
    return Check(
        "the references are roughly reproduced, but nothing shows that the predictions are exactly the old program's; "
        "give those with --expect",
        is_warning=True,
    )


def _note(findings: Findings, targets: Sequence[str], study: Study) -> None:
    """Note what the import has inferred, and how it has been checked."""
    notes = study.data.notes
    for convention in findings.conventions:
        notes.say(f"as the old model's values show, {convention}")
    if findings.foreign.is_whole and findings.preprocessing == "none" and any(study.data.views.recipes.values()):
        notes.say("the pipeline fits the raw spectra, so the named preprocessing serves only T², Q and the gauges")
    if not findings.check.is_warning:
        notes.say(findings.check.statement)
    for target, estimate in zip(targets, findings.estimates, strict=True):
        notes.say(f"the errors of {target} on new samples are estimated by cross-validating {estimate.basis}")
