"""Whether the trainer is installed on this computer. It is looked for, and never imported."""

from collections.abc import Iterable
from importlib.util import find_spec

LIBRARIES = ("matplotlib", "onnx", "onnxscript", "sklearn", "torch")
HOW_TO_INSTALL = 'this needs the extra `train`: in the project\'s folder, run pip install ".[train]"'


def is_installed(libraries: Iterable[str] = LIBRARIES) -> bool:
    """Return whether these libraries of the extra `train` are all there."""
    return all(map(find_spec, libraries))
