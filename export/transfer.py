"""A transferred model: the same graph under a new manifest."""

from pathlib import Path

import onnx

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole
from titerwatch.core.model_file import load_concentration_model, metadata_for, model_from_bytes
from titerwatch.drivers.settings import ReadSettings
from titerwatch.export.destination import check_destination
from titerwatch.models.concentration.transfer import transfer
from titerwatch.models.outcome import Outcome


def transfer_model(
    path: Path,
    old: Path,
    new: Path,
    out: Path,
    instrument: str | None = None,
    by: str | None = None,
    settings: ReadSettings | None = None,
) -> Outcome:
    """`old` and `new` hold the same standards, as each instrument measured them."""
    check_destination(out)
    model = load_concentration_model(path)
    if out.exists() and out.samefile(path):
        raise TiterwatchError(f"--out {out}: a transfer is a new version, so give it a new name")
    names = list(model.aligners)
    if (name := instrument or (names[0] if len(names) == 1 else "")) not in names:
        raise TiterwatchError(f"{path}: say with --instrument which one has changed: {' or '.join(names)}")
    outcome, manifest = transfer(model, name, old, new, by, settings or ReadSettings())
    graph = onnx.load_from_string(path.read_bytes())
    onnx.helper.set_model_props(graph, metadata_for(manifest))
    model_from_bytes(content := graph.SerializeToString())
    write_whole(out, content)
    return outcome
