"""The process that does one of the page's errands. `daemon/web/errands.py` starts it."""

import sys
import tempfile
from pathlib import Path

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.config.file import Config, load_config
from titerwatch.daemon.web import errands
from titerwatch.drivers.settings import ReadSettings
from titerwatch.workflows import deployment, insight
from titerwatch.workflows.candidates.comparison import objections
from titerwatch.workflows.lab_sheet import read_for_monitor


def carry_out(errand: errands.Errand, config: Config, folder: Path) -> object:
    """Return what an errand finds. An uploaded file is put into the folder."""
    match errand:
        case errands.Explain():
            return insight.explanation(config, errand.result)
        case errands.Curve():
            return insight.plate_behind(config, errand.result)
        case errands.Compare():
            comparisons = deployment.compare_shadow(config, errand.monitor)
            remarks = [remark for comparison in comparisons for remark in comparison.remarks()]
            return {"comparisons": comparisons, "objections": objections(comparisons), "remarks": remarks}
        case errands.ReadSheet():
            return read_for_monitor(_saved(errand, folder), config, errand.monitor, [], ReadSettings())
        case errands.TestModel(step="promote"):
            return deployment.checked_promotion(config, errand.monitor, errand.reason, None, errand.force)
        case errands.TestModel():
            file = _saved(errand, folder) if errand.step == "shadow" else None
            return deployment.checked_deployment(config, errand.monitor, errand.step, errand.reason, file)


def _saved(upload: errands.ReadSheet | errands.TestModel, folder: Path) -> Path:
    """Write an uploaded file into the folder, and return its path. Its name's ending tells its format."""
    name = "".join(letter if letter.isalnum() or letter in " .-" else "_" for letter in upload.file).strip(". ")
    path = folder / (name or "upload")
    path.write_bytes(upload.content)
    return path


def main() -> None:
    """Answer the errand on standard input."""
    errand = msgspec.json.decode(sys.stdin.buffer.read(), type=errands.Errand)
    with tempfile.TemporaryDirectory() as folder:
        try:
            config = load_config(Path(sys.argv[1]))
            outcome = errands.Outcome(msgspec.Raw(msgspec.json.encode(carry_out(errand, config, Path(folder)))))
        except TiterwatchError as error:
            outcome = errands.Outcome(refusal=str(error).replace(str(Path(folder, "_"))[:-1], ""))
    sys.stdout.buffer.write(msgspec.json.encode(outcome))


if __name__ == "__main__":
    main()
