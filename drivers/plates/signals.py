"""What each block of an export has measured, and the plates that these signals make together."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import UnreadableError
from titerwatch.drivers.files.limits import MAX_WELL_READS, check_count
from titerwatch.drivers.plates.block import TIME_HEADING, WAVELENGTH_HEADING, Block
from titerwatch.drivers.plates.reads import Plate, Read, seconds_in
from titerwatch.drivers.plates.wells import INVALID
from titerwatch.drivers.tables.table import check_cells
from titerwatch.drivers.tables.times import Moment

_SECONDS = {"ms": 0.001, "s": 1.0, "min": 60.0, "h": 3600.0}
_WAVELENGTH = re.compile(r"(?<![\d.])(\d{3,4}) ?nm\b|\b(?:a|abs|absorbance|od)[ _(]{0,2}(\d{3})\b", re.I)


class Channel(NamedTuple):
    """What a reader was set to measure."""

    label: str
    unit: str | None
    wavelength: float = math.nan  # in nm: of the light that is absorbed, or emitted


class Signal(NamedTuple):
    """One channel's values, or one scan's, for some wells."""

    channel: Channel
    wells: Sequence[str]
    values: Floats  # (cycles, wells, wavelengths), as `Block.values` gives them
    seconds: Sequence[float] = ()  # of each cycle, in a kinetic run
    scanned: Floats | None = None  # the wavelengths of a scan


def wavelength_in(text: str) -> float:
    """Return the wavelength that a title such as `Wavelength: 450 nm` or `OD600` names, or NaN."""
    match = _WAVELENGTH.search(text)
    return float(match[1] or match[2]) if match else math.nan


def signal_of(block: Block, channel: Channel, series: int = 0) -> Signal:
    """Return a block's scan or kinetic run, if it is one; or else one of its series, as an endpoint."""
    if key := block.key(WAVELENGTH_HEADING):
        values = block.values(range(len(key.texts)))
        kept = [place for place, text in enumerate(key.texts) if text or not np.isnan(values[place]).all()]
        scanned = _numbers(block, [key.texts[place].removesuffix("nm").strip() for place in kept])
        return Signal(channel, block.wells, values[kept].T[None], scanned=scanned)
    if key := block.key(TIME_HEADING):
        values = block.values(range(len(key.texts)))
        kept = np.flatnonzero((values > INVALID).any(axis=1)).tolist()  # an aborted run lists all its planned cycles
        seconds = seconds_under(key.heading, [key.texts[place] for place in kept], block)
        return Signal(channel, block.wells, values[kept, :, None], seconds)
    return Signal(channel, block.wells, block.values([series])[:, :, None])


def seconds_under(heading: str, texts: list[str], block: Block) -> list[float]:
    """Return the seconds of a block's times: numbers in the unit of their heading, or texts such as `1:15:00`."""
    unit = TIME_HEADING.fullmatch(heading)
    scale = _SECONDS.get((unit["unit"] or "").lower()) if unit else None
    return (scale * _numbers(block, texts)).tolist() if scale else list(map(seconds_in, texts))


def _numbers(block: Block, texts: list[str]) -> Floats:
    """Return the wavelengths or the times of a block."""
    try:
        return block.table.notation_of_labels.numbers(texts)
    except UnreadableError as error:
        raise UnreadableError(f"below line {block.table.line_of(block.span.start)}: {error}") from None


def plates_of(
    signals: Sequence[Signal], moment: Moment, metadata: Mapping[str, str], contents: Mapping[str, str] | None = None
) -> list[Plate]:
    """Return a plate for each scan, and for each kind of signal: its channels together make a well's spectrum.

    `contents` has what the reader's own layout says of each well.
    """
    groups: list[list[Signal]] = []
    for signal in map(_without_unread_wells, _with_cycles_stacked(signals)):
        if group := next((group for group in groups if _belongs_with(signal, group[0])), None):
            group.append(signal)
        elif signal.values.size:
            groups.append([signal])
    return [_plate(group, moment, metadata, contents) for group in groups]


def _with_cycles_stacked(signals: Sequence[Signal]) -> list[Signal]:
    """Return the signals with one for each run whose cycles came in blocks of their own."""
    runs: dict[object, list[Signal]] = {}
    for number, signal in enumerate(signals):
        is_cycle = len(signal.seconds) == 1
        runs.setdefault((signal.channel.label, *signal.wells) if is_cycle else number, []).append(signal)
    return [
        run[0]._replace(
            values=np.concatenate([signal.values for signal in run]),
            seconds=[time for signal in run for time in signal.seconds],
        )
        for run in runs.values()
    ]


def _without_unread_wells(signal: Signal) -> Signal:
    """Return a signal with only the wells that it has read."""
    kept = np.flatnonzero(~np.isnan(signal.values).all(axis=(0, 2)))
    wells = [signal.wells[place] for place in kept.tolist()]
    if len(set(wells)) < len(wells) and signal.scanned is None:
        twice = next(well for well in wells if wells.count(well) > 1)
        raise UnreadableError(f"lists the well {twice} twice in one read")
    return signal._replace(wells=wells, values=signal.values[:, kept])


def _belongs_with(signal: Signal, other: Signal) -> bool:
    """Return whether two signals are channels of one measurement. A run may have been stopped between them."""
    if signal.scanned is not None or other.scanned is not None or signal.channel.unit != other.channel.unit:
        return False
    are_in_step = bool(signal.seconds) == bool(other.seconds) and abs(len(signal.values) - len(other.values)) <= 1
    return are_in_step and not set(signal.wells).isdisjoint(other.wells)


def _plate(
    group: list[Signal], moment: Moment, metadata: Mapping[str, str], contents: Mapping[str, str] | None
) -> Plate:
    """Return the plate of some signals, in order of wavelength. Unless each has one of its own, they are numbered."""
    first = group[0]
    if first.scanned is not None:
        wells, wavelengths, values = list(first.wells), first.scanned, first.values
    else:
        wavelengths = np.array([signal.channel.wavelength for signal in group])
        if np.isnan(wavelengths).any() or len(set(wavelengths.tolist())) < len(group):
            wavelengths = np.full(len(group), np.nan)
            if labels := "; ".join(filter(None, (signal.channel.label for signal in group))):
                metadata = {**metadata, "channels": labels}
        order = np.argsort(wavelengths, kind="stable")
        fullest_first = sorted(group, key=lambda signal: -len(signal.wells))
        wells = list(dict.fromkeys(well for signal in fullest_first for well in signal.wells))
        wavelengths, values = wavelengths[order], _side_by_side([group[place] for place in order], wells)
    seconds = max((signal.seconds for signal in group), key=len) or [0.0]
    layout = [contents.get(well, "") for well in wells] if contents else None
    reads = [Read(wells, wavelengths, cycle, time, layout) for cycle, time in zip(values, seconds, strict=True)]
    return Plate(reads, first.channel.unit, moment, metadata)


def _side_by_side(group: list[Signal], wells: list[str]) -> Floats:
    """Return the values of single channels, (cycles, wells, channels), with NaN where one lacks a well or a cycle."""
    cycles, places = max(len(signal.values) for signal in group), {well: place for place, well in enumerate(wells)}
    check_count(cycles * len(wells), MAX_WELL_READS)
    check_cells(cycles * len(wells) * len(group))
    values = np.full((cycles, len(wells), len(group)), np.nan)
    for channel, signal in enumerate(group):
        values[: len(signal.values), [places[well] for well in signal.wells], channel] = signal.values[:, :, 0]
    return values
