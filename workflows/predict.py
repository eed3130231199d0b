"""A model's predictions for files that a user names, as the daemon would give them."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from titerwatch.core.assay.plates import ByPlate
from titerwatch.core.errors import UnreadableError
from titerwatch.core.measurement import Measurement
from titerwatch.core.predictor import Prediction, Predictor, predict_all
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.describing.mapped_wells import with_unread_wells
from titerwatch.drivers.files.frame_sets import grouped
from titerwatch.drivers.formats import read_all
from titerwatch.drivers.reading.instruments import alike_files, for_inputs, paths_by_instrument, without_exports
from titerwatch.drivers.settings import ReadSettings


class FileSet(NamedTuple):
    """Files that are read together: spectra that may be exports of one another, or one file of an image."""

    root: Path  # the file or folder that the user named
    files: list[Path]  # the best format first


def predict_files(
    predictor: Predictor, arguments: Sequence[str], settings: ReadSettings, failures: list[str]
) -> Iterator[Prediction]:
    """Yield the predictions for files and folders, each of which may be given as `instrument=PATH`.

    Files are read as the predictions are taken, and `failures` gains a message for each that cannot be read.
    """

    def measurements_in(paths: Sequence[Path]) -> Iterator[Measurement]:
        """Yield the measurements in one instrument's files."""
        for file_set in list_file_sets(predictor, paths):
            yield from read_file_set(predictor, file_set, settings, failures)

    paths_by_input = for_inputs(paths_by_instrument(arguments), predictor.inputs)
    if reads_plates(predictor):
        file_sets = list_file_sets(predictor, paths_by_input[predictor.inputs[0]])
        contents = (read_file_set(predictor, file_set, settings, failures) for file_set in file_sets)
        return (prediction for content in contents for prediction in predict_all(predictor, content))
    measurements = {name: measurements_in(paths) for name, paths in paths_by_input.items()}
    return predict_all(predictor, measurements, settings.specimen)


def reads_plates(predictor: Predictor) -> bool:
    """Return whether a model must get one file at a time, so that one file's plate does not run on into the next."""
    return isinstance(predictor.grouping, ByPlate)


def list_file_sets(predictor: Predictor, paths: Sequence[Path], aside: Collection[Path] = ()) -> list[FileSet]:
    """Return what there is for a model to read at or below these paths, less the files and folders that are `aside`."""
    file_sets = [FileSet(root, files) for root in paths for files in alike_files(root, aside)]
    if predictor.reads is Spectrum:
        return file_sets
    # Images have no exports, and any one of a field's frames stands for all four.
    roots = {file: root for root, files in file_sets for file in files}
    return [FileSet(roots[file], [file]) for file in grouped(roots)]


def read_file_set(
    predictor: Predictor, file_set: FileSet, settings: ReadSettings, failures: list[str]
) -> Sequence[Measurement]:
    """Return the set's measurements, each once. `failures` gains a message for each file that the model cannot read."""

    def note_skipped(file: Path, error: UnreadableError | None) -> None:
        """Note a file that gives nothing, unless that is because it is an export."""
        if error:
            failures.append(str(error))

    if predictor.reads is Spectrum:
        originals = without_exports(file_set.files, file_set.root, settings, note_skipped)
        contents = [spectrum for _, spectra in originals for spectrum in spectra]
        return with_unread_wells(contents, settings) if reads_plates(predictor) else contents
    [file] = file_set.files
    try:
        return read_all(predictor.reads, file, settings)
    except UnreadableError as error:
        note_skipped(file, error)
        return []
