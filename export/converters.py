"""The parts that other libraries fit, through those libraries' own converters."""

import logging
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from titerwatch.export.graph import OPSETS
from titerwatch.export.tracing import Tensor
from titerwatch.models.parts import run_estimator, run_network

if TYPE_CHECKING:
    import torch


@run_estimator.register(Tensor)
def _graft_estimator(rows: Any, estimator: Any) -> Any:
    import skl2onnx

    options = {"zipmap": False} if hasattr(estimator, "predict_proba") else None
    example = np.zeros((1, rows.width), np.float32)
    model = skl2onnx.to_onnx(estimator, example, target_opset=OPSETS, options=options)
    return Tensor(rows.graph, rows.graph.graft(model, rows.name), run_estimator(example, estimator).shape[1])


@run_network.register(Tensor)
def _graft_network(rows: Any, module: Any) -> Any:
    width = run_network(np.zeros((1, rows.width)), module).shape[1]
    return Tensor(rows.graph, rows.graph.graft(from_torch(module, (rows.width,)), rows.name), width)


def from_torch(module: "torch.nn.Module", shape: tuple[int, ...]) -> onnx.ModelProto:
    """Convert a module that takes any number of inputs of `shape`; if they are images, of any multiple of 8 in size."""
    import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    free = {0: torch.export.Dim.DYNAMIC} | dict.fromkeys(range(2, len(shape) + 1), torch.export.Dim.AUTO)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's own, about its internals
        example = torch.zeros(2, *shape)
        program = torch.onnx.export(module, (example,), dynamic_shapes=(free,), opset_version=OPSETS[""], verbose=False)
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node):  # the exporter records the trainer's file paths here
        del part.metadata_props[:]
    return model
