"""Open a model file: one ONNX graph, with a format number and a manifest in its metadata.

An assay has no graph, so its file is only a manifest, as JSON.
"""

import operator
from collections.abc import Mapping
from functools import reduce
from pathlib import Path

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import MANIFEST_START, model_bytes
from titerwatch.core.graph.model_format import FORMAT, migrated, read_format
from titerwatch.core.graph.runtime import open_graph
from titerwatch.core.predictor import Predictor
from titerwatch.core.tasks import TASKS

FORMAT_KEY = "titerwatch.format"
MANIFEST_KEY = "titerwatch.manifest"
_PREDICTORS = {task.manifest: task.predictor for task in TASKS}
_MANIFESTS = msgspec.json.Decoder(reduce(operator.or_, _PREDICTORS))  # the union of all, told apart by their tags


def load_model(path: Path | str) -> Predictor:
    """Return the model in a file, once it has passed its self-test."""
    content = model_bytes(path)
    try:
        return model_from_bytes(content)
    except TiterwatchError as error:
        raise TiterwatchError(f"{path}: {error}") from error


def model_from_bytes(content: bytes) -> Predictor:
    """Return the model in a file's content, once it has passed its self-test."""
    if content.startswith(MANIFEST_START):
        from titerwatch.core.assay.model import AssayModel  # only an assay pays for loading scipy

        return AssayModel(content)
    graph = open_graph(content)
    manifest = _read_manifest(graph.metadata)
    predictor = _PREDICTORS[type(manifest)](manifest, graph)
    predictor.self_test()
    return predictor


def metadata_for(manifest: msgspec.Struct) -> dict[str, str]:
    """Return the ONNX metadata that holds this manifest, in the present format."""
    return {FORMAT_KEY: str(FORMAT), MANIFEST_KEY: msgspec.json.encode(manifest).decode()}


def _read_manifest(metadata: Mapping[str, str]) -> msgspec.Struct:
    """Return the manifest in a file's metadata, brought up to the present format."""
    if MANIFEST_KEY not in metadata:
        raise TiterwatchError("an ONNX file with no titerwatch manifest; make the model with `titerwatch train`")
    stated_format = read_format(metadata.get(FORMAT_KEY))
    try:
        manifest: msgspec.Struct = _MANIFESTS.decode(migrated(metadata[MANIFEST_KEY], stated_format))
    except (msgspec.DecodeError, RecursionError) as error:
        raise TiterwatchError(f"the manifest is damaged: {error}") from error
    return manifest
