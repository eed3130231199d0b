"""Open a model file: one ONNX graph, with a format number and a manifest in its metadata."""

import hashlib
import os
from pathlib import Path

import msgspec
import onnxruntime

from titerwatch.core.concentration.manifest import ConcentrationManifest
from titerwatch.core.concentration.model import ConcentrationModel
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import model_bytes
from titerwatch.core.manifest import SpectralManifest
from titerwatch.core.screening.manifest import ClassManifest
from titerwatch.core.screening.model import ClassModel
from titerwatch.core.slim.manifest import ParticleManifest
from titerwatch.core.slim.model import ParticleModel

FORMAT = 1
FORMAT_KEY, MANIFEST_KEY = "titerwatch.format", "titerwatch.manifest"
Model = ConcentrationModel | ClassModel | ParticleModel
_MANIFESTS = msgspec.json.Decoder(ConcentrationManifest | ClassManifest | ParticleManifest)
_CPU, _GPU = "CPUExecutionProvider", "CUDAExecutionProvider"


def metadata_for(manifest: SpectralManifest | ParticleManifest) -> dict[str, str]:
    return {FORMAT_KEY: str(FORMAT), MANIFEST_KEY: msgspec.json.encode(manifest).decode()}


def load_model(path: Path | str) -> Model:
    """Load and self-test a model."""
    content = model_bytes(path)
    try:
        return model_from_bytes(content)
    except TiterwatchError as error:
        raise TiterwatchError(f"{path}: {error}") from error


def load_concentration_model(path: Path) -> ConcentrationModel:
    if not isinstance(model := load_model(path), ConcentrationModel):
        raise TiterwatchError(f"{path}: this command is for a model of concentrations")
    return model


def model_from_bytes(content: bytes) -> Model:
    session, sha256 = _session(content), hashlib.sha256(content).hexdigest()
    manifest = _manifest(session.get_modelmeta().custom_metadata_map)
    model: Model
    if isinstance(manifest, ConcentrationManifest):
        model = ConcentrationModel(manifest, session, sha256)
    elif isinstance(manifest, ClassManifest):
        model = ClassModel(manifest, session, sha256)
    else:
        threads = os.cpu_count() or 1 if manifest.detection.method == "unet" else 1
        model = ParticleModel(manifest, _session(content, threads, for_images=True), sha256)
    model.self_test()
    return model


def _manifest(metadata: dict[str, str]) -> ConcentrationManifest | ClassManifest | ParticleManifest:
    if MANIFEST_KEY not in metadata:
        raise TiterwatchError("an ONNX file with no titerwatch manifest; make the model with `titerwatch train`")
    if metadata.get(FORMAT_KEY) != str(FORMAT):
        raise TiterwatchError(f"model format {metadata.get(FORMAT_KEY)} is newer than this release; upgrade titerwatch")
    try:
        manifest: ConcentrationManifest | ClassManifest | ParticleManifest = _MANIFESTS.decode(metadata[MANIFEST_KEY])
    except (msgspec.DecodeError, RecursionError) as error:
        raise TiterwatchError(f"the manifest is damaged, or from a newer release: {error}") from error
    return manifest


def _session(content: bytes, threads: int = 1, for_images: bool = False) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # it would fight the other workers
    # The arena never shrinks after a large batch. Only the large tensors of images repay that.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = for_images
    options.log_severity_level = 4
    # TF32 would round too coarsely to pass the self-test.
    cuda = [(_GPU, {"use_tf32": 0})] if for_images and _GPU in onnxruntime.get_available_providers() else []
    try:
        return onnxruntime.InferenceSession(content, options, providers=[*cuda, _CPU])
    except Exception as error:  # onnxruntime's errors share no other base class
        raise TiterwatchError("not a model file, or a damaged one: onnxruntime cannot open it") from error
