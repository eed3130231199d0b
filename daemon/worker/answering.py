"""What the daemon is told about a model, and predictions for measurements that come back from the journal."""

from collections.abc import Mapping, Sequence

import numpy as np

from titerwatch.core.assay.plates import ByPlate
from titerwatch.core.measurement import Measurement
from titerwatch.core.predictor import Calibrated, Prediction, Predictor, predict_bundles
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.screening.naming import BySpecimen
from titerwatch.core.spectrum import Spectrum
from titerwatch.daemon.worker.messages import ModelFacts, RawData, StoredSpectrum


def facts_of(predictor: Predictor) -> ModelFacts:
    """Return what the daemon, which loads no model itself, must know of this one."""
    grouping = predictor.grouping
    return ModelFacts(
        units=predictor.units,
        inputs=predictor.inputs if predictor.reads is Spectrum else [],
        specimens=grouping.naming if isinstance(grouping, BySpecimen) else None,
        gathers=grouping.gathers,
        is_assay=isinstance(grouping, ByPlate),
        ranges=predictor.ranges if isinstance(predictor, Calibrated) else {},
    )


def predict_gathered(predictor: Predictor, bundles: Sequence[Bundle[StoredSpectrum]]) -> list[Prediction]:
    """Return a prediction for each bundle of stored spectra that the daemon has gathered."""
    return list(predict_bundles(predictor, (bundle.of(restored) for bundle in bundles)))


def predict_again(
    predictor: Predictor, raw_data: Sequence[RawData], inputs_by_source: Mapping[str, str]
) -> list[Prediction | None]:
    """Return a new prediction from the raw data of each stored result, or None where the model cannot read them.

    `inputs_by_source` says which of the model's inputs each source feeds, which matters only if it has several.
    """
    bundles = [_bundle_of(predictor, raw, inputs_by_source) for raw in raw_data]
    predictions = predict_bundles(predictor, (bundle for bundle in bundles if bundle.members))
    return [_of_sample(next(predictions), bundle.name) if bundle.members else None for bundle in bundles]


def restored(stored: StoredSpectrum) -> Spectrum:
    """Return a stored spectrum in the form that a model reads."""
    return Spectrum(
        sample=stored.sample,
        axis=np.frombuffer(stored.axis, "<f8").copy(),
        values=np.frombuffer(stored.values, "<f8").copy(),
        axis_unit=stored.axis_unit,
        value_unit=stored.value_unit,
        ceiling=stored.ceiling,
        metadata=stored.metadata,
        dilution=stored.dilution,
    )


def _of_sample(prediction: Prediction, sample: str) -> Prediction | None:
    """Return a prediction as it is or, if it is of a whole plate, its results of this sample if it has any."""
    if not prediction.members:
        return prediction
    results = [result for result in prediction.results if result.sample == sample]
    return Prediction(results) if results else None


def _bundle_of(predictor: Predictor, raw: RawData, inputs_by_source: Mapping[str, str]) -> Bundle[Measurement]:
    """Return the bundle that a stored result was for. It has no members if they are of a kind that is not read."""
    members: dict[str, list[Measurement]] = {}
    if raw.image and isinstance(raw.image, predictor.reads):
        members[predictor.inputs[0]] = [raw.image]
    if predictor.reads is Spectrum:
        for stored in raw.spectra:
            name = inputs_by_source[stored.source] if len(predictor.inputs) > 1 else predictor.inputs[0]
            members.setdefault(name, []).append(restored(stored))
    return Bundle(members, name=raw.sample)
