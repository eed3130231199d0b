"""Where a reading stands in its batch's tunnel. The journal stores this with the result."""

import msgspec


class Position(msgspec.Struct, frozen=True):
    """What the golden batches say about one reading. Values are in the analyte's unit."""

    centre: float  # the golden batches' value at the same progress
    low: float  # the tunnel's walls there
    high: float
    progress: float  # from 0 at the start of the course to 1 at its end
    hours_ahead: float  # of the golden batches; below zero if the batch is behind
    forecast: float | None = None  # of the value at the batch's end, from a third of the way
    forecast_low: float | None = None  # its 95% interval
    forecast_high: float | None = None
