"""Words that mean the same in an instrument's table and in a lab's sheet, as `column_key` spells them."""

import re

from titerwatch.core.text.units import AXIS_UNITS, unit_in

SAMPLE_COLUMNS = ("sampleid", "sample", "samplename", "name", "id")  # the preferred first
TIME_COLUMNS = ("acquired", "timestamp", "datetime")
SUMMARY_ROWS = ("total", "sum", "average", "mean")  # a row that starts so is a spreadsheet's, and no sample
_AXIS_WORD = re.compile(r"wavel|wellenl|wave$|x[- _]?axis|lambda$", re.I)
_OTHER_QUANTITY = re.compile(
    r"(?<![a-z])(?:time|zeit|date|elapsed|conc|dilut|temp|sample|batch|standard|"
    r"(?:hours?|h|days?|min|minutes?|sec|seconds?|age|cycle|id|well|run|dose|volume|ph)(?![a-z]))",
    re.I,
)


def is_axis_heading(heading: str) -> bool:
    """Return whether a heading names an axis, as `Wavelength (nm)` does, and `785 nm` and `W/nm` do not."""
    return not re.search(r"\d\d|/.*/ ?nm|\b(?:W|Watt|counts)/nm", heading) and (
        unit_in(heading) in AXIS_UNITS or bool(_AXIS_WORD.match(heading))
    )


def is_other_quantity(heading: str) -> bool:
    """Return whether a heading names something that a table can run along, but a spectrum cannot."""
    return bool(_OTHER_QUANTITY.search(heading)) and not is_axis_heading(heading)
