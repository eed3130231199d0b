"""From a user's files to the study that they ask for."""

from dataclasses import fields, replace

from titerwatch.core.errors import TiterwatchError
from titerwatch.models.choices import Choices
from titerwatch.models.concentration import study as concentration
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.references import is_numeric
from titerwatch.models.data.request import Data
from titerwatch.models.data.samples import column, read_samples
from titerwatch.models.screening import study as screening

_CLASSES = ("class", "specimen")
_ONLY_FOR = {
    **dict.fromkeys(("unit", "dilution", "pca", "log10", "loq"), ("concentration",)),
    **dict.fromkeys(("split_by", "min_probability", "permutations", "folds"), _CLASSES),
    "repeats": ("specimen",),
}


def load_study(data: Data, choices: Choices) -> concentration.Study | screening.Study:
    """With no task named, a numeric target is a concentration, and any other a class."""
    if not data.target:
        raise TiterwatchError("name the column to predict with --target; for images, give --task particles")
    notes = Notes(data.is_simulated)
    samples = read_samples(data, notes)
    task = choices.task or ("concentration" if is_numeric(column(samples, data.target[0], "--target")[1]) else "class")
    for options in (data, choices):
        for field in fields(options):
            if task not in _ONLY_FOR.get(field.name, task) and getattr(options, field.name) != field.default:
                cause = "" if choices.task else f", which follows from the values of {data.target[0]}"
                raise TiterwatchError(f"--{field.name.replace('_', '-')} is not for --task {task}{cause}")
    if task in _CLASSES:
        return screening.build_study(samples, data, replace(choices, task=task), notes)
    return concentration.build_study(samples, data, notes)
