"""An archive of instruments' files. A cluster's workers read them by the same paths."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.predictor import Predictor, predict_all
from titerwatch.core.result import Result, public_records
from titerwatch.drivers.files.frame_sets import frame_of, siblings
from titerwatch.drivers.reading.instruments import UNNAMED, paths_by_instrument
from titerwatch.drivers.settings import ReadSettings
from titerwatch.workflows.predict import FileSet, list_file_sets, predict_files, read_file_set, reads_plates
from titerwatch.workflows.reprocess.archive import Scored, Scorer

MAX_CHUNK_FILES = 256
MAX_CHUNK_BYTES = 32 * 2**20  # going by the size of the first file


class FileArchive:
    """An `Archive` whose items are sets of files.

    Pairs and specimens can span any files, so for their models the whole archive is one item.
    """

    def __init__(self, predictor: Predictor, arguments: Sequence[str], settings: ReadSettings, out: Path) -> None:
        """List the files and folders in `arguments`, which are as for `predict`, less `out` if it lies among them."""
        self._settings = settings
        self._is_one_item = predictor.grouping.gathers
        self._arguments: list[str] = []  # with absolute paths, which mean the same to every worker
        roots = []
        for instrument, paths in paths_by_instrument(arguments).items():
            for path in paths:
                root = Path(os.path.normpath(path.absolute()))
                roots.append(root)
                self._arguments.append(str(root) if instrument == UNNAMED else f"{instrument}={root}")
        without_repeats = {file_set.files[0]: file_set for file_set in list_file_sets(predictor, roots, aside=[out])}
        self._file_sets = list(without_repeats.values())
        if not self._file_sets:
            raise TiterwatchError(f"{arguments[0]} holds nothing to score")

        side_files = [setting for _, setting in settings if isinstance(setting, Path)]
        reading = settings.model_dump_json(exclude_defaults=True) + _key("", side_files)
        self.keys = [_key(reading, _with_frames(file_set.files)) for file_set in self._file_sets]
        if self._is_one_item:
            self.keys = [_key("".join([*self._arguments, *self.keys]), [])]
        first_size = self._file_sets[0].files[0].stat().st_size
        self.chunk_size = min(max(MAX_CHUNK_BYTES // (first_size + 1), 1), MAX_CHUNK_FILES)

    def scorer(self, numbers: Sequence[int]) -> Scorer:
        """Return a function that reads these items' files and scores them."""
        if self._is_one_item:
            return partial(_score_together, self._arguments, self._settings)
        return partial(_score_each, [self._file_sets[number] for number in numbers], self._settings)

    def records(self, number: int, answers: list[list[Result]]) -> Iterator[dict[str, Any]]:
        """Yield the records of one item's results, with its file if it has a single one."""
        file = None
        if not self._is_one_item:
            file = str(self._file_sets[number].files[0]).encode(errors="replace").decode()  # a name may be no UTF-8
        return (record | {"file": file} for results in answers for record in public_records(results))


def _with_frames(files: list[Path]) -> list[Path]:
    """Return every file that is read for these: for one camera frame, all the frames of its field."""
    return list(siblings(files[0]).values()) if frame_of(files[0].name) else files


def _key(text: str, files: Sequence[Path]) -> str:
    """Return a hash that changes with the text, and with the path, size or time of any of the files."""
    stamps = []
    for file in files:
        status = file.stat()
        stamps.append((str(file), status.st_size, status.st_mtime_ns))
    return hashlib.blake2b(ascii((text, stamps)).encode(), digest_size=16).hexdigest()


def _score_each(file_sets: Sequence[FileSet], settings: ReadSettings, predictor: Predictor) -> list[Scored]:
    """Score each set of files, with a model that needs no other file. The sets share its batches if they can."""
    scored = [Scored(answers=[], failures=[]) for _ in file_sets]
    contents = [
        read_file_set(predictor, file_set, settings, item.failures)
        for file_set, item in zip(file_sets, scored, strict=True)
    ]
    if reads_plates(predictor):
        for item, measurements in zip(scored, contents, strict=True):
            item.answers.extend(prediction.results for prediction in predict_all(predictor, measurements))
        return scored
    predictions = predict_all(predictor, (measurement for measurements in contents for measurement in measurements))
    for item, measurements in zip(scored, contents, strict=True):
        item.answers.extend(prediction.results for prediction in islice(predictions, len(measurements)))
    return scored


def _score_together(arguments: Sequence[str], settings: ReadSettings, predictor: Predictor) -> list[Scored]:
    """Score a whole archive as one item, just as `predict` does."""
    failures: list[str] = []
    answers = [prediction.results for prediction in predict_files(predictor, arguments, settings, failures)]
    return [Scored(answers, failures)]
