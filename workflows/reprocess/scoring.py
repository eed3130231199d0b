"""Score the items of an archive that the store lacks, and give out the results that it has."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from itertools import batched
from typing import Any, NamedTuple

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.model_file import model_from_bytes
from titerwatch.daemon.outputs.influxdb import InfluxSettings
from titerwatch.daemon.outputs.output import MOST_AT_ONCE, TryLaterError
from titerwatch.drivers.cluster import cores, spread
from titerwatch.workflows.reprocess.archive import Archive, Scored, Scorer
from titerwatch.workflows.reprocess.journal import JournalArchive
from titerwatch.workflows.reprocess.store import Store

MIN_CHUNKS_PER_PROCESS = 8  # fewer do not repay its start
_load_once = lru_cache(maxsize=2)(model_from_bytes)


class Summary(NamedTuple):
    """What one run has done."""

    earlier: int  # items that an earlier run had scored
    scored: int  # items that this run has scored
    failures: list[str]


def rescore(
    model_content: bytes,
    archive: Archive,
    store: Store,
    scheduler: str | None,
    workers: int | None,
    advance: Callable[[float], object],
) -> Summary:
    """Score and store each item that is not whole in the store, so one with any failure is tried again by every run.

    The work goes to the Dask `scheduler`, or else to local `workers`. `advance` gets each share of it that is done.
    """
    whole = store.whole_items()
    to_score = [number for number, key in enumerate(archive.keys) if key not in whole]
    earlier = len(archive.keys) - len(to_score)
    if not to_score:
        return Summary(earlier, scored=0, failures=[])

    chunks = list(batched(to_score, archive.chunk_size, strict=False))
    processes = workers or min(cores(), len(chunks) // MIN_CHUNKS_PER_PROCESS)
    outcomes = spread(partial(_score_chunk, model_content), map(archive.scorer, chunks), scheduler, processes)
    scored = 0
    failures: list[str] = []
    for numbers, items in zip(chunks, outcomes, strict=True):
        answered = {archive.keys[number]: item for number, item in zip(numbers, items, strict=True) if item.answers}
        store.add(answered)
        scored += len(answered)
        failures += [failure for item in items for failure in item.failures]
        advance(1 / len(chunks))
    return Summary(earlier, scored, failures)


def records(archive: Archive, store: Store, sha256: str) -> Iterator[dict[str, Any]]:
    """Yield the lines of `reprocess --json` for the whole archive, each with the hash of its model."""
    for number, key in enumerate(archive.keys):
        for record in archive.records(number, store.answers(key)):
            yield record | {"model": sha256}


def send(archive: JournalArchive, store: Store, sha256: str, output: InfluxSettings) -> int:
    """Write a journal's new results to InfluxDB, beside the old ones, and return how many points that was."""
    results = (
        result
        for number, key in enumerate(archive.keys)
        for result in archive.as_stored(number, store.answers(key), sha256)
    )
    count = 0
    with closing(output.open(archive.journal)) as writer:
        for batch in batched(results, MOST_AT_ONCE, strict=False):
            try:
                refused = writer.send_rescored(list(batch))
            except TryLaterError as error:
                raise TiterwatchError(f"{error}. The results are kept; run the command again") from error
            if refused:
                raise TiterwatchError(f"InfluxDB refuses {len(refused)} point(s): {next(iter(refused.values()))}")
            count += len(batch)
    return count


def _score_chunk(model_content: bytes, scorer: Scorer) -> list[Scored]:
    """Score one chunk, in whichever process it has been sent to."""
    return scorer(_load_once(model_content))
