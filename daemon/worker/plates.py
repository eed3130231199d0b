"""An assay in a worker: each plate is read whole, and each of its results goes with one of its wells."""

import hashlib
from collections.abc import Iterator, Mapping

from titerwatch.core.assay.results import CURVE
from titerwatch.core.assay.wells import role_on_plate
from titerwatch.core.measurement import Measurement
from titerwatch.core.predictor import Prediction, Predictor, predict_bundles
from titerwatch.core.result import Result
from titerwatch.core.samples.vessels import Vessel
from titerwatch.core.spectrum import Spectrum
from titerwatch.daemon.worker.messages import Measured


def predict_plates(
    predictor: Predictor, wells: Mapping[Measurement, Measured], vessel: Vessel | None
) -> Iterator[tuple[Measured, Prediction]]:
    """Yield the results of one file's plates, by the well that they are stored under. Mark each well with its plate.

    A vessel's monitor reads the whole plate too, but takes no other vessel's samples.
    """
    plates = list(predictor.grouping.bundles({predictor.inputs[0]: wells}, None))
    for plate, prediction in zip(plates, predict_bundles(predictor, plates), strict=True):
        members = [wells[spectrum] for spectrum in plate.items]
        digest = hashlib.sha256(b"".join(measured.position.encode() + measured.content for measured in members))
        for spectrum, measured in zip(plate.items, members, strict=True):
            if isinstance(spectrum, Spectrum) and (role := role_on_plate(spectrum)) != spectrum.role:
                measured.metadata["role"] = role  # or the daemon would take a standard with no name for a sample
            if not measured.plate:
                measured.plate = digest.hexdigest()
                # A well that reads the same as on an earlier plate under this file name is still a new measurement.
                measured.time_text = f"{measured.time_text or measured.acquired or ''}@{measured.plate}"
        by_member: dict[int, list[Result]] = {}
        for member, result in zip(prediction.members, prediction.results, strict=True):
            is_shared = result.role != "sample" or result.sample == CURVE
            if vessel is None or is_shared or vessel.has(result.sample, members[member].metadata):
                by_member.setdefault(member, []).append(result)
        yield from ((members[member], Prediction(results)) for member, results in by_member.items())
