"""The front doors of `compare` and `validate`, which write a report and no model."""

from collections.abc import Sequence
from pathlib import Path

from titerwatch.core.files import write_whole
from titerwatch.core.model_file import load_concentration_model
from titerwatch.export.destination import check_destination
from titerwatch.models.choices import Choices
from titerwatch.models.concentration.comparison import compare
from titerwatch.models.concentration.study import Study
from titerwatch.models.concentration.validation import validate
from titerwatch.models.data.request import Data
from titerwatch.models.outcome import Outcome
from titerwatch.models.progress import Advance, unwatched
from titerwatch.models.tasks import load_study


def compare_methods(
    data: Data, out: Path, methods: Sequence[str] = (), choices: Choices | None = None, advance: Advance = unwatched
) -> Outcome:
    check_destination(out, ".html")
    with data.named_in_errors():
        if isinstance(study := load_study(data, choices := choices or Choices()), Study):
            outcome, report = compare(study, methods, choices, advance)
        else:
            from titerwatch.models.screening import comparison as classifiers  # scikit-learn is slow to import

            outcome, report = classifiers.compare(study, methods, choices, advance)
    write_whole(out, report)
    return outcome


def validate_model(path: Path, data: Data, out: Path, accept: Sequence[str] = ()) -> Outcome:
    check_destination(out, ".html")
    outcome, report = validate(load_concentration_model(path), path.name, data, accept)
    write_whole(out, report)
    return outcome
