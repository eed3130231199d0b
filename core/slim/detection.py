"""From a slide to particles with class probabilities, by either method. `Network` is the graph or the fitted module."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Labels, Picture
from titerwatch.core.slim.manifest import Detection
from titerwatch.core.slim.objects import Objects, measure
from titerwatch.core.slim.segmentation import Slide, highest_in_bins, label
from titerwatch.core.slim.shapes import Crops

Network = Callable[[Picture], Picture]
FOCUS_LEEWAY = 0.3  # pixels² beyond the training fields' focus that are still corrected
FOCUS_PRIOR = 20  # objects that it takes to half believe a field's own focus
# The U-Net sees at most 58 pixels to each side, so tiles with this margin give what the whole image would.
TILE, MARGIN, STRIDE = 640, 64, 8
LEAST_PIXELS = 12
LONGEST = 14.0  # as a standard deviation: anything longer would not have fitted a training cut


class Found(NamedTuple):
    """Everything that stands out from the glass, virus or not."""

    slide: Slide
    labels: Labels
    objects: Objects
    crops: Crops
    spot: float | None


def find(slide: Slide, threshold: float) -> Found:
    labels, count = label(slide.relief > threshold)
    objects = measure(slide, labels, count, threshold)
    crops = Crops(slide, objects)
    return Found(slide, labels, objects, crops, crops.spot())


def detect(found: Found, detection: Detection, network: Network) -> tuple[Objects, Floats]:
    """Return the particles, and for each the classes' probabilities given that it is a virus."""
    objects, scores = found.objects, network_scores(found, detection, network)
    if detection.method == "unet":
        objects, scores = _average_components(found.slide, scores, detection.threshold)
    is_virus = (scores[:, 0] < 0.5) & (objects.length < LONGEST)
    classes = scores[is_virus, 1:].astype(np.float64)
    return Objects(*(column[is_virus] for column in objects)), classes / classes.sum(axis=1, keepdims=True)


def network_scores(found: Found, detection: Detection, network: Network) -> Picture:
    """Probabilities with the background's first: (objects, classes), or from the U-Net (classes, rows, columns)."""
    if detection.method == "unet":
        return in_tiles(found.slide.flattened(), network)
    return network(found.crops.shapes(excess_blur(found.spot, len(found.objects.x), detection)))


def excess_blur(spot: float | None, objects: int, detection: Detection) -> float:
    least, most = detection.spots
    believed = min(max(spot or detection.spot, least - FOCUS_LEEWAY), most + FOCUS_LEEWAY)
    return (believed - detection.spot) * objects**2 / (objects**2 + FOCUS_PRIOR**2)


def in_tiles(image: Picture, network: Network, tile: int = TILE) -> Picture:
    rows, columns = image.shape
    image = np.pad(image, [(0, -side % STRIDE) for side in image.shape])
    scores = None
    for y, x in product(range(0, rows, tile), range(0, columns, tile)):
        top, left = max(y - MARGIN, 0), max(x - MARGIN, 0)
        piece = np.ascontiguousarray(image[top : y + tile + MARGIN, left : x + tile + MARGIN])
        answer = network(piece[None, None])[0]
        if scores is None:
            scores = np.empty((len(answer), *image.shape), np.float32)
        scores[:, y : y + tile, x : x + tile] = answer[:, y - top :, x - left :][:, :tile, :tile]
    assert scores is not None
    return scores[:, :rows, :columns]


def _average_components(slide: Slide, scores: Picture, threshold: float) -> tuple[Objects, Picture]:
    """One label a particle: the mean of its pixels' probabilities (Goswami et al. 2021)."""
    labels, count = label(scores[0] < 0.5)
    inside = labels > 0
    owners = labels[inside]
    sizes = np.bincount(owners, minlength=count + 1)
    binned = highest_in_bins(np.where(sizes[labels] >= LEAST_PIXELS, labels, 0))
    kept = np.unique(binned[binned > 0])
    sums = np.array([np.bincount(owners, plane[inside], minlength=count + 1)[kept] for plane in scores])
    renumbered = np.where(binned > 0, np.searchsorted(kept, binned) + 1, 0).astype(np.int32)
    return measure(slide, renumbered, len(kept), threshold), (sums / sizes[kept]).T.astype(np.float32)
