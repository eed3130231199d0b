"""Show what one stored result rests on, and compute it again."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from titerwatch.core.model_file import load_model
from titerwatch.core.predictor import Predictor
from titerwatch.core.result import Result
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.images import kept_image
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Change, StoredResult
from titerwatch.daemon.state import model_path
from titerwatch.daemon.worker.answering import predict_again, restored
from titerwatch.daemon.worker.collector import Collector
from titerwatch.daemon.worker.messages import NO_MODEL, RawData, StoredSpectrum

SHOWN_BATCH_CHANGES = 3  # the latest
_SHOWN_OF_MANIFEST = (
    "task",
    "assay",
    "heads",
    "classes",
    "domains",
)  # where it has them; the rest is long lists of numbers
_COMPARED = ("value", "low", "high", "t2", "q")


def explain(config: Config, journal: JournalReader, number: int) -> dict[str, Any]:
    """Return the line of `explain --json` for the result with this id.

    It has the raw data, model and limits that the result had, and what computing it again gives. `recomputed` and
    `agrees` are None if the raw data are gone.
    """
    result = journal.results.get(number)
    earlier_changes = [
        change
        for change in journal.changes.all()
        if change.time <= result.stored and change.monitor in ("", result.monitor)
    ]
    deployments = [change for change in earlier_changes if change.detail.get("live") == result.model]
    monitor_settings = _monitor_settings(journal, result)
    names = journal.source_names()
    first_source_name = names.first(names.present(result.source, result.measurement))
    inputs_by_source = {
        names.present(source, result.measurement): model_input
        for source, model_input in monitor_settings.get("sources", {}).items()
    }

    raw = raw_data_of(config.state, journal, result)
    model_file = None if result.model == NO_MODEL else model_path(config.state, result.model)
    predictor = load_model(model_file) if model_file else Collector({result.analyte: result.unit})
    recomputed = _recompute(predictor, raw, inputs_by_source, result.analyte) if raw else None
    if raw and raw.spectra:
        raw_records = [_spectrum_record(spectrum) for spectrum in raw.spectra]
    else:
        raw_records = [{"hash": journal.measurements.raw_hash(result.measurement).hex()}]
    return {
        "result": result.public(),
        "recomputed": recomputed.public() if recomputed else None,
        "agrees": _agree(recomputed, result) if recomputed else None,
        "raw": raw_records,
        "model": {
            "sha256": result.model,
            "file": model_file and str(model_file),
            "manifest": _manifest_record(predictor),
        },
        "deployed": _latest_record(deployments, "model"),
        "specification": monitor_settings.get("limits", {}).get(result.analyte),
        "limits": _latest_record(_limits_for(result, earlier_changes, first_source_name), "limits"),
        "batch_changes": [change.public() for change in _batch_changes(journal, result)[-SHOWN_BATCH_CHANGES:]],
    }


def raw_data_of(state: Path, journal: JournalReader, result: StoredResult) -> RawData | None:
    """Return the raw data behind a result, under their sources' present names.

    Return None if retention has removed any of them, or if they are an image that was never kept.
    """
    members, names = journal.gathered.members(result), journal.source_names()
    spectra = [
        msgspec.structs.replace(spectrum, source=names.present(spectrum.source, member))
        for member in members
        if (spectrum := journal.measurements.spectrum(member))
    ]
    if len(spectra) == len(members):
        return RawData(result.sample, spectra)
    image = kept_image(state, journal.measurements.raw_hash(result.measurement), result.sample)
    return RawData(result.sample, spectra=[], image=image) if image else None


def _recompute(predictor: Predictor, raw: RawData, inputs_by_source: Mapping[str, str], analyte: str) -> Result | None:
    """Return what the model gives now for one analyte of these raw data."""
    [prediction] = predict_again(predictor, [raw], inputs_by_source)
    if prediction is None:
        return None
    return next((result for result in prediction.results if result.analyte == analyte), None)


def _agree(recomputed: Result, stored: Result) -> bool:
    """Return whether two results have the same numbers, but for another processor's rounding."""
    return all(_is_close(getattr(recomputed, name), getattr(stored, name)) for name in _COMPARED)


def _is_close(first: float | None, second: float | None) -> bool:
    """Return whether two numbers are all but equal, or both missing."""
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-12)


def _monitor_settings(journal: JournalReader, result: StoredResult) -> dict[str, Any]:
    """Return the keys that the result's monitor had in the config when the measurement was stored.

    A spectrum can wait for its partner while its monitor is renamed. Then they are the first under the new name.
    """
    configs = [change for change in journal.changes.of_kind("config") if result.monitor in change.detail["monitors"]]
    if not configs:
        return {}
    in_force = next((change for change in reversed(configs) if change.time <= result.stored), configs[0])
    return dict(in_force.detail["monitors"][result.monitor])


def _limits_for(result: StoredResult, changes: Sequence[Change], source: str) -> list[Change]:
    """Return the changes that set limits for the result's analyte, model and source."""
    return [
        change
        for change in changes
        if change.detail.get("analyte") == result.analyte
        and change.detail["basis"].startswith(result.model)
        and change.detail.get("source", source) == source
    ]


def _batch_changes(journal: JournalReader, result: StoredResult) -> list[Change]:
    """Return the changes of batch whose span holds the result's time, but for renames and ends of other batches."""
    return [
        change
        for change in journal.changes.of_kind("batch", result.monitor)
        if change.detail["start"] <= result.time < (change.detail["until"] or math.inf)
        and (not change.detail.get("replaces") or change.detail["batch"] == result.batch)
    ]


def _latest_record(changes: Sequence[Change], kind: str) -> dict[str, Any] | None:
    """Return the last of the changes of this kind as users get it, or None if there is none."""
    return next((change.public() for change in reversed(changes) if change.kind == kind), None)


def _spectrum_record(stored: StoredSpectrum) -> dict[str, Any]:
    """Return a stored spectrum as users get it: with its numbers as lists, and the hash of its values."""
    spectrum = restored(stored)
    return msgspec.structs.asdict(stored) | {
        "axis": spectrum.axis.tolist(),
        "values": spectrum.values.tolist(),
        "sha256": hashlib.sha256(stored.values).hexdigest(),
    }


def _manifest_record(predictor: Predictor) -> dict[str, Any]:
    """Return the part of a model's manifest that a person can read."""
    manifest = msgspec.to_builtins(predictor.manifest)
    return {key: manifest[key] for key in _SHOWN_OF_MANIFEST if key in manifest}
