"""The particle task: from folders of pure cultures to a trained model that counts each virus."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.model_file import metadata_for, model_from_bytes
from titerwatch.core.slim.manifest import ImageTest, ParticleManifest
from titerwatch.core.slim.model import ParticleModel, are_same_outputs, sample_outputs
from titerwatch.drivers.settings import OpticsSettings, ReadSettings
from titerwatch.models.choices import Choices
from titerwatch.models.contract import NetworkGraph, Task, Trained
from titerwatch.models.data.notes import Notes
from titerwatch.models.job import Job
from titerwatch.models.outcome import Outcome
from titerwatch.models.particles.methods import particle_method
from titerwatch.models.particles.report import render_report
from titerwatch.models.particles.training import ParticleFit, fit_particles
from titerwatch.models.progress import Advance

TEST_SIDE = 128  # pixels of the image that the file keeps for its self-test


class Cultures(NamedTuple):
    """A folder with a subfolder of images for each virus, and how to read them."""

    folder: Path
    settings: ReadSettings


def load(job: Job) -> Cultures:
    """Return where the job's images are. They are too large to hold, so training reads them one by one."""
    folder, *others = job.data.files
    if others or not isinstance(folder, str | Path):
        raise TiterwatchError("--task particles takes one folder, which has a subfolder for each virus")
    return Cultures(Path(folder), job.data.settings)


def train(cultures: Cultures, choices: Choices, advance: Advance) -> Trained:
    """Fit a model of the cultures, and score it on held-out fields."""
    return assemble(fit_cultures(cultures, choices, advance))


def fit_cultures(cultures: Cultures, choices: Choices, advance: Advance) -> ParticleFit:
    """Return the chosen method's fit."""
    method = particle_method(choices.method)
    epochs = choices.epochs or method.EPOCHS
    return fit_particles(cultures.folder, method, cultures.settings, epochs, choices.seed, lambda: advance(1 / epochs))


def assemble(fit: ParticleFit) -> Trained:
    """Return the trained model of a fit."""
    graph = NetworkGraph(
        module=fit.network.module,
        input_shape=fit.network.example.shape[1:],
        metadata=metadata_for(_manifest(fit)),
        is_reproduced_by=partial(_is_reproduced, fit),
    )
    scores = [
        {"target": name, "method": fit.detection.method, **asdict(score)}
        for name, score in zip(fit.classes, fit.outcomes.scores(), strict=True)
    ]
    return Trained(graph, partial(render_report, fit), Outcome(scores, Notes(assumed=list(fit.notes))))


def _manifest(fit: ParticleFit) -> ParticleManifest:
    """Return the manifest, whose self-test is the fullest corner of a held-out mixed image."""
    corners = (image[:TEST_SIDE, :TEST_SIDE] for image in fit.mixed)
    fullest = np.ascontiguousarray(max(corners, key=lambda corner: corner.sum()))
    expected = sample_outputs(fullest, fit.detection, fit.network)
    return ParticleManifest(
        classes=fit.classes,
        optics=fit.optics,
        detection=fit.detection,
        familiar=fit.familiar,
        validation=fit.outcomes.scores(),
        training_sha256=fit.sha256,
        self_test=ImageTest(TEST_SIDE, fullest.astype("<f4").tobytes(), expected.tolist()),
        counting=fit.counting,
    )


def _is_reproduced(fit: ParticleFit, content: bytes) -> bool:
    """Return whether a model file gives the fitted network's answers on every held-out mixed image."""
    model = model_from_bytes(content)
    assert isinstance(model, ParticleModel)
    for image in fit.mixed:
        exported = sample_outputs(image, fit.detection, model.network)
        fitted = sample_outputs(image, fit.detection, fit.network)
        if not are_same_outputs(exported, fitted):
            return False
    return True


PARTICLES = Task({"epochs", *OpticsSettings.model_fields}, load, train)
