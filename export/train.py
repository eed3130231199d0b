"""The front door for models of spectra: from files to a model and its report on disk."""

from pathlib import Path

from titerwatch.core.errors import TiterwatchError
from titerwatch.export.concentration import train_concentration
from titerwatch.export.destination import check_destination
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.study import build_study
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.request import Data
from titerwatch.models.data.samples import read_samples
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import Advance, unwatched


def train(data: Data, out: Path, choices: Choices | None = None, advance: Advance = unwatched) -> Outcome:
    """Fit, validate, export and check a model. `out` is replaced only when all of that has worked."""
    check_destination(out)
    if not data.target:
        raise TiterwatchError("name the column to predict with --target; for images, give --task particles")
    with data.named_in_errors():
        notes = Notes(data.is_simulated)
        return train_concentration(
            build_study(read_samples(data, notes), data, notes), out, choices or Choices(), advance
        )
