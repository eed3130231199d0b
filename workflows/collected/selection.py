"""Which of a monitor's spectra are asked for, and the batch and phase of each. Times are in microseconds."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from titerwatch.daemon.commands.batches import BatchAndPhase
from titerwatch.daemon.commands.batches.history import History
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Held
from titerwatch.daemon.journal.stores.spectra import Span
from titerwatch.daemon.times import EVER


class Wanted(NamedTuple):
    """What a user asks of a journal."""

    monitor: str
    batches: tuple[str, ...] = ()  # none takes all
    start: int = 0
    end: int = EVER


class Selection:
    """The stretches of a monitor's history that are wanted, outside its quiet phases."""

    def __init__(self, config: Config, journal: JournalReader, wanted: Wanted) -> None:
        self.wanted = wanted
        self.monitor = config.monitors[wanted.monitor]
        history = History(config, journal, wanted.monitor)
        self.names, self._periods = history.names, history.periods  # the oldest name is first
        self._batches = set(map(_key, wanted.batches))
        stated = [
            span
            for batch in wanted.batches
            for name in (batch, *self._periods.former_names(batch))
            for source in self.monitor.sources
            for span in journal.spectra.mentioning(source, Span(wanted.start, wanted.end), name)
        ]
        self.spans = _merged([*self._declared_spans(), *stated])  # every wanted spectrum is in one of them

    def marks(self, held: Held) -> BatchAndPhase:
        """Return a spectrum's batch and phase, as of its acquisition."""
        return self.marks_at(min(held.acquired, held.stored), held.metadata)

    def marks_at(self, time: int, metadata: Mapping[str, str] | None = None) -> BatchAndPhase:
        """Return the batch and phase of anything that has this time and metadata."""
        return self._periods.at(time, metadata)

    def covers(self, time: int) -> bool:
        """Return whether a wanted spectrum could have this time."""
        return any(span.start <= time <= span.end for span in self.spans)

    def has_batch(self, batch: str) -> bool:
        """Return whether this batch is wanted."""
        return not self._batches or _key(batch) in self._batches

    def around(self, time: int, reach: int) -> Span:
        """Return the span within `reach` of a time, as far as it is between the wanted start and end."""
        return Span(max(time - reach, self.wanted.start), min(time + reach, self.wanted.end))

    def _declared_spans(self) -> list[Span]:
        """Return the spans in which a wanted batch was declared, and no quiet phase."""
        start, end = self.wanted.start, self.wanted.end
        changes = {stretch.start for stretch in self._periods.stretches()}
        edges = sorted({start, end + 1, *(time for time in changes if start < time <= end)})
        spans = []
        for first, following in pairwise(edges):
            batch, phase = self._periods.at(first)
            if self.has_batch(batch) and not self.monitor.is_quiet(phase):
                spans.append(Span(first, following - 1))
        return spans


def _key(batch: str) -> str:
    """Return a batch's name in the form in which those are compared."""
    return " ".join(batch.casefold().split())


def _merged(spans: list[Span]) -> list[Span]:
    """Return the spans in order, with those that touch or overlap made one."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end + 1:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged
