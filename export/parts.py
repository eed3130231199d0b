"""Each kind of fitted part, as ONNX nodes."""

import logging
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from titerwatch.export.graph import OPSETS, Graph
from titerwatch.models.domain import Domain
from titerwatch.models.parts import Estimator, Linear, Network, Part

if TYPE_CHECKING:
    import torch


def add_part(graph: Graph, part: Part, rows: str, channels: int) -> str:
    """Return a tensor of shape (spectra, 1)."""
    match part:
        case Linear(coefficients, intercept):
            product = graph.node("MatMul", rows, graph.constant(coefficients[:, None]))
            return graph.node("Add", product, graph.constant(intercept))
        case Estimator(regressor):
            return graph.graft(_from_scikit_learn(regressor, channels), rows)
        case Network(module):
            return graph.graft(from_torch(module, (channels,)), rows)


def add_domain(graph: Graph, domain: Domain, rows: str) -> tuple[str, str]:
    """Return T² and Q, each of shape (spectra, 1)."""
    loadings, across = graph.constant(domain.loadings.T), graph.constant(np.array([1], dtype=np.int64))
    centred = graph.node("Sub", rows, graph.constant(domain.mean))
    scores = graph.node("Gemm", centred, loadings, transB=1)
    residual = graph.node("Sub", centred, graph.node("MatMul", scores, loadings))
    standardised = graph.node("Div", scores, graph.constant(domain.spread))
    return graph.node("ReduceSumSquare", standardised, across), graph.node("ReduceSumSquare", residual, across)


def _from_scikit_learn(estimator: Any, channels: int) -> onnx.ModelProto:
    import skl2onnx

    model: onnx.ModelProto = skl2onnx.to_onnx(estimator, np.zeros((1, channels), np.float32), target_opset=OPSETS)
    return model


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
