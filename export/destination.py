"""Where a model may be written. It is checked before the work of fitting, not after."""

from pathlib import Path

from titerwatch.core.errors import TiterwatchError


def check_destination(out: Path) -> None:
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise TiterwatchError(f"--out {out}: name a file that ends in .onnx")
    if not out.parent.is_dir():
        raise TiterwatchError(f"--out {out}: the folder {out.parent} does not exist")
