"""Run a particle model: from a field of view to its particles, and a count for each class."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from titerwatch.core.arrays import Floats, Picture
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.graph.runtime import Graph, open_session
from titerwatch.core.predictor import Prediction, predict_all
from titerwatch.core.result import Doubt, verdict
from titerwatch.core.samples.grouping import Singly
from titerwatch.core.samples.pairing import Bundle
from titerwatch.core.slim import quality
from titerwatch.core.slim.counting import CountEstimator
from titerwatch.core.slim.detection import Detector, Network, Particles, Segmented
from titerwatch.core.slim.estimates import Estimate
from titerwatch.core.slim.field import FRAMES, Field, Optics
from titerwatch.core.slim.focus import Focus
from titerwatch.core.slim.manifest import Detection, ParticleManifest
from titerwatch.core.slim.objects import Objects
from titerwatch.core.slim.results import UNCORRECTED, UNIT, FieldResult, Tally, count_labels, tally
from titerwatch.core.slim.segmentation import BIN, Slide

THUMBNAIL_SIDE = 512  # pixels, at most
THUMBNAIL_QUALITY = 60  # JPEG's, out of 100
THRESHOLD_GREYS = 32  # in a thumbnail, the grey of bare glass, and what a phase at the detection threshold adds
TEST_OUTPUTS = 500  # at most so many of the network's outputs are compared in the self-test
TEST_TOLERANCE = 2e-3  # of a probability
TEST_LOG_TOLERANCE = 0.05  # of its logarithm
LEAST_PROBABILITY = 1e-30  # below it, float32 soon runs out of digits


class PhysicalValues(NamedTuple):
    """The values of `results.COLUMNS`, each with an element for each object."""

    x: Floats  # pixels
    y: Floats
    area_um2: Floats
    dry_mass_fg: Floats
    dry_mass_density_fg_um2: Floats


class ParticleModel:
    """The `Predictor` of particle counts. The detail of each prediction is a `FieldResult`."""

    reads = Field
    batch_size = 1  # an image is large, and gains nothing from company

    def __init__(self, manifest: ParticleManifest, graph: Graph) -> None:
        self.manifest = manifest
        self.sha256 = graph.sha256
        self.inputs = ["image"]
        self.grouping = Singly[Field]()
        cores = os.cpu_count() or 1
        threads = cores if manifest.detection.method == "unet" else 1
        self._session = open_session(graph.content, threads, for_images=True)
        self._graph_input = self._session.get_inputs()[0].name
        self._detector = Detector(manifest.detection, self.network)
        self._estimator = CountEstimator(manifest.counting) if manifest.counting else None

    @property
    def units(self) -> dict[str, str]:
        """Each class's unit, which is a count per field."""
        return dict.fromkeys(self.manifest.classes, UNIT)

    def predict(self, fields: Sequence[Field]) -> list[FieldResult]:
        """Return each field's particles and counts, with the verdict on them."""
        return list(_field_results(predict_all(self, fields)))

    def predict_batch(self, bundles: Sequence[Bundle[Field]]) -> list[Prediction]:
        """Return a prediction for each bundle, which is one field."""
        predictions = []
        for bundle in bundles:
            [field] = bundle.items
            field_result = self._count(field)
            predictions.append(Prediction(field_result.results(field.role), detail=field_result))
        return predictions

    def totals(self, predictions: Iterable[Prediction]) -> list[Tally]:
        """Return each specimen's totals over its good fields."""
        return tally(_field_results(predictions))

    def network(self, inputs: Picture) -> Picture:
        """Return the graph's output for the detector's inputs: the background's probability, then each class's."""
        if not len(inputs):
            return np.empty((0, 1 + len(self.manifest.classes)), np.float32)
        return np.asarray(self._session.run(None, {self._graph_input: inputs})[0])

    def self_test(self) -> None:
        """Raise an error unless the file gives the answers that the fitted model gave."""
        test = self.manifest.self_test
        phase = np.frombuffer(test.phase, "<f4").reshape(test.side, test.side).copy()
        outputs = sample_outputs(phase, self.manifest.detection, self.network)
        if not are_same_outputs(outputs, np.array(test.outputs, np.float32)):
            raise TiterwatchError("self-test failed: the file's answers are not the fitted model's")
        # Blank frames load the other kernels, so that the first real field is as quick as the rest.
        blank_frames = (np.full(phase.shape, 1000, np.uint16),) * FRAMES
        self._count(Field("self-test", blank_frames, optics={"attenuation": 3.0}))

    def _count(self, field: Field) -> FieldResult:
        """Return one field's particles and counts, with the verdict on them."""
        manifest = self.manifest
        optics = manifest.optics.of(field)
        phase, doubts = quality.phase_of(field, optics)
        uncounted = _uncounted(field, optics, manifest.classes, doubts)
        if phase is None:
            return uncounted
        detected = self._detector.find(phase)
        focus = self._detector.focus(detected)
        particles = self._detector.detect(detected, focus.blur)
        table = np.column_stack([*physical_values(particles.objects, optics), particles.probabilities]).astype("<f4")

        if field.is_slice:
            doubts.append(Doubt("uncertain", "one slice of a z-stack, not a field of its own"))
        doubts += quality.scale_doubts(optics, manifest.optics)
        doubts += quality.image_doubts(detected, manifest.detection, manifest.familiar)
        estimates, counting_doubts = self._estimate(detected, particles, focus)
        doubts += counting_doubts
        grade, reasons = verdict(quality.crowding_doubts(detected, manifest.familiar) + doubts)
        counts = {name: estimate.whole for name, estimate in estimates.items()}
        return msgspec.structs.replace(
            uncounted,
            quality=grade,
            reasons=reasons,
            sound=grade != "bad" and all(doubt == UNCORRECTED for doubt in doubts),
            counts=counts or count_labels(table, manifest.classes),
            estimates=estimates,
            packed=table.tobytes(),
            thumbnail=_thumbnail(detected.slide, manifest.detection.threshold),
        )

    def _estimate(
        self, detected: Segmented, particles: Particles, focus: Focus
    ) -> tuple[dict[str, Estimate], list[Doubt]]:
        """Return each class's number on the slide, and any doubt about it. A model of format 1 can estimate none."""
        detection, texture = self.manifest.detection, self.manifest.familiar.texture
        if not (self._estimator and detection.focus and texture):
            return {}, [UNCORRECTED]
        scale = quality.scale_error(detected, detection.threshold, texture)
        doubts = quality.focus_doubts(focus, detection.focus) + quality.texture_doubts(scale)
        estimates = self._estimator.estimate(detected.objects, particles.shares, focus, scale.apparent)
        by_class = dict(zip(self.manifest.classes, estimates, strict=True))
        return by_class, doubts or quality.confusion_doubts(by_class, len(particles.shares))


