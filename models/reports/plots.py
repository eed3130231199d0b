"""Plots that any model of spectra has."""

from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from titerwatch.core.arrays import Floats
from titerwatch.models.fitting.bands import Bands
from titerwatch.models.fitting.components import principal_components
from titerwatch.models.fitting.recipes import published
from titerwatch.models.fitting.views import Views
from titerwatch.models.reports.figures import new_figure

BLUE, RED, ORANGE, GREY = "#1f6fb2", "#c0392b", "#d9822b", "#8a96a3"
_COLOUR_SCALE = colormaps["viridis"].with_extremes(bad=GREY)


def draw_bands(axes: Axes, bands: Bands, output: int) -> None:
    """Draw each window's share of one output's importance as a bar, over the median spectrum."""
    start, stop = bands.edges.T
    shares, height = 100 * bands.shares[:, output], bands.typical - bands.typical.min()
    least_width = 0.5 * (stop[-1] - start[0]) / len(start)  # so that a window of one channel still shows
    axes.bar(
        (start + stop) / 2, shares, (stop - start).clip(min=least_width), color=BLUE, label="what the model leans on"
    )
    axes.plot(
        bands.axis,
        height / (height.max() or 1) * max(shares.max(), 1),
        color=GREY,
        linewidth=1,
        label="median spectrum",
    )
    axes.set(xlabel=f"{bands.input}: position on the axis")
    axes.set(ylabel="Importance, %")
    axes.legend()


def bands_figure(bands: Sequence[Bands], output: int) -> Figure:
    """Return a figure of one output's important bands, with a row for each instrument."""
    figure = new_figure(10, 2.2 * len(bands))
    for axes, instrument in zip(figure.subplots(len(bands), squeeze=False).flat, bands, strict=True):
        draw_bands(axes, instrument, output)
    return figure


def scores_figure(views: Views, colours: Floats, label: str) -> Figure:
    """Return a figure of each instrument's first four principal components, with a colour for each sample.

    A sample whose colour is NaN is grey.
    """
    figure = new_figure(10, 3.6 * len(views.inputs))
    for pair, view in zip(figure.subplots(len(views.inputs), 2, squeeze=False), published(views), strict=True):
        rows = views[view]
        mean, loadings, spread = principal_components(rows, 4)
        scores, shares = (rows - mean) @ loadings, spread**2 / rows.var(axis=0, ddof=1).sum()
        for axes, first in zip(pair, (0, 2), strict=True):
            x, y = (min(component, len(spread) - 1) for component in (first, first + 1))
            points = axes.scatter(scores[:, x], scores[:, y], 14, colours, cmap=_COLOUR_SCALE, plotnonfinite=True)
            axes.set(title=view.input, xlabel=f"PC {x + 1} ({shares[x]:.0%})", ylabel=f"PC {y + 1} ({shares[y]:.0%})")
        figure.colorbar(points, ax=pair, label=label)
    return figure
