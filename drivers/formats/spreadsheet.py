"""Workbooks. Each page is read as the text that it would be saved as."""

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.files.limits import MAX_SPECTRA, MAX_WELL_READS, check_count
from titerwatch.drivers.formats import andor, column_table, plate_tables, two_column, wide_table
from titerwatch.drivers.formats.document import Document, Format
from titerwatch.drivers.tables import workbook

_BARE_TABLES = plate_tables, column_table, wide_table, andor, two_column


class _KnownPage(NamedTuple):
    """A page as text, and its format."""

    title: str
    document: Document
    kind: Format


class Workbooks:
    """The format of workbooks. Unlike the others it is a class, since it must be told of them to read its pages."""

    NAME = "Excel and OpenDocument workbooks that hold any of the text formats"

    def __init__(self, page_formats: Callable[[], Sequence[Format]]) -> None:
        """`page_formats` returns the formats that a page may have, in the order in which to ask them."""
        self._page_formats = page_formats

    def recognises(self, document: Document) -> bool:
        """Return whether the content starts as a workbook does."""
        return workbook.is_workbook(document.content)

    def proves_finished(self, document: Document) -> bool:
        """Return False: a program may save the workbook again with more in it."""
        return False

    def read(self, document: Document) -> list[Spectrum]:
        """Return the spectra of all pages. A page with none is passed over, as is a second view of the same values."""
        pages: dict[str, list[Spectrum]] = {}  # by title
        views: set[frozenset[str]] = set()
        refusal = UnreadableError("unknown format: no page of this workbook holds spectra")
        for title, page, kind in self._known_pages(document):
            try:
                spectra = [measurement for measurement in kind.read(page) if isinstance(measurement, Spectrum)]
            except UnreadableError as error:
                refusal = UnreadableError(f"the page {title} {error}".replace(f"{title} line", f"{title}, row"))
                has_data = page.table.numeric.sum() > 2 * len(page.table)  # a page of settings alone does no harm
                if has_data or not isinstance(error, NotReadyError):
                    raise refusal from error
                continue
            view = frozenset(spectrum.fingerprint() for spectrum in spectra)
            if view not in views:
                views.add(view)
                pages[title] = spectra
            is_plate = "well" in spectra[0].metadata if spectra else False
            check_count(sum(map(len, pages.values())), MAX_WELL_READS if is_plate else MAX_SPECTRA)
        if not pages:
            raise refusal
        if len(pages) == 1:
            return pages.popitem()[1]
        return [_on_page(spectrum, title, document.stem) for title, spectra in pages.items() for spectrum in spectra]

    def _known_pages(self, book: Document) -> list[_KnownPage]:
        """Return the pages that have a format. Those of a format with `JOINS_PAGES` are one page together."""
        known: list[_KnownPage] = []
        for title, rows in workbook.read_pages(book.content):
            page = _as_text(rows, book)
            if (kind := self._format_of(page)) is None:
                continue
            if known and known[-1].kind is kind and getattr(kind, "JOINS_PAGES", False):
                title, first, _ = known.pop()
                page = replace(first, content=first.content + page.content)
            known.append(_KnownPage(title, page, kind))
        # Beside an instrument's own export, a bare table is a layout, a log or someone's calculation.
        return [page for page in known if page.kind not in _BARE_TABLES] or known

    def _format_of(self, page: Document) -> Format | None:
        """Return the first format that recognises a page, if any does."""
        if not len(page.table):
            return None
        return next((kind for kind in self._page_formats() if kind.recognises(page)), None)


def _as_text(rows: list[list[str]], book: Document) -> Document:
    """Return a page as a document of text. Its numbers have a point, whatever the source's setting `decimal` says."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(rows)
    settings = book.settings.model_copy(update={"decimal": None})
    return replace(book, content=text.getvalue().encode(), settings=settings, is_page=True)


def _on_page(spectrum: Spectrum, title: str, stem: str) -> Spectrum:
    """Return a spectrum with its page's title in its position, and in its name if that came from the file's."""
    sample = spectrum.sample
    if sample.partition(":")[0] == stem:
        sample = f"{stem} {title}{sample.removeprefix(stem)}"
    return replace(spectrum, sample=sample, position=f"{title}:{spectrum.position}")
