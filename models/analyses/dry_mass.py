"""Do pure cultures differ in their particles' dry-mass density? Kruskal-Wallis tests, as in Goswami et al. (2021)."""

from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.slim.detection import find
from titerwatch.core.slim.model import physical
from titerwatch.core.slim.results import COLUMNS
from titerwatch.core.slim.segmentation import THRESHOLD_SIGMAS, survey
from titerwatch.drivers.settings import ReadSettings
from titerwatch.models.analyses.saving import as_csv, save
from titerwatch.models.particles.cultures import annotate, find_cultures, is_fluorescence, pair_up
from titerwatch.models.particles.images import read_phase
from titerwatch.models.reports.figures import as_png, new_figure

FEWEST_PARTICLES = 5


class Comparison(NamedTuple):
    cultures: str
    particles: int
    h: float
    p: float
    p_holm: float | None  # corrected for the number of pairs
    p_by_field: float | None  # on each field's median; particles of one field share its focus, so `p` flatters


def compare_mass(folder: Path, out: Path, settings: ReadSettings) -> tuple[list[Comparison], list[Path]]:
    cultures = find_cultures(folder)
    if len(cultures) < 2:
        raise TiterwatchError(f"{folder}: a comparison needs at least two subfolders")
    images = [file for files in cultures.values() for file in files if not is_fluorescence(file)]
    roughness = float(np.median([survey(read_phase(file, settings)[0]).roughness for file in images]))
    tables = {
        name: _measure(files, settings, max(THRESHOLD_SIGMAS * roughness, 1e-4)) for name, files in cultures.items()
    }
    densities = {name: [table[:, -1] for table in fields.values() if len(table)] for name, fields in tables.items()}
    for name, fields in densities.items():
        if sum(map(len, fields)) < FEWEST_PARTICLES:
            raise TiterwatchError(f"{folder / name}: fewer than {FEWEST_PARTICLES} particles were found")
    comparisons = kruskal_wallis(densities)
    rows = (
        [name, file.name, *row] for name, of in tables.items() for file, table in of.items() for row in table.tolist()
    )
    files = {
        "particles.csv": as_csv(["culture", "field", *COLUMNS], rows),
        "kruskal-wallis.csv": as_csv(Comparison._fields, comparisons),
        "dry-mass-density.png": _figure({name: np.concatenate(fields) for name, fields in densities.items()}),
    }
    return comparisons, save(out, files)


def kruskal_wallis(densities: dict[str, list[Floats]]) -> list[Comparison]:
    """All cultures together, then each pair. A culture is its fields' values."""

    def compare(names: tuple[str, ...]) -> Comparison:
        particles = [np.concatenate(densities[name]) for name in names]
        medians = [[np.median(field) for field in densities[name]] for name in names]
        by_field = float(stats.kruskal(*medians).pvalue) if min(map(len, medians)) > 1 else None
        h, p = stats.kruskal(*particles)
        return Comparison(" vs ".join(names), sum(map(len, particles)), float(h), float(p), None, by_field)

    pairs = sorted(map(compare, combinations(densities, 2)), key=lambda pair: pair.p)
    holm = np.maximum.accumulate([min(1.0, (len(pairs) - rank) * pair.p) for rank, pair in enumerate(pairs)])
    together = [compare(tuple(densities))] if len(densities) > 2 else []
    return together + [pair._replace(p_holm=p) for pair, p in zip(pairs, holm.tolist(), strict=True)]


def _measure(files: list[Path], settings: ReadSettings, threshold: float) -> dict[Path, Floats]:
    """Each field's particles. Where there are fluorescence images, unstained debris is left out."""
    pairs = {pair.phase: pair for pair in pair_up(1, files)} if any(map(is_fluorescence, files)) else {}
    tables = {}
    for file in pairs or files:
        phase, optics = read_phase(file, settings)
        if pairs:
            found, classes, _ = annotate(pairs[file], settings, threshold)
            tables[file] = np.column_stack(physical(found.objects, optics))[classes > 0]
        else:
            tables[file] = np.column_stack(physical(find(survey(phase), threshold).objects, optics))
    return tables


def _figure(densities: dict[str, Floats]) -> bytes:
    histogram, boxes = (figure := new_figure(10, 4)).subplots(1, 2)
    label = "dry-mass density (fg/µm²)"
    edges = np.histogram_bin_edges(np.concatenate(list(densities.values())), 50)
    for name, values in densities.items():
        histogram.hist(values, edges, histtype="step", density=True, label=f"{name} ({len(values)})")
    histogram.set(xlabel=label, ylabel="probability density")
    histogram.legend()
    boxes.boxplot(list(densities.values()), tick_labels=list(densities))
    boxes.set(ylabel=label)
    return as_png(figure)
