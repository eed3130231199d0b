"""The exports of a lab's analysers. To add one, write a function from a page to an `Export`, and list it here."""

from titerwatch.drivers.sheets.analysers import cedex, flex2, vicell
from titerwatch.drivers.sheets.analysers.export import Export
from titerwatch.drivers.sheets.pages import Page

_READERS = cedex.read_bio, cedex.read_hires, flex2.read, vicell.read_blu, vicell.read_xr


def export_in(pages: list[Page]) -> Export | None:
    """Return the results on all the pages that an analyser has written, or None if there is no such page."""
    exports = [export for page in pages if (export := _export_on(page))]
    if not exports:
        return None
    rows = [row for export in exports for row in export.rows]
    known = {heading: column for export in exports for heading, column in export.known.items()}
    return Export(exports[0].analyser, rows, known)


def _export_on(page: Page) -> Export | None:
    """Return what the first reader that knows a page makes of it."""
    return next((export for read in _READERS if (export := read(page))), None)