def sample_outputs(phase: Picture, detection: Detection, network: Network) -> Picture:
    """Return a few hundred of the network's outputs for this image."""
    detector = Detector(detection, network)
    detected = detector.find(phase)
    scores = detector.scores(detected, detector.focus(detected).blur).ravel()
    return scores[:: len(scores) // TEST_OUTPUTS + 1]


def are_same_outputs(found: Picture, expected: Picture) -> bool:
    """Return whether two runs gave the same probabilities, but for rounding.

    A network that is sure of itself gives nearly 0 or 1 even with other weights. Their logarithms still tell.
    """
    if found.shape != expected.shape or not np.allclose(found, expected, rtol=0, atol=TEST_TOLERANCE):
        return False
    found_logs, expected_logs = (np.log(np.maximum(outputs, LEAST_PROBABILITY)) for outputs in (found, expected))
    return np.allclose(found_logs, expected_logs, rtol=0, atol=TEST_LOG_TOLERANCE)


def physical_values(objects: Objects, optics: Optics) -> PhysicalValues:
    """Return each object's place, area, dry mass and dry mass for its area."""
    area = objects.area * optics.pixel_um2
    mass = objects.integral * optics.femtograms
    return PhysicalValues(objects.x, objects.y, area_um2=area, dry_mass_fg=mass, dry_mass_density_fg_um2=mass / area)


def _field_results(predictions: Iterable[Prediction]) -> Iterator[FieldResult]:
    """Yield the detail of each of a particle model's predictions."""
    for prediction in predictions:
        assert isinstance(prediction.detail, FieldResult)
        yield prediction.detail


def _uncounted(field: Field, optics: Optics, classes: Sequence[str], doubts: Sequence[Doubt]) -> FieldResult:
    """Return a field's result as it stands before anything is counted: bad, with only its names and its size."""
    height, width = field.shape
    return FieldResult(
        sample=field.sample,
        specimen=field.specimen,
        width=width,
        height=height,
        area_mm2=height * width / 1e6 * optics.pixel_um2,
        quality="bad",
        reasons=verdict(doubts).reasons,
        sound=False,
        counts=dict.fromkeys(classes),
    )


def _thumbnail(slide: Slide, threshold: float) -> bytes:
    """Return a small JPEG of the phase above the glass, on a grey scale that the detection threshold sets."""
    is_small = max(slide.phase.shape) < BIN * THUMBNAIL_SIDE / 2
    picture = slide.flattened() if is_small else slide.relief
    scale = THUMBNAIL_SIDE / max(picture.shape)
    if scale < 1:
        width_and_height = [max(1, round(scale * side)) for side in picture.shape[::-1]]
        picture = np.asarray(cv2.resize(picture, width_and_height, interpolation=cv2.INTER_AREA), np.float32)
    grey = cv2.convertScaleAbs(np.maximum(picture, -threshold), alpha=THRESHOLD_GREYS / threshold, beta=THRESHOLD_GREYS)
    _, jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, THUMBNAIL_QUALITY])
    return jpeg.tobytes()
