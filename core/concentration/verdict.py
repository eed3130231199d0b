"""From a head's output and the health of its spectra to a result: its interval, its quality and its soundness."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from titerwatch.core.concentration.gauges import Gauge
from titerwatch.core.concentration.manifest import Head
from titerwatch.core.result import BELOW_LOQ, Doubt, Result, any_is_bad, verdict
from titerwatch.core.spectral.health import NO_NUMBER, Health
from titerwatch.core.text.roles import Role
from titerwatch.core.text.units import readable

# The most T² and Q that an excursion explains: times their limits, at the end of the calibrated range.
EXCURSION_T2 = 4.0
EXCURSION_Q = 2.0
OVERSHOOT = 0.25  # of the highest reference: how far below zero a model's errors may put a sample that has run out
MAX_WIDENING = 2.0  # a result whose interval a change of the instrument widens by more is not good
SURE = 4.0  # times its scatter: a gauge's reading that is no accident


@dataclass(frozen=True, slots=True)
class Evidence:
    """What the results of one sample's analytes all rest on."""

    sample: str
    role: Role
    dilution: float
    health: Mapping[str, Health]  # of the spectra that the answer is from, by instrument
    faults: list[Doubt]
    readings: Mapping[Gauge, float]
    is_foreign: Mapping[str, bool]  # by instrument that has a shape check: no amount of the analytes explains it
    remarks: list[str]  # why an instrument is not used
    has_lost_an_instrument: bool  # its spectrum came, but was bad


def judge(head: Head, outputs: Mapping[str, float], evidence: Evidence) -> Result:
    """Return the result of one analyte, from what the graph gave for one sample."""
    output, dilution = outputs[head.output], evidence.dilution
    healths = evidence.health.values()
    if not math.isfinite(output + sum(health.t2 + health.q for health in healths)):
        return _without_value(head, evidence)
    widening, changes = _instrument_changes(head, output, evidence)
    own_widening = head.half_width_for(outputs) / head.half_width(output) if head.spread else 1.0
    widening = math.hypot(widening, math.sqrt(own_widening * own_widening - 1))
    value, low, high = head.bounds(output, widening)
    if not math.isfinite((high - low) * dilution):
        return _without_value(head, evidence)

    least, most = head.calibrated
    is_outside = high < least or low > most
    # A change of the instrument is a fault, unless the value is out of range whatever that change has done to it.
    doubts = [*evidence.faults, *(Doubt("uncertain", change, could_be_excursion=is_outside) for change in changes)]
    if _is_impossible(head, head.bounds(output, own_widening).high):
        doubts.append(Doubt("bad", "far below zero, which no sample can be: the spectrum is at fault"))
    if head.is_unchecked:
        doubts.append(
            Doubt("uncertain", f"the model was updated for such spectra with no lab values of {head.analyte}")
        )
    if head.is_unproven:
        doubts.append(
            Doubt("uncertain", f"the lab values of its update do not show that the model follows {head.analyte}")
        )
    is_beyond = not least <= value <= most
    if is_beyond:
        doubts += _foreign_doubts(head, evidence)
    extremes = max(healths, key=lambda health: health.t2).extremes

    has_left_range = is_outside or (is_beyond and (bool(extremes) or len(evidence.is_foreign) == len(healths)))
    is_excursion = has_left_range and all(_is_explained(health, head, outputs) for health in healths)
    sound = all(doubt.could_be_excursion for doubt in doubts) if is_excursion else not (doubts or extremes)
    if sound:  # `bad` is for a measurement that has failed, however far the process has gone
        doubts = [doubt._replace(quality="uncertain") for doubt in doubts]
    quality, reasons = verdict([*doubts, *extremes, *_range_doubts(head, value, is_outside, dilution)])
    if evidence.has_lost_an_instrument and quality == "good":
        quality = "uncertain"

    if least >= 0:  # no concentration is negative; a good result keeps its own value inside its interval
        low = max(low, 0.0 if head.loq else min(value, 0.0))
        if head.loq and value < 0:
            high = widening * head.half_width(0.0)
    return Result(
        sample=evidence.sample,
        role=evidence.role,
        analyte=head.analyte,
        unit=head.unit,
        value=value * dilution,
        low=low * dilution,
        high=high * dilution,
        quality=quality,
        reasons=reasons + evidence.remarks,
        sound=sound,
        t2=max(health.t2 for health in healths),
        q=max(health.q for health in healths),
        calibrated=(least * dilution, most * dilution),
        instruments=head.inputs,
    )


