"""From folders of pure cultures to a fitted, validated particle model."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import torch

from titerwatch.core.arrays import Floats, Picture
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.slim import quality
from titerwatch.core.slim.detection import detect
from titerwatch.core.slim.field import Optics
from titerwatch.core.slim.manifest import Detection, Familiar
from titerwatch.core.slim.segmentation import THRESHOLD_SIGMAS, survey
from titerwatch.drivers.settings import ReadSettings
from titerwatch.models.particles.cultures import Pair, annotate, find_cultures, pair_up, split
from titerwatch.models.particles.fitting import Fitted, ParticleMethod, teach
from titerwatch.models.particles.images import read_phase
from titerwatch.models.particles.mixing import Cuts, Mixer, cut_out
from titerwatch.models.particles.scoring import Outcomes, match

FEWEST_PARTICLES = 20
STRANGE_QUANTILE = 0.99


@dataclass
class Material:
    """What is kept of a set of fields, which are too large to hold at once."""

    cuts: Cuts = field(default_factory=lambda: Cuts([], []))
    traits: list[Floats] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)
    spots: list[float] = field(default_factory=list)
    coverage: float = 0.0


@dataclass(frozen=True)
class ParticleFit:
    classes: list[str]
    optics: Optics
    detection: Detection
    familiar: Familiar
    network: Fitted
    outcomes: Outcomes
    train: list[Pair]
    held_out: list[Pair]
    mixed: list[Picture]  # from held-out fields
    sha256: str
    notes: list[str]  # what the model cannot do, for want of training data


def fit_particles(
    folder: Path, method: ParticleMethod, settings: ReadSettings, epochs: int, seed: int, on_epoch: Callable[[], object]
) -> ParticleFit:
    rng, cultures = np.random.default_rng(seed), find_cultures(folder)
    torch.manual_seed(seed)
    halves = [split(pair_up(virus, files), rng) for virus, files in enumerate(cultures.values(), start=1)]
    train, held_out = ([pair for half in side for pair in half] for side in zip(*halves, strict=True))
    optics, roughness = _survey(train + held_out, settings)
    threshold = THRESHOLD_SIGMAS * float(np.median(roughness[: len(train)]))
    taught, unseen = (_gather(pairs, settings, threshold, rng) for pairs in (train, held_out))
    for virus, name in enumerate(cultures, start=1):
        counts = [sum(cut.kind == virus for cut in side.cuts.objects) for side in (taught, unseen)]
        if counts[0] < FEWEST_PARTICLES or not counts[1]:
            raise TiterwatchError(
                f"{folder / name}: only {counts[0]} stained particles to train on and {counts[1]} to test on; "
                f"it needs {FEWEST_PARTICLES} that stand out in the phase images and fit in 48 x 48 pixels"
            )
    detection = Detection(method.NAME, threshold, float(np.mean(taught.spots)), (min(taught.spots), max(taught.spots)))
    network = teach(method.prepare(taught.cuts, unseen.cuts, 1 + len(cultures), detection, rng), epochs, on_epoch)
    fields = ((annotate(pair, settings, threshold), pair.virus) for pair in held_out)
    matches = [match(one, virus, *detect(one.found, detection, network)) for one, virus in fields]
    mixer = Mixer(unseen.cuts, rng)
    return ParticleFit(
        classes=list(cultures),
        optics=optics,
        detection=detection,
        familiar=_familiar(taught, unseen, roughness),
        network=network,
        outcomes=Outcomes(
            np.concatenate([one.true for one in matches]), np.vstack([one.probabilities for one in matches])
        ),
        train=train,
        held_out=held_out,
        mixed=[mixer.mix()[0] for _ in range(8)],
        sha256=_hash(train + held_out),
        notes=_notes(taught, len(cultures), optics),
    )


def _survey(pairs: Sequence[Pair], settings: ReadSettings) -> tuple[Optics, list[float]]:
    """The optics that all fields share, and each field's roughness."""
    shared, roughness = None, []
    for pair in pairs:
        phase, optics = read_phase(pair.phase, settings)
        shared = shared or optics
        if doubts := quality.scale_doubts(optics, shared):
            raise TiterwatchError(f"{pair.phase}: {doubts[0].reason}, as in {pairs[0].phase.name}")
        roughness.append(survey(phase).roughness)
        if not roughness[-1] > 0:
            raise TiterwatchError(f"{pair.phase}: its background is blank; train on images as they were taken")
    assert shared is not None
    return shared, roughness


def _gather(pairs: Sequence[Pair], settings: ReadSettings, threshold: float, rng: np.random.Generator) -> Material:
    material = Material()
    for pair in pairs:
        one = annotate(pair, settings, threshold)
        for kept, new in zip(material.cuts, cut_out(one, threshold, rng), strict=True):
            kept.extend(new)
        material.traits.append(one.found.objects.traits())
        material.classes += one.classes.tolist()
        material.spots += [] if one.found.spot is None else [one.found.spot]
        material.coverage = max(material.coverage, quality.coverage(one.found))
    return material


def _familiar(taught: Material, unseen: Material, roughness: list[float]) -> Familiar:
    traits, classes = np.vstack(taught.traits), np.array(taught.classes)
    groups = [traits[classes == kind] for kind in np.unique(classes) if np.sum(classes == kind) >= FEWEST_PARTICLES]
    spreads = [np.cov(group.T) + 1e-4 * np.eye(traits.shape[1]) for group in groups]
    familiar = Familiar(
        roughness=(min(roughness), max(roughness)),
        coverage=max(taught.coverage, unseen.coverage),
        centres=[group.mean(axis=0).tolist() for group in groups],
        whiteners=[np.linalg.cholesky(np.linalg.inv(spread)).tolist() for spread in spreads],
        distance=0.0,
    )
    distance = np.quantile(quality.distances(np.vstack(unseen.traits), familiar), STRANGE_QUANTILE)
    return msgspec.structs.replace(familiar, distance=float(distance))


def _notes(taught: Material, cultures: int, optics: Optics) -> list[str]:
    gaps = {
        "the cultures have almost no unstained debris, so debris may be counted as virus": taught.classes.count(0)
        < FEWEST_PARTICLES,
        "there is one culture, so any other virus of a like size will be counted as this one": cultures == 1,
        "no --attenuation was given, so camera frames will need it in `predict` or the config": optics.attenuation
        is None,
    }
    return [note for note, applies in gaps.items() if applies]


def _hash(pairs: Sequence[Pair]) -> str:
    digest = hashlib.sha256()
    for pair in sorted(pairs):
        digest.update(pair.phase.read_bytes() + pair.fluorescence.read_bytes())
    return digest.hexdigest()
