"""Richardson-Lucy deconvolution with total-variation regularisation (Dey et al. 2006)."""

from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage, optimize

from titerwatch.core.arrays import Floats, Picture
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.slim.detection import Found, find
from titerwatch.core.slim.segmentation import THRESHOLD_SIGMAS, survey
from titerwatch.drivers.settings import ReadSettings
from titerwatch.models.analyses.saving import as_csv, as_ome_tiff, save
from titerwatch.models.particles.images import read_phase
from titerwatch.models.reports.figures import as_png, new_figure

RADIUS = 8  # of the patch that a spot is fitted in
LEAST_CONTRAST = 4.0  # times the threshold; a dim spot's width is mostly noise
SHOWN, SHOWN_RADIUS = 6, 20


def deconvolve(image: Path, out: Path, settings: ReadSettings, iterations: int, smoothness: float) -> list[Path]:
    phase, optics = read_phase(image, settings)
    slide = survey(phase)
    threshold = max(THRESHOLD_SIGMAS * slide.roughness, 1e-4)
    found, flat = find(slide, threshold), slide.flattened()
    spots = _fit_spots(found, flat, threshold)
    if not spots:
        raise TiterwatchError(f"{image}: it has no bright spot from which to take the point spread function")
    sigma, x, y = min(spots)
    # The method needs a positive image. A small phase is linear in the object, so a pedestal does no harm.
    pedestal = np.float32(threshold)
    sharp = (
        richardson_lucy(np.maximum(flat + pedestal, pedestal / 100), gaussian(sigma), iterations, smoothness) - pedestal
    )
    width_nm = 2 * np.sqrt(2 * np.log(2)) * sigma * optics.pixel_nm
    psf = as_csv(["x", "y", "sigma_px", "fwhm_nm"], [[x, y, sigma, float(width_nm)]])
    files = {"deconvolved.ome.tif": as_ome_tiff(sharp, optics.pixel_nm), "psf.csv": psf}
    return save(
        out,
        {
            f"{image.stem}-{name}": content
            for name, content in (files | {"deconvolved.png": _figure(found, flat, sharp)}).items()
        },
    )


def gaussian(sigma: float) -> Picture:
    """One direction of the point spread function."""
    return np.asarray(cv2.getGaussianKernel(2 * int(4 * sigma + 1) + 1, sigma, cv2.CV_32F), np.float32)


def richardson_lucy(observed: Picture, taps: Picture, iterations: int, smoothness: float) -> Picture:
    """`taps` is the symmetric, separable point spread function."""

    def blur(picture: Picture) -> Picture:
        return np.asarray(cv2.sepFilter2D(picture, -1, taps, taps, borderType=cv2.BORDER_REFLECT), np.float32)

    estimate = np.full_like(observed, observed.mean())
    for _ in range(iterations):
        estimate *= blur(observed / blur(estimate)) / (1 - smoothness * _curvature(estimate))
    return estimate


def _curvature(picture: Picture) -> Picture:
    """The divergence of the gradient's direction, from forward and then backward differences."""
    down, across = np.diff(picture, axis=0, append=picture[-1:]), np.diff(picture, axis=1, append=picture[:, -1:])
    length, zero = np.sqrt(down * down + across * across) + np.float32(1e-12), np.float32(0)
    return np.diff(down / length, axis=0, prepend=zero) + np.diff(across / length, axis=1, prepend=zero)


def _fit_spots(found: Found, flat: Picture, threshold: float) -> list[tuple[float, float, float]]:
    """Width, x and y of a round Gaussian on each of the most compact bright objects. A fit leaves the noise out."""
    objects, (rows, columns) = found.objects, flat.shape
    inside = (
        (np.minimum(objects.x, objects.y) > RADIUS)
        & (objects.x < columns - RADIUS - 1)
        & (objects.y < rows - RADIUS - 1)
    )
    bright = np.flatnonzero(inside & (objects.peak > LEAST_CONTRAST * threshold))
    down, across = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]

    def misfit(guess: Floats, patch: Picture) -> Floats:
        sigma, x, y, height, floor = guess
        return np.ravel(height * np.exp(-((across - x) ** 2 + (down - y) ** 2) / (2 * sigma**2)) + floor - patch)

    spots = []
    for number in bright[np.argsort(objects.length[bright])][:20]:
        x, y = round(objects.x[number]), round(objects.y[number])
        fit = optimize.least_squares(misfit, [2, 0, 0, objects.peak[number], 0], args=(flat[y + down, x + across],)).x
        spots.append((abs(float(fit[0])), x + float(fit[1]), y + float(fit[2])))
    return [spot for spot in spots if spot[0] > 0.7]  # anything narrower is a hot pixel


def _figure(found: Found, before: Picture, after: Picture) -> bytes:
    largest = np.argsort(-found.objects.area)[:SHOWN]
    figure = new_figure(1.8 * len(largest) + 1, 3.8)
    offsets = np.mgrid[-SHOWN_RADIUS : SHOWN_RADIUS + 1, -SHOWN_RADIUS : SHOWN_RADIUS + 1]
    for row, picture, title in zip(
        figure.subplots(2, len(largest), squeeze=False), (before, after), ("phase", "deconvolved"), strict=True
    ):
        for axes, x, y in zip(row, found.objects.x[largest].round(), found.objects.y[largest].round(), strict=True):
            axes.imshow(
                ndimage.map_coordinates(picture, [y + offsets[0], x + offsets[1]], order=0), cmap="magma", vmin=0
            )
            axes.set(xticks=[], yticks=[], xlabel=f"x {x:.0f}, y {y:.0f}")
        row[0].set_ylabel(title)
    return as_png(figure)