def _without_value(head: Head, evidence: Evidence) -> Result:
    """Return a bad result that has reasons and no numbers."""
    doubts = evidence.faults if any_is_bad(evidence.faults) else [*evidence.faults, NO_NUMBER]
    return Result(
        sample=evidence.sample,
        role=evidence.role,
        analyte=head.analyte,
        unit=head.unit,
        quality="bad",
        reasons=verdict(doubts).reasons + evidence.remarks,
    )


def _instrument_changes(head: Head, output: float, evidence: Evidence) -> tuple[float, list[str]]:
    """Return the factor by which the gauges' readings widen the interval, and the chief cause if that is too much."""
    reach = head.reach(output)
    moves = {
        gauge: head.sensitivities[gauge.output] * gauge.excess(reading, reach)
        for gauge, reading in evidence.readings.items()
        if gauge.output in head.sensitivities
    }
    # Each move is a further error, in half-widths, and a half-width is two standard deviations.
    widening = math.hypot(1.0, *(2 * move for move in moves.values()))
    if not widening > MAX_WIDENING:
        return widening, []
    chief = max(moves, key=lambda gauge: moves[gauge])
    if abs(evidence.readings[chief]) < SURE * chief.scatter:
        return widening, []
    instrument = f"{chief.input}: " if len(head.inputs) > 1 else ""
    change = chief.describe(evidence.readings[chief])
    return widening, [f"{instrument}{change}, which makes the interval {widening:.3g} times as wide"]


def _foreign_doubts(head: Head, evidence: Evidence) -> Iterator[Doubt]:
    """Yield a doubt for each spectrum in which something other than the analyte may have moved the value so far."""
    for name in (name for name, is_foreign in evidence.is_foreign.items() if is_foreign):
        spectrum = f"the {name} spectrum" if len(head.inputs) > 1 else "the spectrum"
        yield Doubt("uncertain", f"{spectrum} holds something foreign, which no amount of {head.analyte} explains")


def _is_impossible(head: Head, value: float) -> bool:
    """Return whether a value is too far below zero even for a sample that has run out.

    The further zero is from the calibrated range, the further a model that bends, as after SNV, overshoots it.
    """
    least, most = head.calibrated
    return least >= 0 and value < -(least + OVERSHOOT * most)


def _is_explained(health: Health, head: Head, outputs: Mapping[str, float]) -> bool:
    """Return whether a spectrum's T² and Q are no more than an excursion of this analyte would cause.

    An excursion moves a spectrum along the model's own directions, so T² grows with the square of its reach. The small
    errors of those directions make Q grow too.
    """
    reach = abs(head.reach(outputs[head.output]))
    if head.linear_reach:
        least, most = head.calibrated
        linear_reach = outputs[head.linear_reach]
        furthest = max(1.0, reach, abs(linear_reach))
        if health.t2 > EXCURSION_T2 * furthest * furthest:  # it is something else that has gone so far
            return False
        linear_value = (least + most + linear_reach * (most - least)) / 2
        if _is_impossible(head, linear_value):
            return False
    return health.q < max(health.t2, EXCURSION_Q * reach * reach)


def _range_doubts(head: Head, value: float, is_outside: bool, dilution: float) -> Iterator[Doubt]:
    """Yield the doubts that are about the value alone."""
    if is_outside:
        least, most = (readable(end * dilution) for end in head.calibrated)
        yield Doubt("uncertain", f"outside the calibrated range of {least} to {most} {head.unit}")
    if head.loq is not None and value < head.loq:
        yield Doubt("uncertain", f"{BELOW_LOQ} of {readable(head.loq * dilution)} {head.unit}")
