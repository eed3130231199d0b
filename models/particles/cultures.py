"""Fields of pure cultures, and which of their objects the stain marks as virus."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from titerwatch.core.arrays import Floats, Integers, Picture
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.slim.detection import Found, find
from titerwatch.core.slim.objects import measure
from titerwatch.core.slim.segmentation import Slide, highest_in_objects, label, survey
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.listing import is_temporary
from titerwatch.models.particles.images import images_in, read_phase, read_stack

MAX_SHIFT = 32  # pixels between the two cameras
MIN_MATCH = 0.1  # correlation of the two images, once registered
STAIN_SIGMAS, STAIN_SHARE = 6.0, 0.1  # above the noise, and of the bright objects' glow
HELD_OUT_SHARE = 0.2
_MISMATCH = (
    f"it does not show the particles of {{}} within a shift of {MAX_SHIFT} pixels; "
    "check that they are the same field, and remove empty ones"
)
_STAIN = re.compile(r"[_. -]?(?<![a-z])(fluor\w*?|m?fl|stain)(?![a-z])", re.I)
_PHASE = re.compile(r"[_. -]?(?<![a-z])(phase|m?slim|(?:m|frame_?)[0-3])(?![a-z0-9])", re.I)


class Pair(NamedTuple):
    virus: int  # from 1; 0 is for the background and its debris
    phase: Path
    fluorescence: Path


class Annotated(NamedTuple):
    """A field's objects and their classes, as the stain shows them."""

    found: Found
    classes: Integers
    unseen: Floats  # x and y of stained spots that have no object in the phase image


def find_cultures(folder: Path) -> dict[str, list[Path]]:
    """The images in each subfolder, by the subfolder's name."""
    if not folder.is_dir():
        raise TiterwatchError(f"{folder}: give a folder that has one subfolder for each virus")
    subfolders = sorted(one for one in folder.iterdir() if one.is_dir() and not is_temporary(one.name))
    images = {one.name: images_in(one) for one in subfolders}
    if not any(images.values()):
        raise TiterwatchError(f"{folder}: it needs one subfolder of TIFF images for each virus")
    return {name: files for name, files in images.items() if files}


def is_fluorescence(path: Path) -> bool:
    return bool(_STAIN.search(path.stem))


def pair_up(virus: int, files: list[Path]) -> list[Pair]:
    """A field's two images have the same name but for words such as `phase` and `fluor`."""
    fields: dict[tuple[Path, str], list[Path]] = {}
    for file in files:
        name = _PHASE.sub("", _STAIN.sub("", file.stem)).strip("_. -").lower()
        fields.setdefault((file.parent, name), []).append(file)
    for images in fields.values():
        if sorted(map(is_fluorescence, images)) != [False, True]:
            raise TiterwatchError(
                f"{images[0]}: each field needs one phase image and one fluorescence image, "
                "named like f01_phase.tif and f01_fluor.tif"
            )
    return [Pair(virus, *sorted(images, key=is_fluorescence)) for images in fields.values()]


def split(pairs: list[Pair], rng: np.random.Generator) -> tuple[list[Pair], list[Pair]]:
    """Hold out whole fields of one virus, before anything is cut from them."""
    if len(pairs) < 2:
        raise TiterwatchError(f"{pairs[0].phase.parent}: it has one field, and validation needs a second")
    held = set(rng.permutation(len(pairs))[: math.ceil(HELD_OUT_SHARE * len(pairs))].tolist())
    return [one for n, one in enumerate(pairs) if n not in held], [one for n, one in enumerate(pairs) if n in held]


def annotate(pair: Pair, settings: ReadSettings, threshold: float) -> Annotated:
    found = find(survey(read_phase(pair.phase, settings)[0]), threshold)
    slide, labels, count = found.slide, found.labels, len(found.objects.x)
    glow = survey(_registered(pair, slide))
    brightest = highest_in_objects(glow.relief, labels, count)
    level = max(STAIN_SIGMAS * glow.roughness, STAIN_SHARE * float(np.quantile(brightest, 0.9)) if count else 0.0)
    spots, spot_count = label(glow.relief > level)
    places = measure(glow, spots, spot_count, level)
    has_object = np.isin(np.arange(1, spot_count + 1), spots[labels > 0])
    unseen = np.column_stack([places.x, places.y])[~has_object]
    if len(unseen) > spot_count / 2:
        raise TiterwatchError(f"{pair.fluorescence}: {_MISMATCH.format(pair.phase.name)}")
    return Annotated(found, np.where(brightest > level, pair.virus, 0), unseen)


def _registered(pair: Pair, slide: Slide) -> Picture:
    """The fluorescence image, shifted by whole pixels to where it best matches the phase."""
    glow = read_stack(pair.fluorescence).planes[0].astype(np.float32)
    if glow.shape != slide.phase.shape:
        raise TiterwatchError(f"{pair.fluorescence}: its size differs from that of {pair.phase.name}")
    padded = np.pad(survey(glow).flattened(), MAX_SHIFT)
    _, match, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(padded, slide.flattened(), cv2.TM_CCOEFF_NORMED))
    if not match > MIN_MATCH:
        raise TiterwatchError(f"{pair.fluorescence}: {_MISMATCH.format(pair.phase.name)}")
    padded = np.pad(glow, MAX_SHIFT, "reflect")
    return np.ascontiguousarray(padded[y : y + glow.shape[0], x : x + glow.shape[1]], np.float32)
