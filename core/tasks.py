"""The tasks that a trained model can be for. To add one, give it a folder in `core` and a line in `TASKS`.

An assay is a task too, but has no graph: `model_file` knows its file by that.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from titerwatch.core.concentration.manifest import ConcentrationManifest
from titerwatch.core.concentration.model import ConcentrationModel
from titerwatch.core.graph.runtime import Graph
from titerwatch.core.predictor import Predictor
from titerwatch.core.screening.manifest import ClassManifest
from titerwatch.core.screening.model import ClassModel
from titerwatch.core.slim.manifest import ParticleManifest
from titerwatch.core.slim.model import ParticleModel


class Task(NamedTuple):
    """How to load the model files of one task."""

    manifest: type[msgspec.Struct]  # tagged with the task's name, in the field `task`
    predictor: Callable[[Any, Graph], Predictor]  # takes such a manifest, and the file's graph

    @property
    def name(self) -> str:
        """The name that a model file states."""
        return str(self.manifest.__struct_config__.tag)


TASKS = [
    Task(ConcentrationManifest, ConcentrationModel),
    Task(ClassManifest, ClassModel),
    Task(ParticleManifest, ParticleModel),
]
