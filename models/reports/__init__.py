"""One-file HTML reports, from the templates in this folder."""

from typing import TYPE_CHECKING, Any

import jinja2

from titerwatch.core.text.units import readable
from titerwatch.models.reports.figures import as_data_url

if TYPE_CHECKING:
    from titerwatch.models.data.dataset import Dataset
    from titerwatch.models.fitting.parts import Part
    from titerwatch.models.reports.treatments import Treatment

NO_VALUE = "\u2013"


def _treatments(part: Part, data: Dataset) -> list[Treatment]:
    """Return what a fitted part does to spectra. Commands that only draw a figure need not import the trainer."""
    from titerwatch.models.reports.treatments import treatments

    return treatments(part, data)


def _sentence(message: str, starts_with_a_name: bool = False) -> str:
    """Return a message of the command line as a sentence of a page. A user's name keeps its case."""
    initial = message[:1] if starts_with_a_name else message[:1].upper()
    return initial + message[1:].replace("`", "").removesuffix(".") + "."


_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, ""), autoescape=True, undefined=jinja2.StrictUndefined
)
_PAGES.filters.update(
    number=lambda value: NO_VALUE if value is None else readable(value),
    score=lambda value: NO_VALUE if value is None else f"{value:.3f}",
    percent=lambda share: NO_VALUE if share is None else f"{share:.1%}",
    sentence=_sentence,
    picture=as_data_url,
    treatments=_treatments,
)


def render(template: str, **facts: Any) -> bytes:
    """Return the HTML of the named template, filled in with these facts."""
    return _PAGES.get_template(template).render(**facts).encode(errors="replace")
