"""Answer HistoryRead from the journal, so that a historian can fill its gaps. Late results are there too."""

import asyncio
import struct
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.server.history import HistoryManager
from asyncua.server.internal_server import InternalServer

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.journal.stores.results import Place
from titerwatch.daemon.plant.catalogue import Entry
from titerwatch.daemon.plant.signals import Signal, result_signal, status_of
from titerwatch.daemon.times import EVER, microseconds

MAX_NODES = 100  # in one request
MAX_VALUES = 5000  # in one answer, for all its nodes together; a continuation point leads to the rest
_CONTINUATION = struct.Struct("<qq")  # the place of the last result that was given


def has_history(entry: Entry) -> bool:
    """Return whether the journal has a variable's past."""
    return entry.variable.of_result is not None or entry.name == "QualityCode"


class JournalHistory(HistoryManager):  # type: ignore[misc]
    """Gives raw values, forward or backward in time. It keeps nothing between two requests."""

    def __init__(self, server: InternalServer, state: Path, entry_of: Callable[[ua.NodeId], Entry | None]) -> None:
        super().__init__(server)
        self._state, self._entry_of = state, entry_of

    async def read_history(self, params: ua.HistoryReadParameters) -> list[ua.HistoryReadResult]:
        """Return an answer for each node. They are made in a thread, so that live values go on meanwhile."""
        if len(params.NodesToRead) > MAX_NODES:
            raise ServiceError(ua.StatusCodes.BadTooManyOperations)
        if params.ReleaseContinuationPoints:
            return [ua.HistoryReadResult() for _ in params.NodesToRead]
        return await asyncio.to_thread(self._answers, params.HistoryReadDetails, params.NodesToRead)

    def _answers(self, details: object, nodes: list[ua.HistoryReadValueId]) -> list[ua.HistoryReadResult]:
        """Return the answer for each node, at one moment of the journal."""
        with JournalReader.open(self._state) as journal, journal.snapshot():
            return [self._answer(journal, details, node, MAX_VALUES // len(nodes)) for node in nodes]

    def _answer(
        self, journal: JournalReader, details: object, node: ua.HistoryReadValueId, most: int
    ) -> ua.HistoryReadResult:
        """Return at most so many of one node's values, or why there are none to give."""
        entry, continuation = self._entry_of(node.NodeId), node.ContinuationPoint
        is_raw = isinstance(details, ua.ReadRawModifiedDetails) and not details.IsReadModified
        if entry is None or not has_history(entry) or not is_raw:
            return ua.HistoryReadResult(ua.StatusCode(ua.StatusCodes.BadHistoryOperationUnsupported))
        if continuation and len(continuation) != _CONTINUATION.size:
            return ua.HistoryReadResult(ua.StatusCode(ua.StatusCodes.BadContinuationPointInvalid))
        after = Place(*_CONTINUATION.unpack(continuation)) if continuation else None
        return _page(journal, entry, details, after, most)


def _page(
    journal: JournalReader, entry: Entry, details: ua.ReadRawModifiedDetails, after: Place | None, most: int
) -> ua.HistoryReadResult:
    """Return the values that follow a place, or else the first that a request asks for.

    A span includes its start and not its end. With only an end, or with neither time, it runs back from there.
    """
    start, end = _stated(details.StartTime), _stated(details.EndTime)
    if start is None:
        start, end = EVER if end is None else end, -1
    elif end is None:
        end = EVER
    elif end == start:
        end += 1
    is_backward = end < start
    most = min(most, details.NumValuesPerNode or most)

    def results_from(place: Place, count: int, is_backward: bool = is_backward) -> list[StoredResult]:
        """Return the analyte's results that come next in one direction."""
        return journal.results.beyond(entry.monitor, entry.analyte, place, count, is_backward)

    first = Place(start, EVER if is_backward else 0)
    following = results_from(after or first, most + 1)
    results = [result for result in following if (result.time > end if is_backward else result.time < end)]
    if details.ReturnBounds:
        results = following[: len(results) + 1]
        if not after and not (results and results[0].time == start):
            results = results_from(first, 1, not is_backward) + results
    page = results[:most]
    answer = ua.HistoryReadResult(HistoryData=ua.HistoryData([_data_value(entry, result) for result in page]))
    if len(results) > most:
        answer.ContinuationPoint = _CONTINUATION.pack(page[-1].time, page[-1].id)
    return answer


def _stated(time: datetime | None) -> int | None:
    """Return a request's time, or None where it gives the earliest that there is, which stands for none."""
    return None if time is None or time <= ua.get_win_epoch() else microseconds(time)


def _data_value(entry: Entry, result: StoredResult) -> ua.DataValue:
    """Return what a variable showed of a result, at the time that it is charted at."""
    variable = entry.variable
    signal = result_signal(variable, result) if variable.of_result else Signal(status_of(result).value)
    return signal._replace(acquired=result.time).as_served(variable)
