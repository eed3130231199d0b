"""Calibrations as one model file."""

from collections.abc import Sequence

from titerwatch.core.concentration import ConcentrationModel
from titerwatch.core.manifest import ConcentrationManifest, Head, SelfTest, View
from titerwatch.core.model_file import metadata_for, model_from_bytes
from titerwatch.core.recipe import axis_after
from titerwatch.export.graph import Graph
from titerwatch.export.parts import add_domain, add_part
from titerwatch.models.calibration import Calibration
from titerwatch.models.dataset import Dataset

INPUT = "spectrum"


def export_concentration(data: Dataset, calibrations: Sequence[Calibration]) -> bytes:
    """Return the file's content, once it has given the fitted models' answers for every training spectrum."""
    graph, heads, expected = Graph(), [], {}
    views = {recipe: f"view{number}" for number, recipe in enumerate(dict.fromkeys(one.recipe for one in calibrations))}
    for recipe, name in views.items():
        graph.input(name, len(axis_after(recipe, data.axis)))
    for number, one in enumerate(calibrations):
        rows, output = views[one.recipe], f"head{number}"
        columns = add_part(graph, one.part, rows, len(one.domain.mean)), *add_domain(graph, one.domain, rows)
        graph.output(output, graph.node("Concat", *columns, axis=1), len(columns))
        heads.append(Head(one.analyte, one.unit, one.method, output, rows, one.limits, one.validation))
        expected[output] = one.evaluate(data.rows, data.axis)

    probes = [0, len(data.rows) - 1]
    manifest = ConcentrationManifest(
        inputs={INPUT: data.spectra},
        views={name: View(INPUT, recipe) for recipe, name in views.items()},
        heads=heads,
        training_sha256=data.sha256(),
        self_test=SelfTest(
            {INPUT: data.rows[probes].tolist()}, {name: rows[probes].tolist() for name, rows in expected.items()}
        ),
    )
    content = graph.serialise(metadata_for(manifest))
    model = model_from_bytes(content)
    assert isinstance(model, ConcentrationModel)
    model.verify({INPUT: data.rows}, expected)
    return content
