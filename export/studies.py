"""The front doors of `compare` and `validate`, which write a report and no model."""

from collections.abc import Sequence
from pathlib import Path

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole
from titerwatch.core.model_file import load_concentration_model
from titerwatch.export.destination import check_destination
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.comparison import compare
from titerwatch.models.concentration.study import build_study
from titerwatch.models.concentration.validation import validate
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.request import Data
from titerwatch.models.data.samples import read_samples
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import Advance, unwatched


def compare_methods(
    data: Data, out: Path, methods: Sequence[str] = (), choices: Choices | None = None, advance: Advance = unwatched
) -> Outcome:
    check_destination(out, ".html")
    if not data.target:
        raise TiterwatchError("name the column to predict with --target")
    with data.named_in_errors():
        notes = Notes(data.is_simulated)
        study = build_study(read_samples(data, notes), data, notes)
        outcome, report = compare(study, methods, choices or Choices(), advance)
    write_whole(out, report)
    return outcome


def validate_model(path: Path, data: Data, out: Path, accept: Sequence[str] = ()) -> Outcome:
    check_destination(out, ".html")
    outcome, report = validate(load_concentration_model(path), path.name, data, accept)
    write_whole(out, report)
    return outcome
