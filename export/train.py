"""The front door for models of spectra: from files to a model and its report on disk."""

from pathlib import Path

from titerwatch.export.concentration import train_concentration
from titerwatch.export.destination import check_destination
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.study import Study
from titerwatch.models.data.request import Data
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import Advance, unwatched
from titerwatch.models.tasks import load_study


def train(data: Data, out: Path, choices: Choices | None = None, advance: Advance = unwatched) -> Outcome:
    """Fit, validate, export and check a model. `out` is replaced only when all of that has worked."""
    check_destination(out)
    with data.named_in_errors():
        if isinstance(study := load_study(data, choices := choices or Choices()), Study):
            return train_concentration(study, out, choices, advance)
        from titerwatch.export.screening import train_classifier  # scikit-learn takes a second to import

        return train_classifier(study, out, choices, advance)
