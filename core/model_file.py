"""Open a model file: one ONNX graph and its manifest."""

import hashlib
from pathlib import Path

import msgspec
import onnxruntime

from titerwatch.core.concentration import ConcentrationModel
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.manifest import FORMAT, FORMAT_KEY, MANIFEST_KEY, ConcentrationManifest

Model = ConcentrationModel


def load_model(path: Path | str) -> Model:
    """Load and self-test a model."""
    try:
        return model_from_bytes(Path(path).read_bytes())
    except OSError as error:
        raise TiterwatchError(f"{path}: {error.strerror}") from error
    except TiterwatchError as error:
        raise TiterwatchError(f"{path}: {error}") from error


def model_from_bytes(content: bytes) -> Model:
    session = _session(content)
    metadata = session.get_modelmeta().custom_metadata_map
    if MANIFEST_KEY not in metadata:
        raise TiterwatchError("an ONNX file with no titerwatch manifest; make the model with `titerwatch train`")
    if metadata.get(FORMAT_KEY) != str(FORMAT):
        raise TiterwatchError(f"model format {metadata.get(FORMAT_KEY)} is newer than this release; upgrade titerwatch")
    try:
        manifest = msgspec.json.decode(metadata[MANIFEST_KEY], type=ConcentrationManifest)
    except msgspec.DecodeError as error:
        raise TiterwatchError(f"the manifest is damaged, or from a newer release: {error}") from error
    model = ConcentrationModel(manifest, session, hashlib.sha256(content).hexdigest())
    model.self_test()
    return model


def _session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # workers are the parallelism; a spinning pool would fight them
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no other base class
        raise TiterwatchError("not a model file, or a damaged one: onnxruntime cannot open it") from error
