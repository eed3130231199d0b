"""What a particle model's file says about itself."""

from typing import Literal

import msgspec

from titerwatch.core.slim.field import Optics


class Detection(msgspec.Struct, frozen=True):
    """How a phase image becomes the graph's input. Its arithmetic is part of the model format."""

    method: Literal["shapes", "unet"]
    threshold: float  # radians above the background
    spot: float  # the mean focus of the training fields, as a spot's variance in pixels²
    spots: tuple[float, float]  # their least and greatest


class Familiar(msgspec.Struct, frozen=True):
    """What the training fields looked like."""

    roughness: tuple[float, float]
    coverage: float  # the most crowded one's
    centres: list[list[float]]  # of each class's traits, debris included
    whiteners: list[list[list[float]]]  # turn a difference from that centre into standard deviations
    distance: float  # an object further than this from every centre is strange


class ClassScore(msgspec.Struct, frozen=True):
    """On held-out fields, one class against the rest. Missed and false particles count against it."""

    auc: float | None  # None where there was nothing to tell it from
    precision: float
    recall: float
    particles: int


class ImageTest(msgspec.Struct, frozen=True):
    side: int
    phase: bytes  # little-endian float32
    outputs: list[float]  # a thinned sample of what the fitted model made of it


class ParticleManifest(msgspec.Struct, frozen=True, tag_field="task", tag="particles"):
    classes: list[str]  # the graph gives the background's probability, then these
    optics: Optics
    detection: Detection
    familiar: Familiar
    validation: list[ClassScore]
    training_sha256: str
    self_test: ImageTest
