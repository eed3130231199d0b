"""Where a model and its report are written. The place is checked before the work of fitting, not after."""

from pathlib import Path

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole


def check_destination(out: Path, suffix: str = ".onnx") -> None:
    if out.suffix.lower() != suffix or out.is_dir():
        raise TiterwatchError(f"{out}: name a file that ends in {suffix}")
    if not out.parent.is_dir():
        raise TiterwatchError(f"{out}: the folder {out.parent} does not exist")


def report_path(out: Path) -> Path:
    return out.with_suffix(".html")


def save(out: Path, model: bytes, report: bytes) -> None:
    """The model goes last, so that a failure leaves an earlier one in place."""
    write_whole(report_path(out), report)
    write_whole(out, model)
