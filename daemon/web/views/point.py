"""One result, with the spectra or the image behind it."""

from typing import Any

import msgspec
import numpy as np

from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.monitoring.causes import Band, Inquiry, Spectra, diagnose
from titerwatch.daemon.status import series_views
from titerwatch.daemon.times import SECOND
from titerwatch.daemon.web.views.live import ProcessState, process_state

MAX_SPECTRA = 2  # that are shown of one result
NORMAL_QUANTILES = 0.05, 0.95


class SpectrumView(msgspec.Struct, kw_only=True):
    """A raw spectrum, beside the good ones that came before it."""

    axis: list[float]
    axis_unit: str | None
    values: list[float]
    source: str
    normal: list[list[float]] | None  # the lower and upper edge of the good ones, shape (2, channels)
    normals: int  # how many those are
    bands: list[Band]  # where it differs most
    finding: str


class PointView(msgspec.Struct, kw_only=True):
    """One result, and what it was computed from."""

    result: dict[str, Any]  # as `results --json` prints it
    process: ProcessState | None  # None if its monitor has left the config
    spectra: list[SpectrumView]
    thumbnail: bytes | None  # a JPEG, if it is of an image


def point(config: Config, journal: JournalReader, result_id: int) -> PointView:
    """Return a result with its image, or with those of its spectra that retention has kept."""
    result = journal.results.get(result_id)
    measurements = journal.gathered.members(result)[:MAX_SPECTRA]
    spectra = [_spectrum(journal, result, measurement) for measurement in measurements]
    field = journal.fields.behind(result)
    return PointView(
        result=result.public(),
        process=process_state(monitor, result) if (monitor := config.monitors.get(result.monitor)) else None,
        spectra=[spectrum for spectrum in spectra if spectrum],
        thumbnail=field.thumbnail if field else None,
    )


def _normal_until(journal: JournalReader, result: StoredResult) -> float:
    """Return the time up to which good spectra count as normal: before the result, and no later than the baseline."""
    just_before = result.time - 1
    series = series_views(journal, result.monitor, result.analyte)
    if len(series) > 1:
        series = [view for view in series if view.key.source == result.source]
    if not series or series[0].limits is None:
        return just_before
    return min(just_before, series[0].limits.until * SECOND + 1)


def normal_spectra(journal: JournalReader, result: StoredResult, measurement: int) -> Spectra:
    """Return the good spectra that one of a result's own, which must still be stored, is held against."""
    # No span of recent spectra is asked for, since this spectrum alone takes their place.
    inquiry = Inquiry(measurement, since=0, until=0, normal_until=_normal_until(journal, result))
    around = journal.watching.spectra_around(result.monitor, result.analyte, inquiry)
    assert around
    return around


def _spectrum(journal: JournalReader, result: StoredResult, measurement: int) -> SpectrumView | None:
    """Return one of a result's spectra and how it differs from the normal ones, or None if there is no spectrum."""
    spectrum = journal.measurements.spectrum(measurement)
    if spectrum is None:
        return None
    values = np.frombuffer(spectrum.values, "<f8")
    around = normal_spectra(journal, result, measurement)
    finding = diagnose(around._replace(recent=values[np.newaxis], recent_q=np.array([result.q or 0.0])))
    normal = None
    if len(around.normal):
        normal = np.quantile(np.nan_to_num(around.normal, posinf=0), NORMAL_QUANTILES, axis=0).tolist()
    return SpectrumView(
        axis=around.axis.tolist(),
        axis_unit=spectrum.axis_unit,
        values=values.tolist(),
        source=spectrum.source,
        normal=normal,
        normals=len(around.normal),
        bands=finding.bands,
        finding=finding.words,
    )
