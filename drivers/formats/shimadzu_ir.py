"""Text from Shimadzu's IRsolution and LabSolutions IR: a few labels as JCAMP-DX has them, and then two columns.

UVProbe and LabSolutions UV-Vis write ordinary columns under headings, which need no reader of their own.
"""

import re
from dataclasses import replace

from titerwatch.core.errors import UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import unit_in, value_unit_in
from titerwatch.drivers.formats import two_column
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.table import HEAD_ROWS

NAME = "Shimadzu IR text"
_LABEL = re.compile(r"##([a-z -]{1,20})= ?([^\r\n]*)")
_LABELS = {"title", "data type", "xunits", "yunits"}


def recognises(document: Document) -> bool:
    """Return whether the text has just Shimadzu's four labels, and then two columns."""
    if b"##YUNITS" not in document.content[:1024] or b"##JCAMP" in document.content[:1024]:
        return False
    return _labels(document).keys() == _LABELS and two_column.recognises(document)


def proves_finished(document: Document) -> bool:
    """Return False: another row can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return the one spectrum."""
    labels, [spectrum] = _labels(document), two_column.read(document)
    table = document.table
    first = max(row for row in range(min(len(table), HEAD_ROWS)) if "##" in table.line(row)) + 1
    if table.numeric[first] == 1 and not table.is_numeric(first)[0] and table.filled[first] == 2:
        raise UnreadableError(f"line {table.line_of(first)}: {table.cell(first, 0)[:40]!r} is not a number")
    return [replace(spectrum, axis_unit=unit_in(labels["xunits"]), value_unit=value_unit_in(labels["yunits"]))]


def _labels(document: Document) -> dict[str, str]:
    """Return the text after each label, in lower case."""
    return dict(_LABEL.findall(document.table.head))
