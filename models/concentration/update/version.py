"""Put a new version together: its corrected heads, its fresh limits, its provenance and its report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from titerwatch.core.concentration.manifest import ConcentrationManifest, Update
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.preprocess.alignment import SpectralInput
from titerwatch.core.spectral.manifest import DomainLimits, Provenance, SelfTest, View
from titerwatch.models.concentration.disturbances import FittedGauge
from titerwatch.models.concentration.foreign_shapes import FittedShapeCheck
from titerwatch.models.concentration.kept_spectra import KeptSpectra, Label, as_metadata, key_of
from titerwatch.models.concentration.update.correction import correct
from titerwatch.models.concentration.update.evidence import gather, lab_values_of
from titerwatch.models.concentration.update.heads import NewHead, corrected_head, unchanged_head
from titerwatch.models.concentration.update.limits import (
    learn_domains,
    learn_gauges,
    learn_inputs,
    learn_shapes,
    without_faults,
)
from titerwatch.models.concentration.update.new_data import NewData, read_new_data
from titerwatch.models.concentration.update.parent import Parent
from titerwatch.models.concentration.update.report import update_report
from titerwatch.models.contract import Output, SpectralGraph, Trained
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.request import Data
from titerwatch.models.data.sketches import sketches
from titerwatch.models.fitting.domain import FittedDomain
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import Advance

MIN_LAB_VALUES = 3  # of an analyte: two give a correction, and the third tests it
KEPT_UNREFERENCED = 60  # spectra of earlier updates, by which the phases of a process stay familiar
KEPT_REFERENCED = 200
FAMILIAR = (
    0.8  # the share of the new spectra that the parent has sound results for, from which nothing much has changed
)


def new_version(
    parent: Parent, history: KeptSpectra, data: Data, method: str, without_spectra: bool, notes: Notes, advance: Advance
) -> Trained:
    """Return the parent as corrected by these data, ready to be saved."""
    new = _not_yet_learned(read_new_data(parent, data, notes), history)
    history = _without_repeats(history, new)
    new = without_faults(parent, history, new)
    fitted, measured = _with_new_rows(parent, history, new)
    analytes = _analytes_to_correct(parent, fitted, notes)
    advance(1 / 4)

    domains, gauges = learn_domains(parent, history, new.data), learn_gauges(parent, history, new.data)
    familiar_before = parent.familiar_share(new.data.samples)
    is_familiar = familiar_before >= FAMILIAR
    advance(1 / 4)

    heads = []
    for head in parent.manifest.heads:
        if head.analyte in analytes:
            evidence = gather(
                parent, head, fitted, measured, new, is_familiar=is_familiar, only_present=method == "offset"
            )
            heads.append(corrected_head(parent, evidence, correct(evidence, method), gauges, notes, is_familiar))
        else:
            heads.append(unchanged_head(parent, head, gauges, is_unchecked=not is_familiar))
        advance(1 / 2 / len(parent.manifest.heads))

    from_all = [new_head for new_head in heads if new_head.head.inputs == parent.model.inputs]
    answers = [(new_head.head, new_head.outputs[new_head.head.output].part) for new_head in from_all]
    checks = learn_shapes(parent, history, new.data, answers)
    kept = None if without_spectra or parent.manifest.is_without_spectra else _to_keep(fitted)
    return Trained(
        graph=_graph(parent, _record(data, new), new, heads, domains, gauges, checks, kept),
        report=lambda name: update_report(name, parent, new, heads, domains, familiar_before),
        outcome=Outcome([head.summary() for head in from_all], notes),
    )


def _not_yet_learned(new: NewData, history: KeptSpectra) -> NewData:
    """Return the data less the samples of the first calibration, which the model cannot be judged by."""
    first = {label.key for label in history.labels if label.round == 0}
    is_new = np.array([key_of(sample) not in first for sample in new.data.samples])
    for row in np.flatnonzero(~is_new).tolist():
        new.data.notes.leave_out(new.data.samples[row].full_name, "the model was trained on it")
    if not is_new[new.lab_rows].any():
        raise TiterwatchError("the model was trained on these very samples; an update needs new lab values")
    return new.take(np.flatnonzero(is_new))


def _without_repeats(history: KeptSpectra, new: NewData) -> KeptSpectra:
    """Return the history less the lab samples that are given again. They count once, with their present values."""
    given = {key_of(new.data.samples[row]) for row in new.lab_rows.tolist()}
    return history.take(np.array([label.key not in given for label in history.labels]))


def _with_new_rows(parent: Parent, history: KeptSpectra, new: NewData) -> tuple[KeptSpectra, KeptSpectra]:
    """Return the history and then the new rows as its next round: with their medians, and with their own spectra."""
    data, number, lab_rows = new.data, int(history.rounds.max()) + 1, set(new.lab_rows.tolist())
    labels = [
        Label(key_of(sample), int(data.groups[row]), number, sample.name if row in lab_rows else "")
        for row, sample in enumerate(data.samples)
    ]
    fitted, measured = (
        history.followed_by(KeptSpectra(parent.mapped(views.raw), data.references, labels))
        for views in (data.to_fit, data.views)
    )
    return fitted, measured


def _analytes_to_correct(parent: Parent, rows: KeptSpectra, notes: Notes) -> list[str]:
    """Return the analytes that have enough new lab values, or refuse if none has."""
    present = rows.take(rows.rounds == rows.rounds[-1])
    counts = {analyte: len(lab_values_of(present, target)) for target, analyte in enumerate(parent.analytes)}
    if max(counts.values()) < MIN_LAB_VALUES:
        found = ", ".join(f"{analyte} has {count}" for analyte, count in counts.items())
        raise TiterwatchError(
            f"too few lab values: {found}, and an update needs {MIN_LAB_VALUES}; "
            f"replicates count as one{notes.causes()}"
        )
    return [analyte for analyte, count in counts.items() if count >= MIN_LAB_VALUES]


def _to_keep(rows: KeptSpectra) -> KeptSpectra:
    """Return the first calibration, the latest lab samples, and some of the spectra that have no lab value."""
    is_later, has_value = rows.rounds > 0, np.isfinite(rows.references).any(axis=1)
    referenced = rows.take(np.flatnonzero(is_later & has_value)[-KEPT_REFERENCED:])
    unreferenced = rows.take(is_later & ~has_value).thinned(KEPT_UNREFERENCED)
    return rows.take(~is_later).followed_by(referenced).followed_by(unreferenced)


def _record(data: Data, new: NewData) -> Update:
    """Return what the manifest says of the data."""
    names = [path.name for paths in (*data.paths.values(), data.labels) for path in paths]
    names += dict.fromkeys(Path(excerpt.name).name for excerpt in data.excerpts)
    return Update(names, new.data.sha256(), lab_samples=len(new.lab_rows), spectra=len(new.data.samples))


def _graph(
    parent: Parent,
    record: Update,
    new: NewData,
    heads: Sequence[NewHead],
    domains: Sequence[FittedDomain],
    gauges: Sequence[FittedGauge],
    checks: Sequence[FittedShapeCheck],
    kept: KeptSpectra | None,
) -> SpectralGraph:
    """Return what goes into the model file, which is checked on the new spectra."""
    outputs = {fitted.gauge.output: Output(fitted.part, fitted.gauge.scatter) for fitted in gauges}
    outputs |= {fitted.check.output: Output(fitted.part, 1.0) for fitted in checks}
    for head in heads:
        outputs |= head.outputs
    lab_spectra = (spectrum for row in new.lab_rows.tolist() for spectrum in new.data.samples[row].spectra.values())
    seen = dict.fromkeys(map(tuple, parent.manifest.provenance.sketches + sketches(lab_spectra)))

    def manifest(
        *,
        inputs: dict[str, SpectralInput],
        views: dict[str, View],
        domains: list[DomainLimits],
        provenance: Provenance,
        self_test: SelfTest,
    ) -> ConcentrationManifest:
        """Return the parent's manifest with all that has changed. Of `provenance`, the first training data stay."""
        return replace(
            parent.manifest,
            inputs=learn_inputs(parent, new.data),
            views=views,
            domains=domains,
            provenance=replace(parent.manifest.provenance, sketches=list(map(list, seen)), parent=parent.model.sha256),
            self_test=self_test,
            heads=[head.head for head in heads],
            dilution=new.dilution,
            gauges=[fitted.gauge for fitted in gauges],
            shape_checks=[fitted.check for fitted in checks],
            update=record,
            is_without_spectra=kept is None,
        )

    return SpectralGraph(new.data, domains, outputs, manifest, metadata={} if kept is None else as_metadata(kept))
