"""A plate or a camera's field, with the way to the one before it and the one after."""

from typing import Any

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.text.names import cell
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import StoredResult
from titerwatch.daemon.web.views.live import ProcessState, process_state


class Well(msgspec.Struct):
    """One well's result."""

    well: str
    result: dict[str, Any]  # as `results --json` prints it
    process: ProcessState


class SampleView(msgspec.Struct, kw_only=True):
    """All the results of one analyte from one plate or field."""

    result: dict[str, Any]  # the one that was asked for
    earlier: int | None  # a result of the plate or field before
    later: int | None
    is_assay: bool
    wells: list[Well]
    field: dict[str, Any] | None


def sample(config: Config, journal: JournalReader, monitor: str, analyte: str, number: int, end: int) -> SampleView:
    """Return the plate or field of the result with this id; or, with none, the last one up to a time."""
    number = number or journal.results.before(monitor, analyte, end, end) or 0
    if not number:
        raise TiterwatchError(f"{monitor} has measured nothing by then")
    result = journal.results.get(number)
    if (settings := config.monitors.get(result.monitor)) is None:
        raise TiterwatchError(f"the config no longer has {result.monitor}")
    plate = cell(result.metadata, "plate")
    members = [other for other in journal.results.of_same_plate(result) if cell(other.metadata, "plate") == plate]
    of_wells = [other for other in members if "well" in other.metadata]
    ids = [other.id for other in of_wells] or [result.id]
    return SampleView(
        result=result.public(),
        earlier=journal.results.before(result.monitor, result.analyte, result.time, min(ids)),
        later=journal.results.after(result.monitor, result.analyte, result.time, max(ids)),
        is_assay=settings.assay is not None,
        wells=[Well(other.metadata["well"], other.public(), process_state(settings, other)) for other in of_wells],
        field=_field(journal, result),
    )


def _field(journal: JournalReader, result: StoredResult) -> dict[str, Any] | None:
    """Return the image that a result counts, with its particles marked and its specimen's totals; or None."""
    field = journal.fields.behind(result)
    if field is None:
        return None
    tally = journal.fields.tally(result.monitor, result.model, field.specimen)
    return field.public(particles=False) | {
        "thumbnail": field.thumbnail,
        "marks": [[round(particle["x"]), round(particle["y"]), particle["label"]] for particle in field.particles],
        "totals": tally.public() if tally else None,
    }
