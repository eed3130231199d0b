"""The journal as an archive: the raw data behind one monitor's results. It is only read."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.predictor import Predictor
from titerwatch.core.result import Result, public_records
from titerwatch.daemon.commands.batches.history import former_names
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.times import rfc3339
from titerwatch.daemon.worker.answering import facts_of, predict_again
from titerwatch.daemon.worker.messages import RawData
from titerwatch.workflows.deployment import describe_inputs, live_facts
from titerwatch.workflows.explain import raw_data_of
from titerwatch.workflows.reprocess.archive import Scored, Scorer


class Selection(NamedTuple):
    """Which of a journal's results to score again."""

    monitor: str
    start: int  # microseconds
    end: int
    batch: str | None = None  # None takes all


class JournalArchive:
    """An `Archive` whose items are the measurements, pairs or specimens that a monitor has answered for."""

    def __init__(self, predictor: Predictor, config: Config, journal: JournalReader, selection: Selection) -> None:
        """List the selected results, with those from before the monitor was renamed."""
        monitor, start, end, batch = selection
        new = describe_inputs(facts_of(predictor))
        old = describe_inputs(live_facts(config, monitor))
        if new != old:
            raise TiterwatchError(f"the model reads {new}, but {monitor} has {old}")
        self._state = config.state
        self.journal = journal
        self._inputs_by_source = config.monitors[monitor].sources
        self._result_ids: list[list[int]] = []  # for each item, one an analyte
        self.keys: list[str] = []
        self.chunk_size = predictor.batch_size

        names = *former_names(config, journal, monitor), monitor
        stored = (result for name in names for result in journal.results.between(name, start, end, batch))
        for _, of_measurement in groupby(stored, lambda result: result.measurement):
            results = list(of_measurement)
            first = results[0]
            self.keys.append(f"{first.monitor}/{first.source}/{first.point_ns}/{first.stored}")
            self._result_ids.append([result.id for result in results])
        if not self.keys:
            of_batch = f" of the batch {batch}" if batch else ""
            raise TiterwatchError(f"{monitor} has no results{of_batch} in that span")

    def scorer(self, numbers: Sequence[int]) -> Scorer:
        """Return a function that scores these items. It carries their raw data, so it needs no journal."""
        results = [self._first_result(number) for number in numbers]
        raw_by_result = {result.id: raw_data_of(self._state, self.journal, result) for result in results}
        return partial(_score, raw_by_result, self._inputs_by_source)

    def records(self, number: int, answers: list[list[Result]]) -> Iterator[dict[str, Any]]:
        """Yield the records of one item's new results, each with its origin and what the old result was."""
        old_results = [self.journal.results.get(result_id) for result_id in self._result_ids[number]]
        old_by_analyte = {result.analyte: result for result in old_results}
        first = old_results[0]
        origin = {"acquired": rfc3339(first.acquired), "batch": first.batch, "source": first.source, "file": first.file}
        for results in answers:
            for record in public_records(results):
                before: dict[str, object]
                if "analyte" not in record:  # one record for all of a classifier's classes
                    before = {"old_id": first.id, "old_label": first.label, "old_quality": first.quality}
                elif old := old_by_analyte.get(record["analyte"]):
                    before = {"old_id": old.id, "old_value": old.value, "old_quality": old.quality}
                else:
                    before = {"old_id": None, "old_value": None, "old_quality": None}
                yield record | origin | before

    def as_stored(self, number: int, answers: list[list[Result]], sha256: str) -> Iterator[StoredResult]:
        """Yield one item's new results with the times, batch and source of its old ones."""
        old = self._first_result(number)
        for results in answers:
            for result in results:
                yield msgspec.structs.replace(old, model=sha256, **result.public())

    def _first_result(self, number: int) -> StoredResult:
        """Return the first of an item's old results, which stands for them all."""
        return self.journal.results.get(self._result_ids[number][0])


def _score(
    raw_by_result: Mapping[int, RawData | None], inputs_by_source: Mapping[str, str], predictor: Predictor
) -> list[Scored]:
    """Score the raw data of each result, given by its id, or say why that cannot be done."""
    kept = {result_id: raw for result_id, raw in raw_by_result.items() if raw}
    predictions = dict(zip(kept, predict_again(predictor, list(kept.values()), inputs_by_source), strict=True))
    scored = []
    for result_id in raw_by_result:
        if prediction := predictions.get(result_id):
            scored.append(Scored([prediction.results], failures=[]))
        else:
            cause = "are of a kind that this model does not read" if result_id in kept else "were not kept"
            scored.append(Scored([], failures=[f"result {result_id}: its raw data {cause}"]))
    return scored
